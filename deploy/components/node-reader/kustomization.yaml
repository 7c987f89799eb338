# Lets a namespaced install read nodes and all pods, to count room and avoid bad nodes. It adds a ClusterRole and
# its binding, so give each install in a cluster a namePrefix of its own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole|ClusterRoleBinding, name: warmpool-nodes}
    patch: |
      - {op: remove, path: /metadata/annotations/config.kubernetes.io~1local-config}
