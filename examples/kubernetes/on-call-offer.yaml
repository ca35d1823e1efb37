# An Offer with no login: whoever asks is bound to the Role debug-pods under their own name. Needs on-call-rbac.yaml,
# and the ExternalSystem and ChangePolicy of on-call.yaml.
#
#   affidavit connect access/debug-pods --reason "INC-42" -- kubectl -n payments logs deploy/checkout
apiVersion: affidavit.dev/v1alpha1
kind: Offer
metadata:
  name: debug-pods
  namespace: access
spec:
  systemRef: {name: cluster}
  description: Debug the pods of payments
  duration: {default: 1h, max: 4h}
  resources:
    - type: object
      id: {kind: RoleBinding, namespace: payments, name: "on-call-{requester}"}
      fields:
        roleRef: {kind: Role, name: debug-pods}
        subjects:
          - {kind: User, name: "{requester}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ask-for-debug-pods
  namespace: access
rules:
  - {apiGroups: [affidavit.dev], resources: [offers], verbs: [get, list]}
  - {apiGroups: [affidavit.dev], resources: [offers], resourceNames: [debug-pods], verbs: [request]}
