{{- /*
Stops a `helm upgrade` that would drop a namespace with open terms or holds, since nothing would end them.
It renders nothing. `helm template` sees no cluster, and so checks nothing.
*/}}

{{- /* Not empty if an operator with these arguments serves the namespace: (list ARGUMENTS NAMESPACE). */}}
{{- define "affidavit.serves" }}
{{- $namespace := index . 1 }}
{{- $listed := list }}
{{- $excluded := false }}
{{- range index . 0 }}
{{- if hasPrefix "--namespace=" . }}
{{- $listed = append $listed (trimPrefix "--namespace=" .) }}
{{- else if hasPrefix "--exclude-namespace=" . }}
{{- $pattern := trimPrefix "--exclude-namespace=" . | replace "*" ".*" | replace "?" "." }}
{{- $excluded = or $excluded (regexMatch (printf "^%s$" $pattern) $namespace) }}
{{- end }}
{{- end }}
{{- if and (not $excluded) (or (not $listed) (has $namespace $listed)) }}true{{ end }}
{{- end }}

{{- if and .Release.IsUpgrade (not .Values.uninstall.force) (.Capabilities.APIVersions.Has "affidavit.dev/v1alpha1/ExternalSystem") }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "affidavit.name" .) }}
{{- $before := (first .spec.template.spec.containers).args }}
{{- $after := concat (include "affidavit.scopeArgs" $ | fromYamlArray) $.Values.extraArgs }}
{{- $dropped := list }}
{{- range (lookup "affidavit.dev/v1alpha1" "ExternalSystem" "" "").items }}
{{- $namespace := .metadata.namespace }}
{{- $open := or (dig "status" "openTerms" 0 .) (dig "status" "holds" list .) }}
{{- if and $open (include "affidavit.serves" (list $before $namespace)) (not (include "affidavit.serves" (list $after $namespace))) }}
{{- $dropped = append $dropped (printf "%s/%s" $namespace .metadata.name) }}
{{- end }}
{{- end }}
{{- with $dropped }}
{{- fail (printf "These ExternalSystems have open terms or holds, in namespaces that this release would stop serving: %s. End the terms first by deleting their DesiredStates. If another release takes the namespaces over, set uninstall.force=true for this upgrade." (join ", " .)) }}
{{- end }}
{{- end }}
{{- end }}
