# Only the fields that merge other than by default. kustomize has PodTemplateSpec built in.
definitions:
  dev.warmpool.v1alpha1.RunnerPool:
    type: object
    x-kubernetes-group-version-kind:
      - {group: warmpool.dev, version: v1alpha1, kind: RunnerPool}
    properties:
      spec:
        type: object
        properties:
          template:
            $ref: "#/definitions/io.k8s.api.core.v1.PodTemplateSpec"
          jobPods:
            type: object
            properties:
              template:
                $ref: "#/definitions/io.k8s.api.core.v1.PodTemplateSpec"
          caches:
            type: array
            items: {type: object}
            x-kubernetes-patch-strategy: merge
            x-kubernetes-patch-merge-key: name
