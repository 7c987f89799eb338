# The chart's own values.yaml with little changed.
githubConfigUrl: "https://github.com/octo/"
githubConfigSecret: github
runnerScaleSetName: Octo_Linux
runnerGroup: default
scaleSetLabels: [linux, Linux, small]
minRunners: 1
namespaceOverride: ""
labels: {team: platform}
listenerMetrics:
  gauges:
    gha_idle_runners: {labels: [name]}
template:
  spec:
    containers:
      - name: runner
        image: ghcr.io/actions/actions-runner:latest
        command: ["/home/runner/run.sh"]
