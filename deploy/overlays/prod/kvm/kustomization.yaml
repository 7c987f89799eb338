# This pool starts from zero, so it costs nothing until a job asks for it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -kvm
labels:
  - pairs: {hardware: kvm}
resources:
  - ../../../pool
components:
  - ../../../components/schema
  - ../../../components/kvm
patches:
  - path: pool.yaml
