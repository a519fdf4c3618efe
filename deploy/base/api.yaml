apiVersion: apps/v1
kind: Deployment
metadata:
  name: gazeseg-api
spec:
  replicas: 2
  selector:
    matchLabels: { app: gazeseg-api }
  template:
    metadata:
      labels: { app: gazeseg-api }
    spec:
      automountServiceAccountToken: false
      # A Service named gazeseg would otherwise set GAZESEG_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext: { runAsNonRoot: true }
      containers:
        - name: api
          image: gazeseg:0.1.0
          args: [serve]
          env:
            - name: GAZESEG_API_KEY
              valueFrom: { secretKeyRef: { name: gazeseg, key: api-key } }
            - name: PASSWORD
              valueFrom: { secretKeyRef: { name: gazeseg, key: redis-password } }
            - { name: GAZESEG_REDIS_URL, value: "redis://:$(PASSWORD)@gazeseg-redis:6379/0" }
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe: { httpGet: { path: /health/live, port: http }, periodSeconds: 2, failureThreshold: 30 }
          livenessProbe: { httpGet: { path: /health/live, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /health/ready, port: http }, periodSeconds: 2, timeoutSeconds: 5 }
          # Lets the Service stop sending before the server stops listening.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 3Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
---
apiVersion: v1
kind: Service
metadata:
  name: gazeseg
spec:
  selector: { app: gazeseg-api }
  ports: [{ name: http, port: 80, targetPort: http }]
