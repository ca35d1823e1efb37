# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: changepolicies.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: ChangePolicy
    listKind: ChangePolicyList
    plural: changepolicies
    singular: changepolicy
    categories:
    - affidavit
    shortNames:
    - cpol
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: System
      type: string
      jsonPath: .spec.systemRef.name
    - name: Create
      type: string
      jsonPath: .spec.modes.create
    - name: Update
      type: string
      jsonPath: .spec.modes.update
    - name: Delete
      type: string
      jsonPath: .spec.modes.delete
    - name: Prune
      type: string
      jsonPath: .spec.modes.prune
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
        description: The resources and fields that may be changed, the evidence to trust, and who must agree.
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63 && self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
          message: metadata.name must be a DNS label of at most 63 characters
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
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              match:
                description: The resources that the policy manages.
                items:
                  properties:
                    type:
                      description: The type of the resources. `*` is each type that has every key of `id`.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|^[*]$
                      type: string
                    id:
                      additionalProperties:
                        maxLength: 1024
                        type: string
                      description: Glob patterns (`*`, `?`, `[abc]`) on id keys. All must match; a key that is left out matches
                        anything.
                      maxProperties: 16
                      type: object
                  required:
                  - type
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              exclude:
                description: Exceptions to `match`.
                items:
                  properties:
                    type:
                      description: The type of the resources. `*` is each type that has every key of `id`.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|^[*]$
                      type: string
                    id:
                      additionalProperties:
                        maxLength: 1024
                        type: string
                      description: Glob patterns (`*`, `?`, `[abc]`) on id keys. All must match; a key that is left out matches
                        anything.
                      maxProperties: 16
                      type: object
                  required:
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              fields:
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
                description: The fields that it manages. Unset means all.
              priority:
                description: Among the policies that match a resource, the highest decides. A tie is a Conflict.
                type: integer
                default: 0
                format: int64
              evidence:
                properties:
                  sources:
                    description: The sources whose Observations decide.
                    items:
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  maxAge:
                    description: How long a read counts after it began.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                    default: 5m
                required:
                - sources
                type: object
                description: The evidence that it trusts.
              modes:
                properties:
                  create:
                    description: For what is wanted and absent, or wanted beyond its approved term.
                    enum:
                    - Report
                    - Approve
                    - Review
                    - Auto
                    type: string
                    default: Report
                  update:
                    description: For a managed field that differs.
                    enum:
                    - Report
                    - Approve
                    - Review
                    - Auto
                    type: string
                    default: Report
                  delete:
                    description: 'For what is present despite `ensure: Absent`.'
                    enum:
                    - Report
                    - Approve
                    - Auto
                    type: string
                    default: Report
                  prune:
                    description: For what is matched, present and claimed by no DesiredState.
                    enum:
                    - Ignore
                    - Report
                    - Approve
                    - Auto
                    type: string
                    default: Report
                type: object
                description: What follows from each kind of difference.
                default: {}
              validations:
                description: Conditions on every claim.
                items:
                  properties:
                    expression:
                      description: A CEL expression over `resource`, `requester`, `offer` and `justification` that must be
                        true.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    message:
                      maxLength: 1024
                      type: string
                      description: What the requester is told otherwise.
                  required:
                  - expression
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              maxDuration:
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 1h30m, 2d or 1w
                  rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                  rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                description: Makes an expiry compulsory, and no further away than this.
              maxTotalDuration:
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 1h30m, 2d or 1w
                  rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                  rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                description: Makes an expiry compulsory, and bounds a term with all its extensions.
              approval:
                properties:
                  quorum:
                    description: How many distinct identities must approve.
                    maximum: 16
                    minimum: 1
                    type: integer
                    default: 1
                    format: int64
                  expiresAfter:
                    description: How long an approval counts after the decision.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                    default: 24h
                  excludeRequester:
                    description: The requester's own approval does not count. A DesiredState without a requester cannot then
                      be approved.
                    type: boolean
                    default: false
                  require:
                    description: Each entry needs an approver of its own.
                    items:
                      properties:
                        name:
                          description: What people call it, and the slot of its annotation.
                          maxLength: 40
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        groups:
                          description: The approver must be in one of these, as the API server knows them.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  reviewWithin:
                    description: 'In the mode Review: how long after the start the review is overdue.'
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                    default: 24h
                type: object
                description: Who must agree.
                default: {}
              maxChanges:
                description: More Auto changes than this at once, for one DesiredState or by pruning, need approval.
                minimum: 0
                type: integer
                default: 100
                format: int64
              pruneAfter:
                description: How long a resource must stay unexpected before it is pruned.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 1h30m, 2d or 1w
                  rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                  rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                default: 5m
              suspend:
                description: Starts nothing under this policy. Terms still end.
                type: boolean
                default: false
              windows:
                description: When changes may start. Terms end at any time.
                items:
                  properties:
                    kind:
                      description: Nothing starts inside a Deny window, nor outside the Allow ones if there are any.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    schedule:
                      description: 'When it begins: a cron expression of five fields.'
                      maxLength: 256
                      type: string
                    duration:
                      description: How long it lasts, in elapsed time.
                      maxLength: 48
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s, 1h30m, 2d or 1w
                        rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                      - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                        rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                    timeZone:
                      description: The zone of the schedule, such as Europe/Berlin.
                      maxLength: 63
                      minLength: 1
                      type: string
                      default: UTC
                  required:
                  - kind
                  - schedule
                  - duration
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              notify:
                description: The chart's named webhooks that hear of its Proposals.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              revoke:
                description: Admits no claim that a resource be present, ends every term, and prunes as firmly as a term ends.
                type: boolean
                default: false
            required:
            - systemRef
            - match
            - evidence
            type: object
            description: The boundary and the rules within it.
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
              opensAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: 'While its windows let nothing start: the earliest time at which they may.'
            type: object
            description: Whether the policy is in force.
            default:
              observedGeneration: -1
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.systemRef.name
