apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gazeseg
resources: [base]
# Add gpu, autoscaling or both.
components: []
# Point this at the registry to which you pushed the image.
images: [{ name: gazeseg, newName: gazeseg }]
