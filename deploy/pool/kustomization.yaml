# The pool that the overlays start from. They set its URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: warmpool-runners
resources:
  - pool.yaml
