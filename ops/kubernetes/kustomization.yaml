apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
images:
  # Set newName and newTag to the name and tag under which you pushed the image built from ops/Dockerfile. Give each
  # release its own tag, because the first run of a newer release upgrades the ingest_gc schema.
  - name: ingest-gc
    newName: registry.example/ingest-gc
    newTag: VERSION
