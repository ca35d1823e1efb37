# The CRDs alone, for deploy/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/accessrequests.yaml
  - crds/approvals.yaml
  - crds/changepolicies.yaml
  - crds/desiredstates.yaml
  - crds/externalsystems.yaml
  - crds/findings.yaml
  - crds/observations.yaml
  - crds/offers.yaml
  - crds/proposals.yaml
