# Gives the runners of every pool in the kustomization one NVIDIA GPU. List ../schema first.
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
              nvidia.com/gpu.present: "true"
            containers:
              - name: runner
                resources:
                  limits:
                    nvidia.com/gpu: 1
  # A merge would replace the list.
  - target: {kind: RunnerPool}
    patch: |
      - op: add
        path: /spec/template/spec/tolerations/-
        value: {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
