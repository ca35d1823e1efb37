{{/* The operator's user name, as a CEL string. */}}
{{- define "affidavit.operatorUser" -}}
'system:serviceaccount:{{ .Release.Namespace }}:{{ include "affidavit.name" . }}'
{{- end }}

{{/* CEL: whether the request is for a namespace in this list of globs. The values schema admits no other pattern syntax. */}}
{{- define "affidavit.excluded" -}}
request.namespace.matches('^({{ join "|" . | replace "*" ".*" | replace "?" "." }})$')
{{- end }}

{{/*
A ValidatingAdmissionPolicy and its binding: `include "affidavit.guard" (list $ NAME)`.

The template "affidavit.guard.NAME" gives `rules`, `variables` and `validations`, and may give an `objectSelector`,
further namespaces in `alsoIn`, or `conditions` that replace the limit to the release's namespaces.
This adds the canary and the shared variables.
Variables are evaluated on first use, so an authorizer check costs only the requests that reach it.
*/}}
{{- define "affidavit.guard" }}
{{- $root := index . 0 }}
{{- $guard := index . 1 }}
{{- $excluded := include "affidavit.excludedNamespaces" $root | fromJsonArray }}
{{- $own := include (printf "affidavit.guard.%s" $guard) $root | fromYaml }}
{{- with $own.Error }}{{ fail . }}{{ end }}
{{- $name := printf "%s-%s" (include "affidavit.name" $root) $guard }}
{{- $metadata := dict "name" $name "labels" (include "affidavit.labels" $root | fromYaml) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $own.rules }}
      - {{ merge . (dict "apiGroups" (list "affidavit.dev") "apiVersions" (list "*")) | toYaml | indent 8 | trim }}
      {{- end }}
    {{- with $own.objectSelector }}
    objectSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with $root.Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ concat . ($own.alsoIn | default list) | uniq | toJson }}}
    {{- end }}
  {{- if $own.conditions }}
  matchConditions:
    {{- toYaml $own.conditions | nindent 4 }}
  {{- else if $excluded }}
  matchConditions:
    - name: served
      expression: "!{{ include "affidavit.excluded" $excluded }}"
  {{- end }}
  variables:
    - name: caller
      expression: request.userInfo.username
    - name: operator
      expression: variables.caller == {{ include "affidavit.operatorUser" $root }}
    - name: janitor
      expression: >-
        variables.caller in ['system:serviceaccount:kube-system:generic-garbage-collector',
        'system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager']
    - name: restoring
      expression: >-
        request.operation == 'CREATE' && (variables.caller in {{ toJson $root.Values.restorers.users }} ||
        request.userInfo.?groups.orValue([]).exists(g, g in {{ toJson $root.Values.restorers.groups }}))
    - name: annotations
      expression: "object == null ? {} : object.metadata.?annotations.orValue({})"
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: written
      expression: variables.annotations.filter(k, variables.oldAnnotations[?k] != variables.annotations[?k])
    - name: touched
      expression: variables.written + variables.oldAnnotations.filter(k, !(k in variables.annotations))
    - name: sameContent
      expression: >-
        oldObject != null && object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    - name: sameFinalizers
      expression: oldObject != null && object.metadata.?finalizers == oldObject.metadata.?finalizers
    {{- with $own.variables }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  validations:
    - expression: object == null || object.metadata.?labels[?'affidavit.dev/canary'].orValue('') != '{{ $guard }}'
      message: affidavit canary {{ $guard }}
      reason: Forbidden
    {{- range $own.validations }}
    - {{ set . "reason" "Forbidden" | toYaml | indent 6 | trim }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
