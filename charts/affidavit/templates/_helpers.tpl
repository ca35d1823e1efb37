{{/* Names every object, the cluster-scoped ones too: releases in one cluster need different names. */}}
{{- define "affidavit.name" -}}
{{- ternary .Release.Name (printf "%s-affidavit" .Release.Name) (contains "affidavit" .Release.Name) -}}
{{- end }}

{{- define "affidavit.selectorLabels" -}}
app.kubernetes.io/name: affidavit
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "affidavit.labels" -}}
app.kubernetes.io/name: affidavit
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "affidavit.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* Empty without an archive. `helm upgrade --reuse-values` from a release before archives has no such value at all. */}}
{{- define "affidavit.notary" -}}
{{ if (.Values.archive).url }}{{ include "affidavit.name" . | trunc 56 | trimSuffix "-" }}-notary{{ end }}
{{- end }}

{{/* As JSON. The operator could start a pod that mounts the notary's key, wherever it may write. */}}
{{- define "affidavit.excludedNamespaces" -}}
{{ concat .Values.excludeNamespaces (include "affidavit.notary" . | empty | ternary list (list .Release.Namespace)) | toJson }}
{{- end }}

{{/* The arguments that say which namespaces are this release's. */}}
{{- define "affidavit.scopeArgs" -}}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- range (include "affidavit.excludedNamespaces" . | fromJsonArray) }}
- --exclude-namespace={{ . }}
{{- end }}
{{- end }}

{{/* What the operator's pod and the uninstall check's have in common. Both pass the restricted level. */}}
{{- define "affidavit.pod" -}}
serviceAccountName: {{ include "affidavit.name" . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: tmp
    emptyDir: {sizeLimit: 64Mi}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "affidavit.container" -}}
image: {{ include "affidavit.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}
