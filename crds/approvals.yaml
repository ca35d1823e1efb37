# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvals.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
    categories:
    - affidavit
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Proposal
      type: string
      jsonPath: .spec.proposalRef.name
    - name: Approver
      type: string
      jsonPath: .spec.approver
    - name: Decision
      type: string
      jsonPath: .spec.decision
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: One identity's permanent decision on one Proposal.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              proposalRef:
                properties:
                  name:
                    description: The name of an object in the same namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                  uid:
                    description: Its UID. An object recreated under the same name is another object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                - uid
                type: object
                description: The Proposal.
              digest:
                description: Its spec.digest.
                maxLength: 253
                minLength: 1
                type: string
              policyRef:
                properties:
                  name:
                    description: The name of an object in the same namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                description: Its policy, on which the approver has the verb `approve`.
              approver:
                description: The user name of whoever decided.
                maxLength: 1024
                minLength: 1
                type: string
              decision:
                description: A denial before the start wins.
                enum:
                - Approve
                - Deny
                type: string
              comment:
                maxLength: 1024
                type: string
                description: The approver's own words.
              groups:
                description: Groups that the approver is in, for the policy's `approval.require`. A guard checks each.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              requirement:
                maxLength: 63
                minLength: 1
                type: string
                description: 'For one that the operator made of an annotation: the entry of `approval.require` that its slot
                  named.'
            required:
            - proposalRef
            - digest
            - policyRef
            - approver
            - decision
            type: object
            description: The decision.
            x-kubernetes-validations:
            - message: cannot be changed
              rule: self == oldSelf
          status:
            properties:
              observedGeneration:
                description: The generation that the operator last judged; -1 before it has seen the object.
                type: integer
                format: int64
                default: -1
              conditions:
                description: The operator's decisions.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      maxLength: 63
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds. Unknown means that there is not enough evidence.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 63
                      minLength: 1
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 1024
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      maxLength: 40
                      pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that was judged.
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              blockedBy:
                properties:
                  reason:
                    description: What is in the way, as one word for programs.
                    maxLength: 63
                    minLength: 1
                    type: string
                  object:
                    properties:
                      kind:
                        description: One of Affidavit's kinds, or Source for a source of the ExternalSystem.
                        maxLength: 63
                        minLength: 1
                        type: string
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                    description: Where to look next. It may be this very object.
                  clearedBy:
                    description: Who can clear it. With Nobody, it goes on by itself or once that object does.
                    enum:
                    - Requester
                    - Approver
                    - Releaser
                    - PolicyOwner
                    - SystemOwner
                    - SourceOwner
                    - Admin
                    - OutsideAdmin
                    - Nobody
                    type: string
                required:
                - reason
                - object
                - clearedBy
                type: object
                description: What holds it up, if anything.
            type: object
            description: Whether it counts.
            default:
              observedGeneration: -1
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.proposalRef.name
