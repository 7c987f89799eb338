# Each job's container is a pod of its own, which the workflow can size. Nothing is privileged.
apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: pods
spec:
  github:
    url: https://github.com/acme
    secretName: github
    # The runners can read every Secret in their own namespace, so the credential lives elsewhere.
    secretNamespace: ci-credentials
  jobPods:
    workVolume: {size: 40Gi}
    maxResources: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 2}
    template:
      spec:
        containers:
          - name: job
            resources:
              requests: {cpu: 2, memory: 4Gi}
              limits: {memory: 4Gi}
