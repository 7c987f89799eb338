# Large runners for virtual machines and emulators, with Docker, an init container and a log sidecar.
# It needs a device plugin that offers /dev/kvm; this resource name is KubeVirt's.
apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: kvm
spec:
  github:
    url: https://github.com/acme
    secretName: github
  maxRunners: 200
  docker: {}
  template:
    spec:
      tolerations:
        - {key: acme.example/metal, operator: Exists}
      initContainers:
        - name: prepare
          image: busybox:1.37
          command: [touch, /logs/vm.log]
          securityContext: {runAsUser: 1001}
          volumeMounts: [{name: logs, mountPath: /logs}]
        - name: logs
          image: busybox:1.37
          restartPolicy: Always
          command: [sh, -c, "trap exit TERM; tail -F /logs/vm.log & wait"]
          volumeMounts: [{name: logs, mountPath: /logs}]
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          resources:
            limits: {cpu: 8, memory: 16Gi, devices.kubevirt.io/kvm: 1}
          volumeMounts: [{name: logs, mountPath: /var/log/vm}]
      volumes:
        - {name: logs, emptyDir: {}}
