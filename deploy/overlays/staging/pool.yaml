apiVersion: warmpool.dev/v1alpha1
kind: RunnerPool
metadata:
  name: linux
  namespace: warmpool-runners
spec:
  github:
    name: linux-staging
  minIdle: 0
  maxRunners: 20
  timeZone: UTC
  schedules:
    - {name: office, days: [Mon, Tue, Wed, Thu, Fri], start: "08:00", end: "18:00", minIdle: 2}
  template:
    spec:
      containers:
        - name: runner
          resources:
            requests: {cpu: 2, memory: 4Gi}
            limits: {memory: 4Gi}
