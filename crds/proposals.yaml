# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proposals.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: Proposal
    listKind: ProposalList
    plural: proposals
    singular: proposal
    categories:
    - affidavit
    shortNames:
    - prop
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: System
      type: string
      jsonPath: .spec.systemRef.name
    - name: Action
      type: string
      jsonPath: .spec.action
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Changes
      type: string
      jsonPath: .spec.summary
    - name: Requester
      type: string
      jsonPath: .spec.requester
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Frozen changes, the evidence behind them, and the record of their one execution.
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
              action:
                description: Apply follows a DesiredState, Extend moves a term's end, Prune removes the unexpected, Expire
                  ends terms.
                enum:
                - Apply
                - Extend
                - Prune
                - Expire
                type: string
              systemRef:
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
                description: The ExternalSystem. A Proposal frozen for another UID never starts.
              target:
                description: The fingerprint that the runner must find.
                maxLength: 1024
                type: string
              policyRef:
                properties:
                  name:
                    description: The policy under which the changes are made; for Expire, under which they were granted.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  hash:
                    description: A hash of its spec, without `suspend`, `windows` and `notify`.
                    maxLength: 63
                    minLength: 1
                    type: string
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
                    required:
                    - sources
                    type: object
                    description: Its evidence settings. They also govern the end of any term.
                  approval:
                    properties:
                      quorum:
                        description: How many distinct identities must approve.
                        maximum: 16
                        minimum: 1
                        type: integer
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
                      excludeRequester:
                        description: The requester's own approval does not count. A DesiredState without a requester cannot
                          then be approved.
                        type: boolean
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
                    type: object
                    description: Its approval rules.
                  revoke:
                    type: boolean
                    description: It has `revoke`, so a Prune takes as much as it can and ends sessions, as an Expire does.
                required:
                - name
                - hash
                - evidence
                - approval
                type: object
                description: The ChangePolicy.
              desiredStateRef:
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
                description: The DesiredState, for Apply and Extend.
              ends:
                description: 'For Expire: the Proposals whose terms it ends.'
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 20000
                type: array
                x-kubernetes-list-type: set
              mode:
                description: Whether people decide before the start, afterwards, or not at all.
                enum:
                - Approve
                - Review
                - Auto
                type: string
              escalation:
                enum:
                - MaxMode
                - MaxChanges
                - FollowUp
                - Flapping
                - Unreviewable
                type: string
                description: Why it needs approval although the policy says Auto or Review.
              runner:
                properties:
                  secretRef:
                    properties:
                      name:
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                    description: The Secret with the credentials. Only these pods mount it.
                  configMapRef:
                    properties:
                      name:
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                    description: A ConfigMap of scripts, mounted executable at /scripts.
                  image:
                    maxLength: 1024
                    type: string
                    description: Your own image, in place of Affidavit's.
                  command:
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    description: The command that the exec driver runs.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The container's requests and limits, in place of the defaults.
                  timeout:
                    description: How long a runner may run.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                  startTimeout:
                    description: How long its pod may take to start.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                  serviceAccountName:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A ServiceAccount whose token the runner gets. Without one it has no API token.
                  secrets:
                    description: Further Secrets that resources may name, such as passwords. Each is mounted at /secrets/NAME.
                    items:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  pod:
                    description: Where it runs, and as whom.
                    properties:
                      labels:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: keys that begin with affidavit.dev/ or container.apparmor. are Affidavit's
                          rule: self.all(k, !k.startsWith('affidavit.dev/') && !k.startsWith('container.apparmor.'))
                        description: Further labels.
                      annotations:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: keys that begin with affidavit.dev/ or container.apparmor. are Affidavit's
                          rule: self.all(k, !k.startsWith('affidavit.dev/') && !k.startsWith('container.apparmor.'))
                        description: Further annotations.
                      nodeSelector:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        description: As in a pod.
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                        description: As in a pod.
                      affinity:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a pod.
                      priorityClassName:
                        maxLength: 253
                        minLength: 1
                        type: string
                        description: As in a pod.
                      runtimeClassName:
                        maxLength: 253
                        minLength: 1
                        type: string
                        description: As in a pod.
                      securityContext:
                        properties:
                          runAsUser:
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                            format: int64
                            description: The user id.
                          runAsGroup:
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                            format: int64
                            description: The group id.
                          fsGroup:
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                            format: int64
                            description: The group that may read the mounted Secrets. By default, the same as runAsUser.
                        type: object
                        description: The ids, in place of 65532. An empty one leaves them to the cluster, as OpenShift needs.
                    type: object
                  builtinImage:
                    description: Affidavit's own image at the time. It runs where `image` is unset, and as the init container
                      otherwise.
                    maxLength: 1024
                    type: string
                  scriptDigest:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A hash of the scripts in configMapRef.
                  driver:
                    description: The system's driver.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  config:
                    description: The system's driver settings.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  types:
                    description: The system's declared types.
                    items:
                      properties:
                        name:
                          description: The name that resources give as their `type`.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        idKeys:
                          description: The keys that together identify one resource.
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        idempotent:
                          description: Making a change twice is the same as making it once. Only then is a failed change retried
                            unasked.
                          type: boolean
                        fields:
                          description: The fields that can be wanted and observed.
                          items:
                            properties:
                              name:
                                description: The field's name in a resource's `fields`.
                                maxLength: 63
                                minLength: 1
                                type: string
                              type:
                                description: How values are compared. An Object is compared only in the parts that are wanted.
                                enum:
                                - String
                                - Integer
                                - Boolean
                                - Quantity
                                - Set
                                - Object
                                type: string
                              meaning:
                                maxLength: 63
                                minLength: 1
                                type: string
                                description: What the field measures, such as allocated-vcpus. A source must say that it measures
                                  the same.
                              writeOnly:
                                description: The system never shows this field. It goes with a create and is never compared.
                                type: boolean
                            required:
                            - name
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      - idKeys
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - builtinImage
                - driver
                type: object
                description: What will run. Extend runs nothing.
              undoRunner:
                properties:
                  secretRef:
                    properties:
                      name:
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                    description: The Secret with the credentials. Only these pods mount it.
                  configMapRef:
                    properties:
                      name:
                        description: The name of an object in the same namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                    description: A ConfigMap of scripts, mounted executable at /scripts.
                  image:
                    maxLength: 1024
                    type: string
                    description: Your own image, in place of Affidavit's.
                  command:
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    description: The command that the exec driver runs.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The container's requests and limits, in place of the defaults.
                  timeout:
                    description: How long a runner may run.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                  startTimeout:
                    description: How long its pod may take to start.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                  serviceAccountName:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A ServiceAccount whose token the runner gets. Without one it has no API token.
                  secrets:
                    description: Further Secrets that resources may name, such as passwords. Each is mounted at /secrets/NAME.
                    items:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  pod:
                    description: Where it runs, and as whom.
                    properties:
                      labels:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: keys that begin with affidavit.dev/ or container.apparmor. are Affidavit's
                          rule: self.all(k, !k.startsWith('affidavit.dev/') && !k.startsWith('container.apparmor.'))
                        description: Further labels.
                      annotations:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: keys that begin with affidavit.dev/ or container.apparmor. are Affidavit's
                          rule: self.all(k, !k.startsWith('affidavit.dev/') && !k.startsWith('container.apparmor.'))
                        description: Further annotations.
                      nodeSelector:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        maxProperties: 32
                        type: object
                        description: As in a pod.
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                        description: As in a pod.
                      affinity:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: As in a pod.
                      priorityClassName:
                        maxLength: 253
                        minLength: 1
                        type: string
                        description: As in a pod.
                      runtimeClassName:
                        maxLength: 253
                        minLength: 1
                        type: string
                        description: As in a pod.
                      securityContext:
                        properties:
                          runAsUser:
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                            format: int64
                            description: The user id.
                          runAsGroup:
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                            format: int64
                            description: The group id.
                          fsGroup:
                            maximum: 2147483647
                            minimum: 1
                            type: integer
                            format: int64
                            description: The group that may read the mounted Secrets. By default, the same as runAsUser.
                        type: object
                        description: The ids, in place of 65532. An empty one leaves them to the cluster, as OpenShift needs.
                    type: object
                  builtinImage:
                    description: Affidavit's own image at the time. It runs where `image` is unset, and as the init container
                      otherwise.
                    maxLength: 1024
                    type: string
                  scriptDigest:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: A hash of the scripts in configMapRef.
                  driver:
                    description: The system's driver.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  config:
                    description: The system's driver settings.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  types:
                    description: The system's declared types.
                    items:
                      properties:
                        name:
                          description: The name that resources give as their `type`.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        idKeys:
                          description: The keys that together identify one resource.
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        idempotent:
                          description: Making a change twice is the same as making it once. Only then is a failed change retried
                            unasked.
                          type: boolean
                        fields:
                          description: The fields that can be wanted and observed.
                          items:
                            properties:
                              name:
                                description: The field's name in a resource's `fields`.
                                maxLength: 63
                                minLength: 1
                                type: string
                              type:
                                description: How values are compared. An Object is compared only in the parts that are wanted.
                                enum:
                                - String
                                - Integer
                                - Boolean
                                - Quantity
                                - Set
                                - Object
                                type: string
                              meaning:
                                maxLength: 63
                                minLength: 1
                                type: string
                                description: What the field measures, such as allocated-vcpus. A source must say that it measures
                                  the same.
                              writeOnly:
                                description: The system never shows this field. It goes with a create and is never compared.
                                type: boolean
                            required:
                            - name
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      - idKeys
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - builtinImage
                - driver
                type: object
                description: 'For Extend: the runner of that time, which ends its terms if the system has none by then.'
              requester:
                maxLength: 1024
                type: string
                description: Who asked.
              justification:
                maxLength: 4096
                type: string
                description: Why.
              request:
                properties:
                  namespace:
                    description: The AccessRequest's namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  uid:
                    description: Its UID, from before any restore.
                    maxLength: 253
                    minLength: 1
                    type: string
                  systemUID:
                    description: The ExternalSystem's at the time. Under another, as after a restore, nothing more is granted.
                    maxLength: 253
                    minLength: 1
                    type: string
                  offer:
                    description: The Offer.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  parameters:
                    additionalProperties:
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: atomic
                    description: What the requester chose, with the defaults.
                    maxProperties: 16
                    type: object
                  maxDuration:
                    description: The Offer's duration.max at the time.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 1h30m, 2d or 1w
                      rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                    - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                      rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                  login:
                    maxLength: 63
                    minLength: 1
                    type: string
                    description: The name that {login} stood for.
                  connection:
                    description: The Offer's connection at the time.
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
                  sealed:
                    properties:
                      type:
                        description: Its type.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      id:
                        additionalProperties:
                          maxLength: 1024
                          type: string
                        description: Its id.
                        maxProperties: 16
                        type: object
                      recipient:
                        description: The only key that opens the secret.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be an age public key: age1 and 58 more letters and digits, as `age-keygen -y` prints
                            it'
                          rule: self.matches('^age1[02-9ac-hj-np-z]{58}$')
                    required:
                    - type
                    - id
                    - recipient
                    type: object
                    description: The resource whose secret goes to the requester.
                required:
                - namespace
                - name
                - uid
                - systemUID
                - offer
                - maxDuration
                type: object
                description: The AccessRequest that its DesiredState was derived from.
              changes:
                description: The changes, with like ones grouped.
                items:
                  properties:
                    operation:
                      description: 'What is done. Extend changes nothing outside: it moves the end of a term.'
                      enum:
                      - Create
                      - Update
                      - Delete
                      - Extend
                      type: string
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
                      description: The id keys that all resources of the group share.
                      maxProperties: 16
                      type: object
                    forEach:
                      additionalProperties:
                        items:
                          maxLength: 1024
                          type: string
                        maxItems: 20000
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      description: The other id keys. The group stands for every combination.
                      maxProperties: 16
                      type: object
                    before:
                      description: The values that the runner must find.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    after:
                      description: The values that it leaves.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    expiresAt:
                      format: date-time
                      maxLength: 40
                      pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                      description: When the change is undone.
                    duration:
                      maxLength: 48
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s, 1h30m, 2d or 1w
                        rule: self.matches('^(([0-9]+([.][0-9]{1,3})?)(ms|s|m|h|d|w)){1,6}$')
                      - message: 'is too long: a number may have 7 digits, 5 for days and 4 for weeks'
                        rule: '!self.matches(''[0-9]{8}|[0-9]{6}[.0-9]*d|[0-9]{5}[.0-9]*w'')'
                      description: How long after the start it is undone. With expiresAt, the earlier wins.
                    undo:
                      properties:
                        remove:
                          description: The resource is removed.
                          type: boolean
                        restore:
                          description: These values are put back.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      description: 'What happens at the end of the term. On an Extend without an expiry: what no longer happens.'
                    key:
                      description: The seed of each change's idempotency key. A change that follows up an unconverged one
                        inherits it.
                      maxLength: 63
                      minLength: 1
                      type: string
                    entry:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: The name of the DesiredState's entry.
                    dependsOn:
                      description: The entries whose changes must succeed first.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 5000
                      type: array
                      x-kubernetes-list-type: set
                    justification:
                      maxLength: 4096
                      type: string
                      description: The entry's own justification.
                    uid:
                      maxLength: 1024
                      type: string
                      description: The system's own identifier of the one resource, where the change is bound to it.
                    precaution:
                      type: boolean
                      description: 'For Expire: the undo is sent as it was approved, whatever a read shows, since a session
                        or the id may hide.'
                    sealed:
                      type: boolean
                      description: The runner gives it a new secret, and seals that to the recipient of the request.
                    notBefore:
                      format: date-time
                      maxLength: 40
                      pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                      description: 'For a sleeper: the approved end, which its runner waits for.'
                  required:
                  - operation
                  - type
                  - key
                  type: object
                maxItems: 20000
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              partial:
                description: Not all changes fitted. The rest follow in further Proposals.
                type: boolean
              lastResort:
                description: 'For Expire: it waited long enough for evidence or for a held Proposal. Only a read closes its
                  terms.'
                type: boolean
              notBefore:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: 'For Expire: it is a sleeper, whose runner starts ahead. This is the earliest notBefore of its
                  changes.'
              digest:
                description: SHA-256 over the stored spec, without digest, evidence, summary and count. An Approval names
                  it.
                maxLength: 253
                minLength: 1
                type: string
              evidence:
                description: The reads that the changes were derived from.
                items:
                  properties:
                    source:
                      description: The source.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    readAt:
                      description: When its read began.
                      format: date-time
                      maxLength: 40
                      pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    login:
                      maxLength: 1024
                      type: string
                      description: The account under which it read, if it said.
                  required:
                  - source
                  - readAt
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - source
                x-kubernetes-list-type: map
              summary:
                description: The changes in a few words.
                maxLength: 1024
                type: string
              count:
                description: How many changes there are.
                type: integer
                format: int64
            required:
            - action
            - systemRef
            - target
            - policyRef
            - mode
            - changes
            - digest
            type: object
            description: What would be done. It never changes.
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
              phase:
                enum:
                - Pending
                - Approved
                - Running
                - Verifying
                - Held
                - Verified
                - Unconverged
                - NotStarted
                - Denied
                - Superseded
                type: string
                description: The conditions in one word.
              message:
                maxLength: 1024
                type: string
                description: What it waits for, or how it ended.
              attempt:
                description: Raised when a Job or hold is given up before the start, so that neither can be used afterwards.
                type: integer
                format: int64
              approvedAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When it was first seen to have its authority.
              awaited:
                description: The entries of `approval.require` for which one more approver would help.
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
              opensAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: 'If its policy''s windows have held it back: until when.'
              execution:
                properties:
                  startedAt:
                    description: When the Proposal was committed. Its terms begin then.
                    format: date-time
                    maxLength: 40
                    pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  pod:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: The one pod that may run it. Other Proposals may share that pod.
                  podUID:
                    maxLength: 253
                    minLength: 1
                    type: string
                    description: That pod's UID.
                  approvers:
                    description: The identities whose approval it started on.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  runnerEndedAt:
                    format: date-time
                    maxLength: 40
                    pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                    description: When the runner was known to have ended.
                  exitedAt:
                    format: date-time
                    maxLength: 40
                    pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                    description: When it ended by its node's clock, to the second. The operator may have been down then.
                  exitCode:
                    type: integer
                    format: int64
                    description: The runner's exit code. In a pod that it shares, 0 or 1 by its own result.
                  errors:
                    description: The errors that the runner reported.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  answered:
                    description: The runner reported that the system answered every request that it sent.
                    type: boolean
                  operations:
                    description: Operations that the runner left running in the system.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  results:
                    additionalProperties:
                      type: string
                    description: 'What the runner said of the changes: for Made, Found, NotMade and InUse, their positions.
                      Others are unknown.'
                    type: object
                  uids:
                    additionalProperties:
                      type: string
                    description: 'By position: the system''s own identifiers of what the runner made, as far as its report
                      had room.'
                    type: object
                  sealedSecret:
                    maxLength: 3000
                    type: string
                    description: The secret of its sealed change, which only the requester can open.
                required:
                - startedAt
                type: object
                description: Set once, by the commit.
              endedAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When it reached its last phase.
            type: object
            description: What has become of it.
            default:
              observedGeneration: -1
    subresources:
      status: {}
    selectableFields:
    - jsonPath: .spec.systemRef.name
    - jsonPath: .spec.mode
    - jsonPath: .status.phase
    - jsonPath: .status.blockedBy.reason
