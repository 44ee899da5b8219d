eddy_component(service USES diagnose http httpclient)
