# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: accessrequests.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: AccessRequest
    listKind: AccessRequestList
    plural: accessrequests
    singular: accessrequest
    categories:
    - affidavit
    shortNames:
    - areq
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Offer
      type: string
      jsonPath: .spec.offerRef.name
    - name: Requester
      type: string
      jsonPath: .metadata.annotations.affidavit\.dev/requested-by
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Expires
      type: string
      jsonPath: .status.expiresAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: One person's request for what an Offer gives. Deleting it ends the access.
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
              offerRef:
                properties:
                  name:
                    description: The Offer's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: Its namespace, if that is not the request's.
                required:
                - name
                type: object
                description: The Offer.
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              parameters:
                description: A value for each of the Offer's parameters, or a list of values where it takes several.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              duration:
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 1h30m, 2d or 1w
                  rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                  rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                description: For how long, from the start of the grant. Unset, the Offer's default. Only this can be changed
                  later.
              justification:
                maxLength: 4096
                type: string
                description: Why. Approvers and auditors see it.
              recipient:
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: 'must be an age public key: age1 and 58 more letters and digits, as `age-keygen -y` prints it'
                  rule: self.matches('^age1[02-9ac-hj-np-z]{58}$')
                description: The requester's public key, to which a password or token is sealed.
            required:
            - offerRef
            type: object
            x-kubernetes-validations:
            - message: duration must be above zero
              rule: '!has(self.duration) || !self.duration.matches(''^(0[.0]*[a-z]+)+$'')'
            description: What is asked for.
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
              phase:
                enum:
                - Invalid
                - Pending
                - Granted
                - Ending
                - Ended
                - Denied
                - Refused
                type: string
                description: The conditions in one word.
              desiredState:
                maxLength: 253
                minLength: 1
                type: string
                description: The DesiredState that was derived from it, in the Offer's namespace.
              proposals:
                description: Its open Proposals there, and any whose denial stands.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              duration:
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 1h30m, 2d or 1w
                  rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                  rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                description: The duration in force. A longer one that is asked for counts once it is granted.
              grantedAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When its term began.
              expiresAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When the access ends.
              endedAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When it reached its last phase.
              lastFailure:
                properties:
                  proposal:
                    description: The Proposal.
                    maxLength: 253
                    minLength: 1
                    type: string
                  at:
                    description: When its runner ended; for one that never ran, when it was tried.
                    format: date-time
                    maxLength: 40
                    pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  reason:
                    description: RunnerFailed, NotStarted, or Unconverged if the runner told of no failure and a read lacks
                      its changes.
                    maxLength: 63
                    minLength: 1
                    type: string
                  message:
                    description: The error.
                    maxLength: 1024
                    type: string
                required:
                - proposal
                - at
                - reason
                - message
                type: object
                description: The last run that failed, while what it did not make is still wanted.
              driver:
                maxLength: 63
                minLength: 1
                type: string
                description: The system's driver, which decides the variables that `affidavit connect` sets.
              connection:
                description: Where to connect.
                properties:
                  host:
                    description: A host name or an IP address.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[A-Za-z0-9:][-_.:A-Za-z0-9]*$
                    type: string
                  port:
                    maximum: 65535
                    minimum: 1
                    type: integer
                    format: int64
                    description: The port.
                  database:
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^-=:/\x00-\x1f][^=:/\x00-\x1f]*$
                    type: string
                    description: The database.
                  sslMode:
                    enum:
                    - disable
                    - allow
                    - prefer
                    - require
                    - verify-ca
                    - verify-full
                    type: string
                    description: How the client is to use TLS, unless its own environment says.
                required:
                - host
                type: object
              login:
                maxLength: 63
                minLength: 1
                type: string
                description: The name to log in with.
              sealedSecret:
                maxLength: 3000
                type: string
                description: The password or token, in the ASCII armour of age. Only the recipient's private key opens it.
            type: object
            description: All that the requester needs to know.
            default:
              observedGeneration: -1
    subresources:
      status: {}
