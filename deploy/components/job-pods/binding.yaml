apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: warmpool-job-pods
  namespace: warmpool-runners
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: warmpool-job-pods
subjects:
  - kind: ServiceAccount
    name: warmpool
    namespace: warmpool-system
