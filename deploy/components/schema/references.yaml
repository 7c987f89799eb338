# The names in a pool that follow a namePrefix, a nameSuffix or a generator's hash.
nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - {kind: RunnerPool, path: spec/github/secretName}
      - {kind: RunnerPool, path: spec/network/proxySecretName}
      - {kind: RunnerPool, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: RunnerPool, path: spec/template/spec/containers/envFrom/secretRef/name}
      - {kind: RunnerPool, path: spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {kind: RunnerPool, path: spec/template/spec/initContainers/envFrom/secretRef/name}
      - {kind: RunnerPool, path: spec/template/spec/imagePullSecrets/name}
      - {kind: RunnerPool, path: spec/template/spec/volumes/secret/secretName}
      - {kind: RunnerPool, path: spec/template/spec/volumes/projected/sources/secret/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/containers/envFrom/secretRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/initContainers/envFrom/secretRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/imagePullSecrets/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/volumes/secret/secretName}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/volumes/projected/sources/secret/name}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {kind: RunnerPool, path: spec/network/ca/configMapName}
      - {kind: RunnerPool, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: RunnerPool, path: spec/template/spec/containers/envFrom/configMapRef/name}
      - {kind: RunnerPool, path: spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {kind: RunnerPool, path: spec/template/spec/initContainers/envFrom/configMapRef/name}
      - {kind: RunnerPool, path: spec/template/spec/volumes/configMap/name}
      - {kind: RunnerPool, path: spec/template/spec/volumes/projected/sources/configMap/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/containers/envFrom/configMapRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/initContainers/envFrom/configMapRef/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/volumes/configMap/name}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/volumes/projected/sources/configMap/name}
  - kind: ServiceAccount
    version: v1
    fieldSpecs:
      - {kind: RunnerPool, path: spec/template/spec/serviceAccountName}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/serviceAccountName}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {kind: RunnerPool, path: spec/template/spec/volumes/persistentVolumeClaim/claimName}
      - {kind: RunnerPool, path: spec/jobPods/template/spec/volumes/persistentVolumeClaim/claimName}
