wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [[{"projectId":1,"title":"Revisar la migración 🚀","description":"Made by the benchmark",]]
  .. [["dueAt":"2030-01-01T09:00:00Z","tags":["bug","ops"]}]]
