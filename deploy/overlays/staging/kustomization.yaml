# The controller as in production, and a pool for `runs-on: linux-staging` that is warm by day.
# Set the images and the URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: ghcr.io/warmpool/warmpool
    newName: ghcr.io/warmpool/warmpool
    newTag: dev
  - name: ghcr.io/warmpool/warmpool-launcher
    newName: ghcr.io/warmpool/warmpool-launcher
    newTag: dev

patches:
  - target: {kind: RunnerPool}
    patch: |
      - op: add
        path: /spec/github/url
        value: https://github.com/YOUR-ORG
  - path: pool.yaml

resources:
  - ../../base
  - namespace.yaml
  - ../../pool
components:
  - ../../components/schema
  # - ../../components/monitoring # needs the Prometheus Operator
