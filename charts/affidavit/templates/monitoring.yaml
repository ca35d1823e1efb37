{{- define "affidavit.monitoringMetadata" -}}
name: {{ include "affidavit.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- merge (dict) .labels (include "affidavit.labels" .root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "affidavit.monitoringMetadata" (dict "root" $ "labels" .labels "suffix" "") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- omit (include "affidavit.selectorLabels" $ | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      # Otherwise the operator's own namespace would replace the one that a metric is about.
      honorLabels: true
{{- end }}
{{- end }}

{{- with $alerts := .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $job := printf "job=\"%s-metrics\"" (include "affidavit.name" $ | trunc 55 | trimSuffix "-") }}
{{- $notaryJob := printf "job=\"%s-notary\"" (include "affidavit.name" $ | trunc 56 | trimSuffix "-") }}
{{- $file := $.Files.Get "files/monitoring/alerts.yaml" | replace "job=\"affidavit-metrics\"" $job | replace "job=\"affidavit-notary\"" $notaryJob | fromYaml }}
{{- $rules := list }}
{{- $unknown := .disabled }}
{{- range (first $file.groups).rules }}
{{- $unknown = without $unknown .alert }}
{{- if $alerts.runbookUrl }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $alerts.runbookUrl (lower .alert)) }}
{{- end }}
{{- if not (has .alert $alerts.disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.alerts.disabled: there is no alert %s" (first .)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "affidavit.monitoringMetadata" (dict "root" $ "labels" .labels "suffix" "") | nindent 2 }}
spec:
  groups:
    - name: affidavit
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "affidavit.monitoringMetadata" (dict "root" $ "labels" .labels "suffix" "-dashboard") | nindent 2 }}
data:
  affidavit.json: |
    {{- $.Files.Get "files/monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
