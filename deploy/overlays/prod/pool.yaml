apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: linux
  namespace: warmpool-runners
spec:
  minIdle: 2
  maxRunners: 100
  adaptive:
    maxIdle: 20
  template:
    spec:
      containers:
        - name: runner
          resources:
            requests: {cpu: 2, memory: 4Gi}
            limits: {memory: 4Gi}
