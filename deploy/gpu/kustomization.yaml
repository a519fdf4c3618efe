# Puts the workers on GPUs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: gazeseg-worker
      spec:
        template:
          spec:
            tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
            containers:
              - name: worker
                image: gazeseg:0.1.0-gpu
                resources:
                  requests: { memory: 6Gi }
                  limits: { memory: 6Gi, nvidia.com/gpu: 1 }
