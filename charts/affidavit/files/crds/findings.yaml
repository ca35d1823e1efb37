# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: findings.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: Finding
    listKind: FindingList
    plural: findings
    singular: finding
    categories:
    - affidavit
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: System
      type: string
      jsonPath: .spec.systemRef.name
    - name: Subject
      type: string
      jsonPath: .spec.subject.name
    - name: Reason
      type: string
      jsonPath: .spec.reason
    - name: Count
      type: integer
      jsonPath: .spec.count
    - name: Actionable
      type: string
      jsonPath: .status.conditions[?(@.type=="Actionable")].status
    - name: Why
      type: string
      jsonPath: .status.conditions[?(@.type=="Actionable")].reason
    - name: Message
      type: string
      jsonPath: .spec.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: One condition that holds now. The operator recomputes it, and deletes it when it no longer holds.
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
              systemRef:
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
                description: The ExternalSystem.
              subject:
                properties:
                  kind:
                    description: The kind of the subject.
                    enum:
                    - DesiredState
                    - ChangePolicy
                    type: string
                  name:
                    description: Its name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
                description: What the Finding is about.
              reason:
                description: The condition that holds.
                enum:
                - Missing
                - Mismatch
                - Unwanted
                - Unexpected
                - Expired
                - Conflict
                - PolicyViolation
                - Unmanaged
                - NoEvidence
                - WrongTarget
                - Stale
                - AmbiguousIdentity
                - IncompleteCoverage
                - MeaningMismatch
                - Unknown
                - Unreadable
                - Unsupported
                - SourcesDisagree
                type: string
              count:
                description: How many resources it holds for; for NoEvidence, WrongTarget and Stale, how many sources.
                type: integer
                format: int64
              message:
                description: The same, for people.
                maxLength: 1024
                type: string
              resources:
                description: The first 50 of them. `affidavit diff` shows all.
                items:
                  properties:
                    type:
                      description: The resource type.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    id:
                      additionalProperties:
                        maxLength: 1024
                        type: string
                      description: Its identity.
                      maxProperties: 16
                      type: object
                    field:
                      maxLength: 63
                      minLength: 1
                      type: string
                      description: The field in question. Unset where the resource's existence is.
                    desired:
                      description: The wanted value, or Present or Absent.
                      x-kubernetes-preserve-unknown-fields: true
                    observed:
                      description: The value that was read, or Present or Absent.
                      x-kubernetes-preserve-unknown-fields: true
                    source:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      description: The source that read it.
                    readAt:
                      format: date-time
                      maxLength: 40
                      pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                      description: When that read began. Later reads that show the same do not change it.
                    message:
                      maxLength: 1024
                      type: string
                      description: Further detail.
                  required:
                  - type
                  - id
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              sources:
                description: The sources, where the condition befalls whole sources.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
            required:
            - systemRef
            - subject
            - reason
            - count
            - message
            type: object
            description: What was found.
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
            description: Whether it leads to a Proposal.
            default:
              observedGeneration: -1
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.systemRef.name
