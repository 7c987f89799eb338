# Passes the restricted Pod Security level. Jobs cannot use sudo.
apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: restricted
spec:
  github:
    url: https://github.com/acme
    secretName: github
  template:
    spec:
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          securityContext:
            runAsNonRoot: true
            runAsUser: 1001 # The image names its user, and the kubelet can check only a number.
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
