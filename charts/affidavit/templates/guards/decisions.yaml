{{- /* A decision on a Proposal bears the caller's own name, and takes a verb on the Proposal's policy. */}}
{{- define "affidavit.guard.decisions" }}
rules:
  - {resources: [proposals], operations: [CREATE, UPDATE]}
variables:
  - name: approvals
    expression: variables.written.filter(k, k.matches('^affidavit[.]dev/(approved-by([.].+)?|denied-by)$'))
  - name: releases
    expression: variables.written.filter(k, k in ['affidavit.dev/released-by', 'affidavit.dev/written-off-by'])
  - name: forged
    expression: (variables.approvals + variables.releases).filter(k, variables.annotations[k] != variables.caller)
  - name: signed
    expression: variables.written.filter(k, k.startsWith('affidavit.dev/comment.'))
  - name: policy
    expression: object.spec.policyRef.name
  - name: mayApprove
    expression: >-
      authorizer.group('affidavit.dev').resource('changepolicies').namespace(request.namespace)
      .name(variables.policy).check('approve').allowed()
  - name: mayRelease
    expression: >-
      authorizer.group('affidavit.dev').resource('changepolicies').namespace(request.namespace)
      .name(variables.policy).check('release').allowed()
validations:
  - expression: variables.restoring || size(variables.forged) == 0
    message: A decision must bear your own name.
    messageExpression: >-
      'A decision must bear your own name. Run: kubectl annotate proposal ' + object.metadata.name + ' -n ' +
      request.namespace + ' --overwrite ' + variables.forged[0] + '=' +
      (variables.caller.matches('^[-A-Za-z0-9_.:@/]+$') ? variables.caller : "'" + variables.caller + "'")
  - expression: variables.restoring || size(variables.approvals) == 0 || variables.mayApprove
    messageExpression: variables.caller + ' lacks the verb approve on changepolicies/' + variables.policy
  - expression: variables.restoring || size(variables.releases) == 0 || variables.mayRelease
    messageExpression: variables.caller + ' lacks the verb release on changepolicies/' + variables.policy
  - expression: >-
      variables.restoring || !('affidavit.dev/comment' in variables.written) ||
      variables.mayApprove || variables.mayRelease
    messageExpression: "'A comment takes the verb approve or release on changepolicies/' + variables.policy"
  - expression: >-
      variables.restoring || size(variables.signed) == 0 ||
      (variables.mayApprove && variables.signed.all(k, variables.annotations[k].startsWith(variables.caller + ': ')))
    message: A signed comment takes the verb approve, and begins with your own name, a colon and a space.
{{- end }}
{{- include "affidavit.guard" (list . "decisions") }}
