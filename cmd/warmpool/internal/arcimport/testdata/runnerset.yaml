apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: stateful, namespace: ci}
spec:
  organization: octo
  labels: [stateful, X64]
  ephemeral: false
  githubAPICredentialsFrom: {secretRef: {name: github}}
  serviceName: stateful
  selector: {matchLabels: {app: stateful}}
  template:
    metadata: {labels: {app: stateful}}
    spec:
      containers:
        - name: docker
          image: docker:27-dind
          args: [--storage-driver=overlay2]
          volumeMounts: [{name: layers, mountPath: /var/lib/docker}]
  volumeClaimTemplates:
    - metadata: {name: layers}
      spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 50Gi}}}
    - metadata: {name: work}
      spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 10Gi}}}
    - metadata: {name: spare}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata: {name: stateful, namespace: ci}
spec:
  scaleTargetRef: {kind: RunnerSet, name: stateful}
  minReplicas: 0
  maxReplicas: 6
