apiVersion: apps/v1
kind: Deployment
metadata:
  name: gazeseg-redis
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: gazeseg-redis }
  template:
    metadata:
      labels: { app: gazeseg-redis }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999 }
      containers:
        - name: redis
          image: redis:7.4-alpine
          # It holds gaze and images, so it writes nothing to disk.
          args: [--save, "", --appendonly, "no", --maxmemory, 2gb, --maxmemory-policy, volatile-lru, --requirepass, $(PASSWORD)]
          env:
            - name: PASSWORD
              valueFrom: { secretKeyRef: { name: gazeseg, key: redis-password } }
          ports: [{ containerPort: 6379 }]
          readinessProbe: { tcpSocket: { port: 6379 }, periodSeconds: 2 }
          livenessProbe: { tcpSocket: { port: 6379 } }
          resources:
            requests: { cpu: 250m, memory: 3Gi }
            limits: { memory: 3Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
---
apiVersion: v1
kind: Service
metadata:
  name: gazeseg-redis
spec:
  selector: { app: gazeseg-redis }
  ports: [{ port: 6379 }]
