apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: gazeseg-worker
spec:
  scaleTargetRef: { name: gazeseg-worker }
  # Servers refuse jobs while no worker lives, so an empty queue could never wake one.
  minReplicaCount: 1
  maxReplicaCount: 8
  # A job leaves its stream when it is answered, so the stream's length is the queue's depth.
  triggers:
    - type: redis-streams
      metadata: { address: "gazeseg-redis.gazeseg:6379", passwordFromEnv: PASSWORD, stream: "gazeseg:jobs:encode", streamLength: "3" }
    - type: redis-streams
      metadata: { address: "gazeseg-redis.gazeseg:6379", passwordFromEnv: PASSWORD, stream: "gazeseg:jobs:decode", streamLength: "16" }
