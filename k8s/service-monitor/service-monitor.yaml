apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: classmark
  labels:
    app.kubernetes.io/name: classmark
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: classmark
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
