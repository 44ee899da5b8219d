# Not applied to a cluster by the tests: see kustomization.yaml.
# A StatefulSet, because peers need fixed names and numbers, and because it never runs more pods
# than `replicas`, which keeps the count of server connections true during an update.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: eddypool
spec:
  replicas: 2 # as many as [peers] in eddypool.ini
  serviceName: eddypool-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: eddypool}
  template:
    metadata:
      labels: {app: eddypool}
    spec:
      terminationGracePeriodSeconds: 35 # above preStop and shutdown_timeout together
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: eddypool}
      containers:
        - name: eddypool
          image: eddypool:0.1.0
          command:
            - sh
            - -ec
            - |
              printf '[eddypool]\npeer_id = %d\n%%include /etc/eddypool/eddypool.ini\n' \
                "`expr "${POD_NAME##*-}" + 1`" > /tmp/pod.ini
              exec eddypool /tmp/pod.ini
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: postgres, containerPort: 6432}
            - {name: admin, containerPort: 9127}
          livenessProbe:
            httpGet: {path: /live, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # SIGTERM closes the listener at once, so first let the Service forget this pod.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/eddypool, readOnly: true}
            - {name: secret, mountPath: /etc/eddypool-secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: eddypool}
        - name: secret
          secret: {secretName: eddypool}
        - name: tmp
          emptyDir: {sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: eddypool
spec:
  selector: {app: eddypool}
  ports:
    - {name: postgres, port: 6432, targetPort: postgres}
---
apiVersion: v1
kind: Service
metadata:
  name: eddypool-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: eddypool}
  ports:
    - {name: postgres, port: 6432, targetPort: postgres}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: eddypool
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: eddypool}
