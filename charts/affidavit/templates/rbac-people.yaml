{{- /* Bound to nobody. Give them out with a RoleBinding in each workspace. */}}
{{- define "affidavit.viewerRules" -}}
- apiGroups: [affidavit.dev]
  resources: [externalsystems, changepolicies, desiredstates, observations, findings, proposals, approvals, offers]
  verbs: [get, list, watch]
{{- end }}

{{- define "affidavit.requesterRules" -}}
- apiGroups: [affidavit.dev]
  resources: [desiredstates]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [affidavit.dev]
  resources: [externalsystems, changepolicies, findings, proposals, approvals]
  verbs: [get, list, watch]
{{- end }}

{{- define "affidavit.approverRules" -}}
{{ include "affidavit.viewerRules" . }}
- apiGroups: [affidavit.dev]
  resources: [changepolicies]
  verbs: [approve]
- apiGroups: [affidavit.dev]
  resources: [proposals]
  verbs: [patch]
- apiGroups: [affidavit.dev]
  resources: [approvals]
  verbs: [create]
{{- end }}

{{- define "affidavit.releaserRules" -}}
{{ include "affidavit.viewerRules" . }}
- apiGroups: [affidavit.dev]
  resources: [changepolicies]
  verbs: [release]
- apiGroups: [affidavit.dev]
  resources: [proposals]
  verbs: [patch]
{{- end }}

{{- /* For a team's own namespace. What may be asked for is decided by the verb request on each Offer. */}}
{{- define "affidavit.self-serviceRules" -}}
- apiGroups: [affidavit.dev]
  resources: [accessrequests]
  verbs: [get, list, watch, create, update, patch, delete]
{{- end }}

{{- range list "viewer" "requester" "approver" "releaser" "self-service" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "affidavit.name" $ }}-{{ . }}
  labels:
    {{- include "affidavit.labels" $ | nindent 4 }}
rules:
  {{- include (printf "affidavit.%sRules" .) $ | nindent 2 }}
{{- end }}
