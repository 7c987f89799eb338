# Grants the controller of ../../base what spec.jobPods needs, in one namespace: the one that your kustomization's
# `namespace` names, or else warmpool-runners.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - binding.yaml
