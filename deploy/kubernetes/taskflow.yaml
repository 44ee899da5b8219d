# Not applied to a cluster by the tests: see kustomization.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskflow
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: taskflow}
  template:
    metadata:
      labels: {app: taskflow}
    spec:
      terminationGracePeriodSeconds: 30 # above SHUTDOWN_TIMEOUT, which includes SHUTDOWN_DELAY
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: taskflow}
      initContainers:
        - name: migrate
          image: taskflow:0.1.0
          args: [migrate]
          envFrom:
            - secretRef: {name: taskflow}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: taskflow
          image: taskflow:0.1.0
          envFrom:
            - secretRef: {name: taskflow}
          env:
            - {name: ADMIN_PORT, value: "3001"}
            # Without a CPU limit, the default would be every core of the node.
            - {name: THREADS, value: "2"}
            - {name: DB_POOL_MAX, value: "10"}
            - {name: SHUTDOWN_DELAY, value: 5s}
            - {name: SHUTDOWN_TIMEOUT, value: 25s}
          ports:
            - {name: http, containerPort: 3000}
            - {name: admin, containerPort: 3001}
          # On the port that the loops serve, because the admin port answers even if they are stuck.
          livenessProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 6
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: attachments, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: attachments
          persistentVolumeClaim: {claimName: taskflow}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: taskflow
spec:
  accessModes: [ReadWriteMany] # any pod may be asked for an image that another stored
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: taskflow
spec:
  selector: {app: taskflow}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: taskflow
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: taskflow}
