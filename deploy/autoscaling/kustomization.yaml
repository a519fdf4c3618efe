# Scales the workers on the queue's depth. It needs KEDA (keda.sh).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]
