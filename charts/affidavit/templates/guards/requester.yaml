{{- /* Intent is its author's: a DesiredState names its true requester, and the operator writes none of it.
A DesiredState that is derived from an AccessRequest is the other way round: only the operator writes it. */}}
{{- define "affidavit.guard.requester" }}
rules:
  - {resources: [desiredstates, externalsystems, changepolicies, offers], operations: [CREATE, UPDATE]}
  - {resources: [desiredstates], operations: [DELETE]}
variables:
  - name: states
    expression: "request.kind.kind == 'DesiredState' ? [object, oldObject].filter(o, o != null) : []"
  - name: reservedName
    expression: variables.states.exists(o, o.metadata.name.matches('--request-[0-9a-f]{12}$'))
  - name: derived
    expression: variables.reservedName && variables.states.all(o, has(o.spec.request))
  - name: reserved
    expression: variables.states.exists(o, has(o.spec.request)) || (variables.reservedName && oldObject == null)
  - name: attributed
    expression: >-
      request.kind.kind == 'DesiredState' && object != null && !variables.reserved &&
      'affidavit.dev/requested-by' in variables.annotations &&
      ('affidavit.dev/requested-by' in variables.written || object.spec != oldObject.spec)
validations:
  - expression: "!variables.reserved || variables.operator || variables.janitor || variables.restoring"
    message: >-
      Only the operator writes a DesiredState that has spec.request, or whose name ends in --request- and 12 hexadecimal digits.
      Change or delete the AccessRequest instead.
  - expression: >-
      !variables.operator || variables.derived ||
      (object != null && variables.sameContent && size(variables.touched) == 0)
    message: The operator may change nothing of what users apply but its finalizers.
  - expression: >-
      !variables.attributed || variables.annotations['affidavit.dev/requested-by'] == variables.caller ||
      variables.restoring || authorizer.group('affidavit.dev').resource('externalsystems').namespace(request.namespace)
      .name(object.spec.systemRef.name).check('delegate').allowed()
    messageExpression: >-
      'Whoever writes the spec is its requester. Set the annotation affidavit.dev/requested-by=' + variables.caller +
      ' in the same change. Naming someone else takes the verb delegate on externalsystems/' +
      object.spec.systemRef.name
{{- end }}
{{- include "affidavit.guard" (list . "requester") }}
