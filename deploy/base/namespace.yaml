apiVersion: v1
kind: Namespace
metadata:
  name: warmpool-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
