# This pool starts from zero, so it costs nothing until a job asks for it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -gpu
labels:
  - pairs: {hardware: gpu}
resources:
  - ../../../pool
components:
  - ../../../components/schema
  - ../../../components/gpu
patches:
  - path: pool.yaml
