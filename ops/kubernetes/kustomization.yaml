apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
images:
  # Where you pushed the image of ops/Dockerfile.
  - name: ingest-gc
    newName: registry.example/ingest-gc
    newTag: 6.0.0
