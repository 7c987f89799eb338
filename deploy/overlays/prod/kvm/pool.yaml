apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: linux
  namespace: warmpool-runners
spec:
  minIdle: 0
  maxRunners: 20
  template:
    spec:
      containers:
        - name: runner
          resources:
            requests: {cpu: 4, memory: 12Gi}
            limits: {memory: 12Gi}
