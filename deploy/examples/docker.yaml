# Jobs can use Docker: `docker build`, container jobs, services and container actions.
apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: docker
spec:
  github:
    url: https://github.com/acme
    secretName: github
  docker:
    args: [--mtu=1380]
  template:
    spec:
      initContainers:
        # Merged over the generated sidecar. What a job runs in Docker counts against these.
        - name: dind
          resources:
            requests: {cpu: 2, memory: 4Gi}
            limits: {memory: 4Gi}
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 2Gi}
