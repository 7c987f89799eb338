apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata: {name: big-scaler, namespace: ci}
spec:
  scaleTargetRef: {kind: RunnerDeployment, name: big}
  githubAPICredentialsFrom: {secretRef: {name: github}}
  minReplicas: 0
  maxReplicas: 30
  scaleDownDelaySecondsAfterScaleOut: 3600
  metrics:
    - {type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [app, site]}
  scaleUpTriggers:
    - {githubEvent: {workflowJob: {}}, duration: 30m}
  scheduledOverrides:
    - {startTime: "2031-12-24T00:00:00+01:00", endTime: "2031-12-26T23:59:59+01:00"}
    - startTime: "2031-01-06T08:00:00+09:00"
      endTime: "2031-01-10T19:00:00+09:00"
      recurrenceRule: {frequency: Weekly, untilTime: "2031-03-01T00:00:00Z"}
      minReplicas: 2
    - startTime: "2031-01-01T00:00:00Z"
      endTime: "2031-01-02T00:00:00Z"
      recurrenceRule: {frequency: Monthly}
      minReplicas: 8
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: big, namespace: ci}
spec:
  replicas: 4
  template:
    metadata:
      labels: {team: web}
    spec:
      organization: octo
      group: web
      labels: [Self-Hosted, big]
      image: summerwind/actions-runner-dind:ubuntu-22.04
      dockerMTU: 1400
      dockerRegistryMirror: https://mirror.octo.example
      dockerdContainerResources: {limits: {memory: 2Gi}}
      dockerEnv: [{name: DOCKER_BUILDKIT, value: "1"}]
      dockerVolumeMounts: [{name: work, mountPath: /runner/_work}]
      volumeSizeLimit: 4Gi
      nodeSelector: {kubernetes.io/arch: arm64}
      terminationGracePeriodSeconds: 120
      env: [{name: RUNNER_GRACEFUL_STOP_TIMEOUT, value: "90"}]
      resources: {requests: {cpu: 500m}}
      volumeMounts: [{name: tools, mountPath: /runner/_work/_tool}]
      volumes: [{name: tools, emptyDir: {}}]
      sidecarContainers:
        - name: prune
          image: docker:cli
          volumeMounts: [{name: var-run, mountPath: /run}, {name: runner, mountPath: /runner}]
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: hooks, namespace: ci}
spec:
  template:
    spec:
      enterprise: octo-group
      labels: [hooked]
      image: registry.octo.example/runner:3
      containerMode: kubernetes
      workVolumeClaimTemplate: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
