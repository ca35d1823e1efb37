# Written by hack/generate from the models in operator/affidavit/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: observations.affidavit.dev
spec:
  group: affidavit.dev
  scope: Namespaced
  names:
    kind: Observation
    listKind: ObservationList
    plural: observations
    singular: observation
    categories:
    - affidavit
    shortNames:
    - obs
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: System
      type: string
      jsonPath: .spec.systemRef.name
    - name: Source
      type: string
      jsonPath: .spec.source
    - name: Read
      type: date
      jsonPath: .spec.readAt
    - name: Failed
      type: string
      jsonPath: .spec.coverage[?(@.state=="Failed")].message
    - name: Partial
      type: string
      jsonPath: .spec.coverage[?(@.state=="Partial")].message
    - name: Target
      type: string
      jsonPath: .spec.target
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: What one source read, when, and how much of the system it covered.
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
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              source:
                description: The source that read.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              target:
                maxLength: 1024
                type: string
                description: A fingerprint of the system that was read. A read that reached nothing has none, and shows nothing.
              login:
                maxLength: 1024
                type: string
                description: The account under which the source read. A runner can then refuse a change that would lock it
                  out.
              version:
                minimum: 0
                type: integer
                format: int64
                description: The system's major version, where a driver's types depend on it. A read that reached nothing
                  repeats the last.
              readAt:
                format: date-time
                maxLength: 40
                pattern: ^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                description: When the read began. An Observation without it is a page, and counts only where a head names
                  it.
              observedReadRequest:
                minimum: 0
                type: integer
                format: int64
                description: The system's status.readRequest, as seen before the read began.
              meanings:
                description: What the source measures, for each field whose type declares a meaning.
                items:
                  properties:
                    type:
                      description: The resource type.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    field:
                      description: The field.
                      maxLength: 63
                      minLength: 1
                      type: string
                    meaning:
                      description: What this source measures in it.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - type
                  - field
                  - meaning
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
              coverage:
                description: How much of the system the read covered.
                items:
                  properties:
                    type:
                      description: The resource type.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    scope:
                      additionalProperties:
                        maxLength: 1024
                        type: string
                      description: Values of some id keys. Empty means all of the type. Where scopes overlap, the narrowest
                        decides.
                      maxProperties: 16
                      type: object
                    state:
                      description: Only Complete shows that something is absent. Excluded is a scope that the source leaves
                        out on purpose.
                      enum:
                      - Complete
                      - Partial
                      - Failed
                      - Excluded
                      type: string
                    message:
                      maxLength: 1024
                      type: string
                      description: Why it is not Complete.
                    onlyOddIds:
                      type: boolean
                      description: Listed to its end, but for ids that cannot be stored. It still shows that an id in ASCII
                        is absent.
                  required:
                  - type
                  - state
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
              items:
                description: What was there.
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
                      description: The values of all its id keys.
                      maxProperties: 16
                      type: object
                    uid:
                      maxLength: 1024
                      type: string
                      description: The system's own identifier, which survives a rename.
                    fields:
                      description: The values that were read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    gaps:
                      additionalProperties:
                        enum:
                        - Unknown
                        - Unreadable
                        - Unsupported
                        type: string
                      description: The fields that have no value, each with the reason.
                      maxProperties: 64
                      type: object
                  required:
                  - type
                  - id
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              pages:
                description: The Observations that hold the further items. This one counts once all of them exist.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 4096
                type: array
                x-kubernetes-list-type: set
              facts:
                description: What was there but is no managed resource, such as the tables that grants refer to. Their types
                  are their own.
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
                      description: The values of all its id keys.
                      maxProperties: 16
                      type: object
                    uid:
                      maxLength: 1024
                      type: string
                      description: The system's own identifier, which survives a rename.
                    fields:
                      description: The values that were read.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    gaps:
                      additionalProperties:
                        enum:
                        - Unknown
                        - Unreadable
                        - Unsupported
                        type: string
                      description: The fields that have no value, each with the reason.
                      maxProperties: 64
                      type: object
                  required:
                  - type
                  - id
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              factCoverage:
                description: Which facts the read covered. Only Complete shows that an object does not exist.
                items:
                  properties:
                    type:
                      description: The resource type.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    scope:
                      additionalProperties:
                        maxLength: 1024
                        type: string
                      description: Values of some id keys. Empty means all of the type. Where scopes overlap, the narrowest
                        decides.
                      maxProperties: 16
                      type: object
                    state:
                      description: Only Complete shows that something is absent. Excluded is a scope that the source leaves
                        out on purpose.
                      enum:
                      - Complete
                      - Partial
                      - Failed
                      - Excluded
                      type: string
                    message:
                      maxLength: 1024
                      type: string
                      description: Why it is not Complete.
                    onlyOddIds:
                      type: boolean
                      description: Listed to its end, but for ids that cannot be stored. It still shows that an id in ASCII
                        is absent.
                  required:
                  - type
                  - state
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
              factPages:
                description: The Observations that hold the further facts. This one counts once all of them exist.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 4096
                type: array
                x-kubernetes-list-type: set
              executions:
                description: Whether work remains, for each held execution.
                items:
                  properties:
                    proposal:
                      description: The proposal of an entry in the system's status.holds.
                      maxLength: 253
                      minLength: 1
                      type: string
                    state:
                      description: Whether any of its work remains in the system, as asked before the state was read.
                      enum:
                      - Terminal
                      - Active
                      - Unknown
                      type: string
                  required:
                  - proposal
                  - state
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
            required:
            - systemRef
            - source
            type: object
            x-kubernetes-validations:
            - message: readAt is required, except in a page, which holds only items
              rule: has(self.readAt) || !(has(self.coverage) || has(self.pages) || has(self.executions))
            - message: readAt is required, except in a page, which holds only facts
              rule: has(self.readAt) || !(has(self.factCoverage) || has(self.factPages))
            description: The evidence. Only its source writes it.
    selectableFields:
    - jsonPath: .spec.systemRef.name
