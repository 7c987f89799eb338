apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: linux
  namespace: warmpool-runners
spec:
  minIdle: 1
  maxRunners: 5
