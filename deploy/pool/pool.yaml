apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: linux
spec:
  github:
    secretName: github
  template:
    spec:
      tolerations: [] # Components append to this list, so it has to be there.
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          resources:
            requests: {cpu: 500m, memory: 1Gi}
