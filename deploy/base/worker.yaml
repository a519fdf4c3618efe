apiVersion: apps/v1
kind: Deployment
metadata:
  name: gazeseg-worker
spec:
  selector:
    matchLabels: { app: gazeseg-worker }
  template:
    metadata:
      labels: { app: gazeseg-worker }
    spec:
      automountServiceAccountToken: false
      # A Service named gazeseg would otherwise set GAZESEG_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext: { runAsNonRoot: true }
      containers:
        - name: worker
          image: gazeseg:0.1.0
          args: [worker]
          env:
            - name: PASSWORD
              valueFrom: { secretKeyRef: { name: gazeseg, key: redis-password } }
            - { name: GAZESEG_REDIS_URL, value: "redis://:$(PASSWORD)@gazeseg-redis:6379/0" }
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe: { httpGet: { path: /health/live, port: http }, periodSeconds: 2, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /health/live, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /health/ready, port: http }, periodSeconds: 2, timeoutSeconds: 5 }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
