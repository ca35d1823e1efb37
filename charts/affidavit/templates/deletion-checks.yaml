{{- /*
Admission policies against deletions after which a term could not end. They fail open: an API server that has just
started cannot yet resolve a paramKind, and would otherwise refuse to delete any Secret in the cluster.
*/}}

{{- /* What the checks of a workspace share. The params are the ExternalSystems of the request's namespace. */}}
{{- define "affidavit.deletion.workspace" }}
paramKind: {apiVersion: affidavit.dev/v1alpha1, kind: ExternalSystem}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [DELETE]
      resources: [namespaces, secrets, serviceaccounts, configmaps]
  {{- with .Values.namespaces }}
  namespaceSelector:
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- with concat (include "affidavit.excludedNamespaces" . | fromJsonArray) (.Values.disposableNamespaces | default list) }}
matchConditions:
  - name: checked
    expression: "!{{ include "affidavit.excluded" . }}"
{{- end }}
variables:
  {{- include "affidavit.deletion.variables" . | nindent 2 }}
  - name: open
    expression: params.?status.?openTerms.orValue(0) > 0 || size(params.?status.?holds.orValue([])) > 0
  - name: workloads
    expression: >-
      params.spec.sources.map(s, dyn(s)) + (has(params.spec.runner) ? [dyn(params.spec.runner)] : [])
  # A system that has lost its runner ends its terms with the Secret that each Proposal names, which this cannot see.
  - name: needed
    expression: >-
      request.kind.kind != 'Namespace' && variables.open && !has(namespaceObject.metadata.deletionTimestamp) && (
        request.kind.kind == 'Secret' ? !has(params.spec.runner) ||
          oldObject.metadata.name in {{ toJson .Values.image.pullSecrets }} ||
          variables.workloads.exists(w, w.?secretRef.?name.orValue('') == oldObject.metadata.name) :
        request.kind.kind == 'ConfigMap' ?
          variables.workloads.exists(w, w.?configMapRef.?name.orValue('') == oldObject.metadata.name) :
        params.spec.?runner.?serviceAccountName.orValue('') == oldObject.metadata.name)
  # What kubectl apply, Helm or a GitOps controller manages is changed in place, so its deletion is meant to last.
  # Any other Secret or ConfigMap, and an immutable one, is rotated by deleting it and creating it again.
  - name: forGood
    expression: >-
      request.kind.kind == 'ServiceAccount' || has(params.metadata.deletionTimestamp) ||
      request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector' ||
      !dyn(oldObject).?immutable.orValue(false) && (
        dyn(oldObject.metadata).?managedFields.orValue([]).exists(m, m.operation == 'Apply') ||
        ['kubectl.kubernetes.io/last-applied-configuration', 'meta.helm.sh/release-name']
          .exists(key, oldObject.metadata.?annotations[?key].hasValue()))
  - name: need
    expression: >-
      'ExternalSystem ' + params.metadata.name + (has(params.spec.runner) ? ' needs' : ' may need') + ' this ' +
      request.kind.kind + ' to end its open terms. '
{{- end }}

{{- define "affidavit.deletion.open-terms" }}
{{- include "affidavit.deletion.workspace" . }}
validations:
  - expression: request.kind.kind != 'Namespace' || !variables.open || variables.letGo
    messageExpression: >-
      'ExternalSystem ' + params.metadata.name + ' has open terms or holds, and nothing can end them in a namespace ' +
      'that is being deleted. Delete the DesiredStates, and try again when affidavit uninstall-check -n ' +
      oldObject.metadata.name + ' lists nothing. ' + variables.wayOut
  - expression: "!variables.needed || !variables.forGood || variables.letGo"
    messageExpression: >-
      variables.need + 'Change it in place with kubectl apply or replace, or delete the DesiredStates first. ' +
      variables.wayOut
{{- end }}

{{- /* Only warns. */}}
{{- define "affidavit.deletion.rotation" }}
{{- include "affidavit.deletion.workspace" . }}
validations:
  - expression: "!variables.needed || variables.forGood || variables.letGo"
    messageExpression: variables.need + 'Create it again.'
{{- end }}

{{- /* What serves every workspace. No policy can look into all of those, so this leaves the check to the uninstall. */}}
{{- define "affidavit.deletion.installed" }}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [DELETE]
      resources: [namespaces]
      resourceNames: [{{ quote .Release.Namespace }}]
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: [v1]
      operations: [DELETE]
      resources: [customresourcedefinitions]
      resourceNames: [proposals.affidavit.dev]
variables:
  {{- include "affidavit.deletion.variables" . | nindent 2 }}
validations:
  - expression: variables.letGo
    messageExpression: >-
      'Without this ' + request.kind.kind + ' the release {{ .Release.Name }} could end no term. ' +
      'Uninstall the release first, which checks that none is open. ' + variables.wayOut
{{- end }}

{{- define "affidavit.deletion.variables" }}
# A policy stays in force for a second after an uninstall, and the operator's rights do not.
- name: letGo
  expression: >-
    has(oldObject.metadata.deletionTimestamp) ||
    oldObject.metadata.?annotations[?'affidavit.dev/abandon-terms'].orValue('') == 'true' ||
    !authorizer.serviceAccount('{{ .Release.Namespace }}', '{{ include "affidavit.name" . }}')
    .group('coordination.k8s.io').resource('leases').namespace('{{ .Release.Namespace }}').check('create').allowed()
- name: wayOut
  expression: "'To delete it although access may then outlive its term, annotate it affidavit.dev/abandon-terms=true.'"
{{- end }}

{{- range $check, $action := dict "open-terms" "Deny" "rotation" "Warn" "installed" "Deny" }}
{{- $spec := include (printf "affidavit.deletion.%s" $check) $ | fromYaml }}
{{- with $spec.Error }}{{ fail . }}{{ end }}
{{- range $spec.validations }}{{ $_ := set . "reason" "Forbidden" }}{{ end }}
{{- $name := printf "%s-%s" (include "affidavit.name" $) $check }}
{{- $metadata := dict "name" $name "labels" (include "affidavit.labels" $ | fromYaml) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Ignore
  {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ $action }}]
  {{- if $spec.paramKind }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
