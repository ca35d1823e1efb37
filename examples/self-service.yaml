# A login of one's own, for an hour, on some of the shop's tables. Needs the ExternalSystem of contractor.yaml in the
# namespace shop. A person needs the Role below, and the ClusterRole affidavit-self-service in their team's namespace:
#
#   affidavit connect shop/shop-read --set tables=orders --for 1h --reason "INC-42" -- psql
apiVersion: affidavit.dev/v1alpha1
kind: Offer
metadata:
  name: shop-read
  namespace: shop
spec:
  systemRef: {name: shop}
  description: Read some of the shop's tables
  duration: {default: 1h, max: 8h}
  login: {prefix: jit_}
  connection: {host: shop.db.example.com, port: 5432, database: shop}
  parameters:
    - name: tables
      description: Which tables
      values: [orders, customers, invoices]
      multiple: true
  resources:
    - type: table-grant
      id: {database: shop, schema: public, role: "{login}", privilege: SELECT}
      forEach:
        table: ["{parameters.tables}"]
---
apiVersion: affidavit.dev/v1alpha1
kind: ChangePolicy
metadata:
  name: just-in-time
  namespace: shop
spec:
  systemRef: {name: shop}
  match:
    - {type: role, id: {role: "jit_*"}}
    - {type: table-grant, id: {role: "jit_*"}}
  evidence: {sources: [catalog], maxAge: 1m}
  modes: {create: Approve, update: Auto, prune: Auto}
  maxDuration: 8h
  validations:
    - expression: offer != ''
      message: these logins are asked for through an Offer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ask-for-shop-read
  namespace: shop
rules:
  - {apiGroups: [affidavit.dev], resources: [offers], verbs: [get, list]}
  - {apiGroups: [affidavit.dev], resources: [offers], resourceNames: [shop-read], verbs: [request]}
