{{- define "affidavit.requestsRules" -}}
# The requests guard leaves it two annotations, the canary's dry run, and the tidying of what a command made.
- apiGroups: [affidavit.dev]
  resources: [accessrequests]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [affidavit.dev]
  resources: [accessrequests/status]
  verbs: [patch]
{{- end }}

{{- define "affidavit.operatorRules" -}}
- apiGroups: [affidavit.dev]
  resources: [externalsystems, changepolicies, desiredstates, observations, findings, proposals, approvals, offers]
  verbs: [get, list, watch]
- apiGroups: [affidavit.dev]
  resources:
    - externalsystems/status
    - changepolicies/status
    - desiredstates/status
    - observations/status
    - findings/status
    - proposals/status
    - approvals/status
    - offers/status
  verbs: [patch]
- apiGroups: [affidavit.dev]
  resources: [findings, proposals, approvals]
  verbs: [create, patch, delete]
# For finalizers alone: the requester guard refuses any other change.
- apiGroups: [affidavit.dev]
  resources: [externalsystems]
  verbs: [patch]
# For those that it derives from AccessRequests, and the canary's dry run. The requester guard refuses any other.
- apiGroups: [affidavit.dev]
  resources: [desiredstates]
  verbs: [create, patch, delete]
{{ include "affidavit.requestsRules" . }}
# To hand these rights to collectors without `escalate` or `bind`. The observations guard refuses the operator their use.
- apiGroups: [affidavit.dev]
  resources: [observations]
  verbs: [create, update, patch, delete]
# For owner references that block their owner's deletion.
- apiGroups: [affidavit.dev]
  resources: [externalsystems/finalizers, changepolicies/finalizers, desiredstates/finalizers, proposals/finalizers]
  verbs: [update]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
# A runner's frozen input, and the scripts that a Proposal freezes. The inputs guard lets it delete only its own.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}

{{- define "affidavit.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "affidavit.name" . }}]
  verbs: [get, update, patch]
{{- with include "affidavit.notary" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ . }}]
  verbs: [get]
{{- end }}
{{- end }}

{{- /* A role with `rules`, bound to the operator or another `account`: in `namespace`, or else in the whole cluster. */}}
{{- define "affidavit.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s-%s" (include "affidavit.name" .root) .role }}
{{- $metadata := dict "name" $name "labels" (include "affidavit.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include (printf "affidavit.%sRules" .role) .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account | default (include "affidavit.name" .root) }}, namespace: {{ .root.Release.Namespace }}}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "affidavit.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "affidavit.labels" . | nindent 4 }}
{{- include "affidavit.grant" (dict "root" . "role" "lease" "namespace" .Release.Namespace) }}
{{- range .Values.namespaces | default (list "") }}
{{- include "affidavit.grant" (dict "root" $ "role" "operator" "namespace" .) }}
{{- end }}
{{- range .Values.namespaces | empty | ternary list .Values.requestNamespaces }}
{{- include "affidavit.grant" (dict "root" $ "role" "requests" "namespace" .) }}
{{- end }}
