apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warmpool
  namespace: warmpool-system
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: warmpool
      app.kubernetes.io/component: controller
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # A series' namespace is its pool's. Without this it would be renamed, and the controller's put in its place.
      honorLabels: true
