# Gives the runners of every pool in the kustomization /dev/kvm, through a device plugin. List ../schema first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RunnerPool}
    patch: |
      apiVersion: warmpool.dev/v1alpha1
      kind: RunnerPool
      metadata:
        name: any
      spec:
        template:
          spec:
            nodeSelector:
              warmpool.dev/kvm: "true"
            containers:
              - name: runner
                resources:
                  limits:
                    devices.kubevirt.io/kvm: 1
  # A merge would replace the list.
  - target: {kind: RunnerPool}
    patch: |
      - op: add
        path: /spec/template/spec/tolerations/-
        value: {key: warmpool.dev/kvm, operator: Exists, effect: NoSchedule}
