apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
images:
  # The name and tag under which you pushed the image of ops/Dockerfile. Give each release its own tag, because the
  # first run of a newer release upgrades the schema.
  - name: ingest-gc
    newName: registry.example/ingest-gc
    newTag: VERSION
