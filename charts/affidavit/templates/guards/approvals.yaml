{{- /* An Approval is its approver's own, and permanent. */}}
{{- define "affidavit.guard.approvals" }}
rules:
  - {resources: [approvals], operations: [CREATE, UPDATE, DELETE]}
variables:
  - name: direct
    expression: request.operation == 'CREATE' && !variables.operator && !variables.restoring
  - name: claimedGroups
    expression: object.spec.?groups.orValue([]).filter(g, !(g in request.userInfo.?groups.orValue([])))
validations:
  - expression: "!variables.direct || object.spec.approver == variables.caller"
    messageExpression: "'A decision must bear your own name. Set spec.approver to ' + variables.caller"
  - expression: >-
      !variables.direct || authorizer.group('affidavit.dev').resource('changepolicies').namespace(request.namespace)
      .name(object.spec.policyRef.name).check('approve').allowed()
    messageExpression: variables.caller + ' lacks the verb approve on changepolicies/' + object.spec.policyRef.name
  - expression: "!variables.direct || size(variables.claimedGroups) == 0"
    message: An Approval may list only groups that you are in.
    messageExpression: variables.caller + ' is not in the group ' + variables.claimedGroups[0]
  # This guard cannot see the Proposal, and so not the entry's groups.
  - expression: "!variables.direct || !has(object.spec.requirement)"
    message: Only the operator sets spec.requirement. List your groups in spec.groups.
  # Deleting any other owner would have the garbage collector take the decision back.
  - expression: >-
      !variables.direct || object.metadata.?ownerReferences.orValue([]).all(o, o.kind == 'Proposal' &&
      o.apiVersion.startsWith('affidavit.dev/') && o.name == object.spec.proposalRef.name &&
      o.uid == object.spec.proposalRef.uid)
    message: Only its Proposal may own an Approval.
  - expression: >-
      request.operation == 'CREATE' || variables.operator || variables.janitor || (request.operation == 'UPDATE' &&
      variables.sameContent && variables.sameFinalizers && size(variables.touched) == 0)
    message: A decision is permanent. To stop a Proposal that has not started, deny it.
{{- end }}
{{- include "affidavit.guard" (list . "approvals") }}
