{{- /* An AccessRequest is its requester's, who needs the verb request on its Offer. Only its duration can change. */}}
{{- define "affidavit.seconds" -}}
{{ . }}.findAll('[0-9.]+[a-z]+').map(p, double(p.find('[0-9.]+')) *
{'ms': 0.001, 's': 1.0, 'm': 60.0, 'h': 3600.0, 'd': 86400.0, 'w': 604800.0}[p.find('[a-z]+')]).sum()
{{- end }}

{{- define "affidavit.guard.requests" }}
alsoIn: {{ toJson .Values.requestNamespaces }}
rules:
  - {resources: [accessrequests], operations: [CREATE, UPDATE, DELETE]}
  - {resources: [accessrequests/status], operations: [UPDATE]}
variables:
  - name: stored
    expression: "oldObject == null ? object : oldObject"
  - name: requester
    expression: variables.stored.metadata.?annotations[?'affidavit.dev/requested-by'].orValue('')
  - name: offer
    expression: variables.stored.spec.offerRef.name
  - name: offeredIn
    expression: variables.stored.spec.offerRef[?'namespace'].orValue(request.namespace)
  - name: onOffer
    expression: "' on offers/' + variables.offer + ' in namespace ' + variables.offeredIn"
  {{- range $verb := list "request" "manage" "delegate" }}
  - name: may{{ title $verb }}
    expression: >-
      authorizer.group('affidavit.dev').resource('offers').namespace(variables.offeredIn)
      .name(variables.offer).check('{{ $verb }}').allowed()
  {{- end }}
  - name: person
    expression: "!(variables.operator || variables.janitor || variables.restoring)"
  - name: theirs
    expression: variables.requester == variables.caller || variables.mayDelegate
  - name: updating
    expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
  - name: retimed
    expression: variables.updating && object.spec.?duration != oldObject.spec.?duration
  - name: inForce
    expression: oldObject.?status.?duration.or(oldObject.spec.?duration).orValue('0s')
  - name: shortened
    expression: >-
      variables.retimed && has(object.spec.duration) &&
      {{- include "affidavit.seconds" "object.spec.duration" | nindent 6 }} <=
      {{- include "affidavit.seconds" "variables.inForce" | nindent 6 }}
  - name: sameMarks
    expression: >-
      variables.sameFinalizers && object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
  - name: operatorsOwn
    expression: "['affidavit.dev/first-uid', 'affidavit.dev/derived-at']"
validations:
  - expression: request.?subResource.orValue('') == '' || variables.operator
    message: Only the operator writes a status.
  - expression: >-
      !variables.operator || request.?subResource.orValue('') != '' ||
      (request.operation == 'DELETE' ? 'affidavit.dev/made-by' in oldObject.metadata.?labels.orValue({}) :
      variables.updating && variables.sameContent && variables.touched.all(k, k in variables.operatorsOwn))
    message: The operator asks for nothing, changes no request, and deletes only those that a command made.
  - expression: request.operation != 'CREATE' || !variables.person || (variables.requester != '' && variables.theirs)
    messageExpression: >-
      'A request bears your own name. Set the annotation affidavit.dev/requested-by=' + variables.caller +
      '. Naming someone else takes the verb delegate' + variables.onOffer
  - expression: >-
      !variables.person || !(request.operation == 'CREATE' || (variables.retimed && !variables.shortened)) ||
      variables.mayRequest
    messageExpression: variables.caller + ' lacks the verb request' + variables.onOffer
  - expression: >-
      !variables.updating || !variables.person || variables.theirs ||
      (variables.shortened && variables.sameMarks && size(variables.touched) == 0 && variables.mayManage)
    messageExpression: >-
      'This request is ' + variables.requester + "'s. Someone else can only shorten or delete it, with the verb manage" +
      variables.onOffer
  - expression: request.operation != 'DELETE' || !variables.person || variables.theirs || variables.mayManage
    messageExpression: >-
      'This request is ' + variables.requester + "'s. Deleting it takes the verb manage" + variables.onOffer
  - expression: >-
      !variables.updating || (!('affidavit.dev/requested-by' in variables.touched) &&
      object.spec.offerRef == oldObject.spec.offerRef && object.spec.?parameters == oldObject.spec.?parameters &&
      object.spec.?justification == oldObject.spec.?justification && object.spec.?recipient == oldObject.spec.?recipient)
    message: Only the duration of a request can change. Withdraw it, and make a new one.
  - expression: "!variables.updating || variables.operator || !variables.touched.exists(k, k in variables.operatorsOwn)"
    message: Only the operator changes the annotations affidavit.dev/first-uid and affidavit.dev/derived-at.
{{- end }}
{{- include "affidavit.guard" (list . "requests") }}
