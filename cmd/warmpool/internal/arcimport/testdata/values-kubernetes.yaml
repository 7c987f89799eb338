githubConfigUrl: https://github.com/octo
githubConfigSecret: github
runnerScaleSetName: containers
maxRunners: 4
containerMode:
  type: kubernetes
  kubernetesModeWorkVolumeClaim:
    accessModes: [ReadWriteMany]
    storageClassName: shared
    resources: {requests: {storage: 8Gi}}
  kubernetesModeAdditionalRoleRules:
    - {apiGroups: [""], resources: [configmaps], verbs: [get]}
template:
  spec:
    containers:
      - name: runner
        image: ghcr.io/actions/actions-runner:2.330.0
        env:
          - {name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: "false"}
          - {name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hook/pod.yaml}
        volumeMounts: [{name: hook, mountPath: /hook}]
    volumes:
      - {name: hook, configMap: {name: hook-extension, defaultMode: 0444}}
---
gha-runner-scale-set:
  githubConfigUrl: https://github.com/octo
  githubConfigSecret: runner-app
  keyVault: {type: azure_key_vault, azureKeyVault: {url: "https://octo.vault.example"}}
  runnerScaleSetName: containers-anywhere
  maxRunners: 2147483647
  containerMode: {type: kubernetes-novolume}
