# Lets an `images` entry, in any kustomization above this one, reach LAUNCHER_IMAGE too.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
