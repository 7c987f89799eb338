# What the chart makes in its dind and kubernetes modes, as the API server returns it.
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
  - apiVersion: actions.github.com/v1alpha1
    kind: AutoscalingRunnerSet
    metadata:
      name: docker
      namespace: ci
      uid: 0b0e7a52-58f4-4b53-8d0e-3f0a4f1f6a11
      resourceVersion: "1234"
      creationTimestamp: "2031-01-06T09:00:00Z"
      finalizers: [autoscalingrunnerset.actions.github.com/finalizer]
      labels:
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/part-of: gha-rs
        helm.sh/chart: gha-rs-0.14.2
        cost-center: "1200"
      annotations:
        actions.github.com/cleanup-github-secret-name: docker-gha-rs-github-secret
        kubectl.kubernetes.io/last-applied-configuration: '{"spec":{}}'
        runner-scale-set-id: "7"
    spec:
      githubConfigUrl: https://github.com/octo
      githubConfigSecret: docker-gha-rs-github-secret
      runnerScaleSetLabels: [privileged]
      maxRunners: 9
      template:
        metadata: {creationTimestamp: null}
        spec:
          restartPolicy: Never
          serviceAccountName: docker-gha-rs-no-permission
          initContainers:
            - name: init-dind-externals
              image: ghcr.io/actions/actions-runner:latest
              command: [cp]
              args: [-r, /home/runner/externals/., /home/runner/tmpDir/]
              volumeMounts: [{name: dind-externals, mountPath: /home/runner/tmpDir}]
            - name: dind
              image: docker:28-dind
              args: [dockerd, "--host=unix:///var/run/docker.sock", --group=$(DOCKER_GROUP_GID), --mtu=1400]
              env: [{name: DOCKER_GROUP_GID, value: "123"}]
              resources: {requests: {memory: 1Gi}}
              securityContext: {privileged: true}
              restartPolicy: Always
              startupProbe: {exec: {command: [docker, info]}, failureThreshold: 24, periodSeconds: 5}
              volumeMounts:
                - {name: work, mountPath: /home/runner/_work}
                - {name: dind-sock, mountPath: /var/run}
                - {name: dind-externals, mountPath: /home/runner/externals}
          containers:
            - name: runner
              image: ghcr.io/actions/actions-runner:latest
              command: [/home/runner/run.sh]
              env:
                - {name: DOCKER_HOST, value: "unix:///var/run/docker.sock"}
                - {name: RUNNER_WAIT_FOR_DOCKER_IN_SECONDS, value: "120"}
              volumeMounts:
                - {name: work, mountPath: /home/runner/_work}
                - {name: dind-sock, mountPath: /var/run}
          volumes:
            - {name: dind-sock, emptyDir: {}}
            - {name: dind-externals, emptyDir: {}}
            - {name: work, emptyDir: {}}
    status: {currentRunners: 2}
  - apiVersion: actions.github.com/v1alpha1
    kind: AutoscalingRunnerSet
    metadata: {name: pods, namespace: ci}
    spec:
      githubConfigUrl: https://github.com/octo
      githubConfigSecret: github
      runnerScaleSetName: Pods
      maxRunners: 3
      template:
        spec:
          serviceAccountName: pods-gha-rs-kube-mode
          containers:
            - name: runner
              image: ghcr.io/actions/actions-runner:latest
              command: [/home/runner/run.sh]
              env:
                - {name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/index.js}
                - {name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: "true"}
              volumeMounts: [{name: work, mountPath: /home/runner/_work}]
          volumes:
            - name: work
              ephemeral:
                volumeClaimTemplate:
                  spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 2Gi}}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: github}
    stringData: {github_token: invented-token}
