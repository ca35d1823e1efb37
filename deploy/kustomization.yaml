# The chart with its default values. docs/guides/install.md shows an overlay that names your image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../charts/affidavit/files
  - affidavit.yaml
configurations:
  - image-fields.yaml
