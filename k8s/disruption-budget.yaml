apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: classmark
spec:
  maxUnavailable: 1
  # A pod that never became ready must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: service
