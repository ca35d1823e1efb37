{{- /* RBAC cannot say "every namespace but these", so this keeps the operator's writes out of the excluded ones. */}}
{{- define "affidavit.guard.boundary" }}
rules:
  - {resources: ["*/*"], operations: ["*"]}
  - {apiGroups: [""], resources: [configmaps, pods, serviceaccounts], operations: ["*"]}
  - {apiGroups: [apps], resources: [deployments], operations: ["*"]}
  - {apiGroups: [batch], resources: [jobs], operations: ["*"]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], operations: ["*"]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], operations: ["*"]}
conditions:
  - name: operator-outside
    expression: request.userInfo.username == {{ include "affidavit.operatorUser" . }} && {{ include "affidavit.excluded" (include "affidavit.excludedNamespaces" . | fromJsonArray) }}
validations:
  - expression: "false"
    message: This namespace is excluded from the operator's release.
{{- end }}
{{- if and (include "affidavit.excludedNamespaces" . | fromJsonArray) (not .Values.namespaces) }}
{{ include "affidavit.guard" (list . "boundary") }}
{{- end }}
