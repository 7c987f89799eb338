# A later job finds the Gradle downloads and the tools of an earlier one.
apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: gradle
spec:
  github:
    url: https://github.com/acme/ledger
    secretName: github
  caches:
    - {name: gradle, size: 25Gi}
    - {name: tools, size: 10Gi}
  template:
    spec:
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          volumeMounts:
            - {name: gradle, mountPath: /home/runner/.gradle}
            - {name: tools, mountPath: /home/runner/_work/_tool}
