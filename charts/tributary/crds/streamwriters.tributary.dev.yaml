# Written by scripts/generate from crates/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamwriters.tributary.dev
spec:
  group: tributary.dev
  names:
    categories:
    - tributary
    kind: StreamWriter
    plural: streamwriters
    shortNames:
    - sw
    singular: streamwriter
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.tableRef.name
      name: Table
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.checkpoint.summary
      name: Checkpoint
      type: string
    - jsonPath: .status.lag.records
      name: Lag
      type: integer
    - jsonPath: .status.checkpoint.time
      name: Last Commit
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.readyReplicas
      name: Pods
      priority: 1
      type: integer
    - jsonPath: .status.lag.seconds
      name: Lag Seconds
      priority: 1
      type: integer
    - jsonPath: .status.checkpoint.batch
      name: Batch
      priority: 1
      type: integer
    - jsonPath: .status.records.applied
      name: Applied
      priority: 1
      type: integer
    - jsonPath: .status.records.outdated
      name: Outdated
      priority: 1
      type: integer
    - jsonPath: .status.records.filtered
      name: Filtered
      priority: 1
      type: integer
    - jsonPath: .status.deadLetters.count
      name: Dead Letters
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One stream into a HudiTable, with a checkpoint of its own.
        properties:
          spec:
            description: One stream into a HudiTable, with a checkpoint of its own. Deleting it keeps the checkpoint.
            properties:
              badRecords:
                description: What becomes of a record that cannot be written.
                properties:
                  keepOriginal:
                    description: Dead letters keep the fields that transform.drop names. By default those are taken out, and a record that they cannot be taken out of stalls the writer.
                    type: boolean
                  location:
                    description: The folder for DeadLetter, outside the table. It is reached with the table's storage settings.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  maxPercent:
                    description: The writer stalls rather than set aside more than this share of its last 1,000 records. Default 5.
                    format: int64
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  policy:
                    description: 'Stop (the default), or DeadLetter: the bad records are stored in location, and committed with the batch.'
                    enum:
                    - Stop
                    - DeadLetter
                    - null
                    type: string
                type: object
              columnGroup:
                description: 'Writes only this group of the table''s columnGroups, and its deletes null it. Unset: all ungrouped columns.'
                maxLength: 63
                minLength: 1
                type: string
              commit:
                description: A batch is committed at whichever limit comes first. An idle writer commits nothing.
                properties:
                  atomic:
                    description: 'With stopAt and one replica: publishes the whole run in one commit, or nothing of it.'
                    type: boolean
                  interval:
                    description: A duration such as 30s. Default 60s. The first batch after a start commits as soon as it has caught up.
                    maxLength: 32
                    type: string
                  maxBytes:
                    description: Bytes of source records in a batch. Default 128Mi. A batch is smaller if the pod's memory limit calls for it. A pod without a limit keeps within 512Mi, or within eight times a value that is set here if that is more.
                    x-kubernetes-int-or-string: true
                type: object
              format:
                description: How a record's value is encoded.
                properties:
                  decimals:
                    description: 'What a string holds that JSON without schemas gives for a decimal: Text, its digits, or Bytes, its unscaled value in base64. The default is Text. Under Debezium it is whichever the string can be, and one that can be both stalls.'
                    enum:
                    - Bytes
                    - Text
                    - null
                    type: string
                  envelope:
                    description: 'None (the default), or Debezium: applies deletes, keeps TOASTed values, and adds the `_event_*` columns.'
                    enum:
                    - None
                    - Debezium
                    - null
                    type: string
                  schemaRegistry:
                    description: Each record has Confluent's framing, and is decoded by the schema id that it carries.
                    properties:
                      password:
                        description: For basic authentication.
                        properties:
                          secretKeyRef:
                            description: A change of the Secret takes effect with no restart.
                            properties:
                              key:
                                description: One of its keys.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: A Secret in this namespace.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - secretKeyRef
                        type: object
                      tls:
                        description: For an https:// URL.
                        properties:
                          ca:
                            description: 'The certificates to trust, in PEM. Default: the system''s roots.'
                            properties:
                              secretKeyRef:
                                description: In place of value.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              value:
                                description: The text itself.
                                maxLength: 65536
                                minLength: 1
                                type: string
                            type: object
                          certificate:
                            description: The client's certificate, in PEM, for mutual TLS.
                            properties:
                              secretKeyRef:
                                description: In place of value.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              value:
                                description: The text itself.
                                maxLength: 65536
                                minLength: 1
                                type: string
                            type: object
                          key:
                            description: Its key, in PEM and not encrypted.
                            properties:
                              secretKeyRef:
                                description: A change of the Secret takes effect with no restart.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            required:
                            - secretKeyRef
                            type: object
                        type: object
                      url:
                        description: Of a Confluent-compatible API. An outage is retried, and makes no record a bad one.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      username:
                        description: For basic authentication.
                        properties:
                          secretKeyRef:
                            description: In place of value.
                            properties:
                              key:
                                description: One of its keys.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: A Secret in this namespace.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          value:
                            description: The text itself.
                            maxLength: 65536
                            minLength: 1
                            type: string
                        type: object
                    required:
                    - url
                    type: object
                  timestamps:
                    description: For the timestamps whose unit or zone the record does not state.
                    properties:
                      fields:
                        description: The same, for single columns.
                        items:
                          properties:
                            field:
                              description: A timestamp column. A nested one is named by its path, such as `trip.started`.
                              maxLength: 255
                              minLength: 1
                              type: string
                            timeZone:
                              description: In place of the zone of all columns.
                              maxLength: 63
                              minLength: 1
                              type: string
                            unit:
                              description: In place of the unit of all columns.
                              enum:
                              - Seconds
                              - Milliseconds
                              - Microseconds
                              - Nanoseconds
                              - null
                              type: string
                          required:
                          - field
                          type: object
                        maxItems: 64
                        type: array
                      timeZone:
                        description: The IANA name of the zone of text without an offset, and of Avro's and Debezium's local timestamps.
                        maxLength: 63
                        minLength: 1
                        type: string
                      unit:
                        description: What a plain number counts since 1970. By default it is in its column's unit, and is a bad record if it looks as if it were in another.
                        enum:
                        - Seconds
                        - Milliseconds
                        - Microseconds
                        - Nanoseconds
                        - null
                        type: string
                    type: object
                  type:
                    description: Fields fill the columns by name. Avro and Protobuf need a schemaRegistry; Parquet is for files.
                    enum:
                    - Json
                    - Avro
                    - Protobuf
                    - Parquet
                    type: string
                  unavailableValuePlaceholder:
                    description: The connector's `unavailable.value.placeholder`, if that is not Debezium's default.
                    maxLength: 255
                    minLength: 1
                    type: string
                required:
                - type
                type: object
              pod:
                description: The workers' pods. Unset fields, except resources, are the table's.
                properties:
                  affinity:
                    description: As in a Pod.
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Added to the pods.
                    type: object
                  imagePullSecrets:
                    description: As in a Pod.
                    items:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to the pods.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a Pod.
                    type: object
                  priorityClassName:
                    description: As in a Pod.
                    type: string
                  resources:
                    description: The container's requests and limits.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          description: "Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.\n\nThe serialization format is:\n\n``` <quantity>        ::= <signedNumber><suffix>\n\n\t(Note that <suffix> may be empty, from the \"\" case in <decimalSI>.)\n\n<digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= \"+\" | \"-\" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei\n\n\t(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)\n\n<decimalSI>       ::= m | \"\" | k | M | G | T | P | E\n\n\t(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)\n\n<decimalExponent> ::= \"e\" <signedNumber> | \"E\" <signedNumber> ```\n\nNo matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.\n\nWhen a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.\n\nBefore serializing, Quantity will be put in \"canonical form\". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:\n\n- No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.\n\nThe sign will be omitted unless the number is negative.\n\nExamples:\n\n- 1.5 will be serialized as \"1500m\" - 1.5Gi will be serialized as \"1536Mi\"\n\nNote that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.\n\nNon-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)\n\nThis format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation."
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  serviceAccountName:
                    description: 'Your own service account, if the chart''s allowedServiceAccounts lists it. It is bound to the table''s Lease. Default: one that the operator makes for the table.'
                    maxLength: 253
                    minLength: 1
                    type: string
                  tolerations:
                    description: As in a Pod.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: As in a Pod.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                type: object
              progressDeadline:
                description: Ready turns False when records have waited this long with no commit. Default 10m. If commit.interval is as long or longer, it counts from the end of that.
                maxLength: 32
                type: string
              replicas:
                default: 1
                description: Pods that share the source's partitions.
                format: int64
                maximum: 256.0
                minimum: 0.0
                type: integer
              reset:
                description: Moves an existing checkpoint, once, with no need to suspend.
                properties:
                  allowDuplicates:
                    description: Required to move backwards on an append table.
                    type: boolean
                  sequence:
                    description: The reset acts only when this is above the number stored in the table, so a re-sync or a revert never replays.
                    format: int64
                    minimum: 1.0
                    type: integer
                  to:
                    description: Where to move. Partitions that it has no offset for stay put.
                    properties:
                      connectFiles:
                        description: Where a Kafka Connect sink's files end. Their names must hold end offsets; the S3 sink's do not.
                        properties:
                          location:
                            description: The folder that holds them, at any depth. It is reached with the table's storage settings.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - location
                        type: object
                      consumerGroup:
                        description: A group whose committed offsets are taken. It must have no live members.
                        maxLength: 255
                        minLength: 1
                        type: string
                      offsets:
                        description: The next offset to read in each partition.
                        items:
                          properties:
                            offset:
                              description: The next offset to read.
                              format: int64
                              minimum: 0.0
                              type: integer
                            partition:
                              description: The partition's number.
                              format: int32
                              maximum: 2147483647.0
                              minimum: 0.0
                              type: integer
                            topic:
                              description: One of the source's topics.
                              maxLength: 249
                              minLength: 1
                              type: string
                          required:
                          - offset
                          - partition
                          - topic
                          type: object
                        maxItems: 4096
                        type: array
                      timestamp:
                        description: 'An RFC 3339 time that has passed: the first record of each partition at or after it.'
                        format: date-time
                        maxLength: 40
                        type: string
                      type:
                        description: HudiStreamer is the table's last Streamer checkpoint. The last four take the field of their own name.
                        enum:
                        - Earliest
                        - Latest
                        - HudiStreamer
                        - Offsets
                        - Timestamp
                        - ConsumerGroup
                        - ConnectFiles
                        type: string
                    required:
                    - type
                    type: object
                required:
                - sequence
                - to
                type: object
              source:
                description: 'Where records come from: exactly one kind, which is immutable.'
                properties:
                  files:
                    description: The files of a folder. Each is read once, and known by its path.
                    properties:
                      location:
                        description: The folder. It is reached with the table's storage settings.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      pattern:
                        description: A glob over paths within it, where `**` crosses folders. Default all. Hidden and temporary files never match.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - location
                    type: object
                  kafka:
                    description: Kafka topics. Only committed transactions are read.
                    properties:
                      bootstrapServers:
                        description: '`host:port`, separated by commas. It may change, but another cluster id or topic id stalls until a reset.'
                        maxLength: 4096
                        minLength: 1
                        type: string
                      config:
                        additionalProperties:
                          type: string
                        description: librdkafka tuning properties, from an allow-list. Values are strings.
                        maxProperties: 32
                        type: object
                      groupId:
                        description: The consumer group that committed offsets are mirrored to, for lag tools and KEDA. They are never read back. Default `tributary.<namespace>.<table>.<writerId>`.
                        maxLength: 255
                        minLength: 1
                        type: string
                      onDataLoss:
                        description: 'When offsets have expired or a log was truncated: Stop (the default), or Skip, which records that in a commit.'
                        enum:
                        - Stop
                        - Skip
                        - null
                        type: string
                      sasl:
                        description: Logs in.
                        properties:
                          mechanism:
                            description: AwsMskIam uses the pod's identity, and always TLS.
                            enum:
                            - Plain
                            - ScramSha256
                            - ScramSha512
                            - AwsMskIam
                            type: string
                          password:
                            description: For all but AwsMskIam.
                            properties:
                              secretKeyRef:
                                description: A change of the Secret takes effect with no restart.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            required:
                            - secretKeyRef
                            type: object
                          region:
                            description: For AwsMskIam.
                            maxLength: 63
                            minLength: 1
                            type: string
                          username:
                            description: For all but AwsMskIam.
                            properties:
                              secretKeyRef:
                                description: In place of value.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              value:
                                description: The text itself.
                                maxLength: 65536
                                minLength: 1
                                type: string
                            type: object
                        required:
                        - mechanism
                        type: object
                      tls:
                        description: Connects over TLS. `{}` trusts the system's roots.
                        properties:
                          ca:
                            description: 'The certificates to trust, in PEM. Default: the system''s roots.'
                            properties:
                              secretKeyRef:
                                description: In place of value.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              value:
                                description: The text itself.
                                maxLength: 65536
                                minLength: 1
                                type: string
                            type: object
                          certificate:
                            description: The client's certificate, in PEM, for mutual TLS.
                            properties:
                              secretKeyRef:
                                description: In place of value.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              value:
                                description: The text itself.
                                maxLength: 65536
                                minLength: 1
                                type: string
                            type: object
                          key:
                            description: Its key, in PEM and not encrypted.
                            properties:
                              secretKeyRef:
                                description: A change of the Secret takes effect with no restart.
                                properties:
                                  key:
                                    description: One of its keys.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  name:
                                    description: A Secret in this namespace.
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            required:
                            - secretKeyRef
                            type: object
                        type: object
                      topicPattern:
                        description: In place of topics, a regular expression that whole names match. Topics that appear are read from their beginning.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      topics:
                        description: An added topic or partition is read from its beginning.
                        items:
                          maxLength: 249
                          minLength: 1
                          type: string
                        maxItems: 256
                        minItems: 1
                        type: array
                    required:
                    - bootstrapServers
                    type: object
                type: object
              startFrom:
                description: Used only while there is no checkpoint, and committed at once. Unset means Earliest, but stalls if the table has anyone's checkpoint for the topic.
                properties:
                  connectFiles:
                    description: Where a Kafka Connect sink's files end. Their names must hold end offsets; the S3 sink's do not.
                    properties:
                      location:
                        description: The folder that holds them, at any depth. It is reached with the table's storage settings.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - location
                    type: object
                  consumerGroup:
                    description: A group whose committed offsets are taken. It must have no live members.
                    maxLength: 255
                    minLength: 1
                    type: string
                  offsets:
                    description: The next offset to read in each partition.
                    items:
                      properties:
                        offset:
                          description: The next offset to read.
                          format: int64
                          minimum: 0.0
                          type: integer
                        partition:
                          description: The partition's number.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        topic:
                          description: One of the source's topics.
                          maxLength: 249
                          minLength: 1
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    maxItems: 4096
                    type: array
                  timestamp:
                    description: 'An RFC 3339 time that has passed: the first record of each partition at or after it.'
                    format: date-time
                    maxLength: 40
                    type: string
                  type:
                    description: HudiStreamer is the table's last Streamer checkpoint. The last four take the field of their own name.
                    enum:
                    - Earliest
                    - Latest
                    - HudiStreamer
                    - Offsets
                    - Timestamp
                    - ConsumerGroup
                    - ConnectFiles
                    type: string
                required:
                - type
                type: object
              stopAt:
                description: Where to stop, resolved once and stored in the table. Then the pods go and Complete is True. With Offsets, unlisted partitions are not read.
                properties:
                  connectFiles:
                    description: Where a Kafka Connect sink's files end. Their names must hold end offsets; the S3 sink's do not.
                    properties:
                      location:
                        description: The folder that holds them, at any depth. It is reached with the table's storage settings.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - location
                    type: object
                  consumerGroup:
                    description: A group whose committed offsets are taken. It must have no live members.
                    maxLength: 255
                    minLength: 1
                    type: string
                  offsets:
                    description: The next offset to read in each partition.
                    items:
                      properties:
                        offset:
                          description: The next offset to read.
                          format: int64
                          minimum: 0.0
                          type: integer
                        partition:
                          description: The partition's number.
                          format: int32
                          maximum: 2147483647.0
                          minimum: 0.0
                          type: integer
                        topic:
                          description: One of the source's topics.
                          maxLength: 249
                          minLength: 1
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    maxItems: 4096
                    type: array
                  timestamp:
                    description: 'An RFC 3339 time that has passed: the first record of each partition at or after it.'
                    format: date-time
                    maxLength: 40
                    type: string
                  type:
                    description: HudiStreamer is the table's last Streamer checkpoint. The last four take the field of their own name.
                    enum:
                    - Earliest
                    - Latest
                    - HudiStreamer
                    - Offsets
                    - Timestamp
                    - ConsumerGroup
                    - ConnectFiles
                    type: string
                required:
                - type
                type: object
              streamerCheckpoint:
                description: 'Write makes every commit of the table also carry this writer''s offsets as Hudi Streamer reads them: the way back. It needs one topic, and is for one writer of a table. Default Omit.'
                enum:
                - Omit
                - Write
                - null
                type: string
              suspend:
                description: Commits what the pods hold, then stops them. Also works while stalled.
                type: boolean
              tableRef:
                description: The HudiTable to write. While it is missing the writer waits. Immutable.
                properties:
                  name:
                    description: Its name, in this namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              tombstones:
                description: 'Null values: Skip (the default), or Delete the row of their Kafka key. Where the ordering fields are set from the message, a newer row is spared. MergeOnRead allows Delete only if they are set from `kafka.*`.'
                enum:
                - Skip
                - Delete
                - null
                type: string
              transform:
                description: Applied to each record, in the order filter, deleteWhen, set, drop.
                properties:
                  deleteWhen:
                    description: A record that matches all deletes its key. `_hoodie_is_deleted` always works.
                    items:
                      properties:
                        operator:
                          description: A null value does not exist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        path:
                          description: '`value.FIELD`, `key`, `key.FIELD`, `headers.NAME`, `debezium.FIELD`, or `kafka.` with topic, partition, offset or timestamp. A field that the records'' schemas need not have ends in `?`.'
                          maxLength: 255
                          minLength: 1
                          type: string
                        values:
                          description: For In and NotIn. A number or a boolean is compared as its text, so quote it.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - operator
                      - path
                      type: object
                    maxItems: 32
                    type: array
                  drop:
                    description: 'Fields that are stored nowhere: not in the table, its schema or a dead letter. A nested one is named by its path, such as `user.email`. A name that the records'' schemas need not have ends in `?`.'
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                  filter:
                    description: Keeps the records that match all.
                    items:
                      properties:
                        operator:
                          description: A null value does not exist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        path:
                          description: '`value.FIELD`, `key`, `key.FIELD`, `headers.NAME`, `debezium.FIELD`, or `kafka.` with topic, partition, offset or timestamp. A field that the records'' schemas need not have ends in `?`.'
                          maxLength: 255
                          minLength: 1
                          type: string
                        values:
                          description: For In and NotIn. A number or a boolean is compared as its text, so quote it.
                          items:
                            maxLength: 1024
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - operator
                      - path
                      type: object
                    maxItems: 32
                    type: array
                  set:
                    description: Fills columns from elsewhere than the field of their name, and adds those that the table lacks.
                    items:
                      properties:
                        field:
                          description: A top-level column.
                          maxLength: 255
                          minLength: 1
                          type: string
                        path:
                          description: In place of value, a path as in filter.
                          maxLength: 255
                          minLength: 1
                          type: string
                        value:
                          description: A constant, as text. It is converted to the column's type.
                          maxLength: 1024
                          type: string
                      required:
                      - field
                      type: object
                    maxItems: 64
                    type: array
                type: object
              writerId:
                description: 'Names the checkpoint in the table. Default: the resource''s name. A second user of it stalls. Immutable.'
                maxLength: 63
                minLength: 1
                type: string
            required:
            - format
            - source
            - tableRef
            type: object
            x-kubernetes-validations:
            - message: tableRef.name must be a resource's name, of at most 63 characters
              rule: self.tableRef.name.matches('^[a-z0-9.-]{1,63}$')
            - message: writerId takes only letters, digits, '.', '_' and '-'
              rule: '!has(self.writerId) || self.writerId.matches(''^[a-zA-Z0-9._-]+$'')'
            - message: 'source.kafka.bootstrapServers takes no user or password: give those in sasl'
              rule: '!has(self.source.kafka) || !self.source.kafka.bootstrapServers.contains(''@'')'
            - message: source.kafka.topics take only letters, digits, '.', '_' and '-'
              rule: '!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(topic, topic.matches(''^[a-zA-Z0-9._-]+$''))'
            - message: source.kafka.topics names a topic twice
              rule: '!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(a, self.source.kafka.topics.exists_one(b, a == b))'
            - message: source.kafka takes exactly one of topics and topicPattern
              rule: '!has(self.source.kafka) || has(self.source.kafka.topics) != has(self.source.kafka.topicPattern)'
            - message: source.kafka.config takes only broker.address.family, check.crcs, client.dns.lookup, client.id, client.rack, connections.max.idle.ms, fetch.error.backoff.ms, fetch.max.bytes, fetch.min.bytes, fetch.wait.max.ms, max.partition.fetch.bytes, metadata.max.age.ms, queued.max.messages.kbytes, queued.min.messages, receive.message.max.bytes, reconnect.backoff.max.ms, reconnect.backoff.ms, socket.connection.setup.timeout.ms, socket.keepalive.enable, socket.receive.buffer.bytes, socket.timeout.ms, topic.metadata.refresh.interval.ms
              rule: '!self.source.?kafka.?config.hasValue() || self.source.kafka.config.all(name, name in [''broker.address.family'', ''check.crcs'', ''client.dns.lookup'', ''client.id'', ''client.rack'', ''connections.max.idle.ms'', ''fetch.error.backoff.ms'', ''fetch.max.bytes'', ''fetch.min.bytes'', ''fetch.wait.max.ms'', ''max.partition.fetch.bytes'', ''metadata.max.age.ms'', ''queued.max.messages.kbytes'', ''queued.min.messages'', ''receive.message.max.bytes'', ''reconnect.backoff.max.ms'', ''reconnect.backoff.ms'', ''socket.connection.setup.timeout.ms'', ''socket.keepalive.enable'', ''socket.receive.buffer.bytes'', ''socket.timeout.ms'', ''topic.metadata.refresh.interval.ms''])'
            - message: source takes exactly one of kafka and files
              rule: has(self.source.kafka) != has(self.source.files)
            - message: format.type Parquet needs a files source
              rule: self.format.type != 'Parquet' || has(self.source.files)
            - message: a files source takes at most one replica, and only the positions Earliest and Latest, or Offsets in a reset
              rule: '!has(self.source.files) || self.?replicas.orValue(1) <= 1 && [self.?startFrom.?type.orValue(''Latest''), self.?stopAt.?type.orValue(''Latest'')].all(kind, kind in [''Earliest'', ''Latest'']) && self.?reset.?to.?type.orValue(''Latest'') in [''Earliest'', ''Latest'', ''Offsets'']'
            - message: streamerCheckpoint Write needs a Kafka source with one topic
              rule: self.?streamerCheckpoint.orValue('') != 'Write' || size(self.source.?kafka.?topics.orValue([])) == 1
            - message: startFrom takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then
              rule: '!has(self.startFrom) || (self.startFrom.type == ''Offsets'') == (has(self.startFrom.offsets) && size(self.startFrom.offsets) > 0) && (self.startFrom.type == ''Timestamp'') == has(self.startFrom.timestamp) && (self.startFrom.type == ''ConsumerGroup'') == has(self.startFrom.consumerGroup) && (self.startFrom.type == ''ConnectFiles'') == has(self.startFrom.connectFiles)'
            - message: reset.to takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then
              rule: '!has(self.reset) || (self.reset.to.type == ''Offsets'') == (has(self.reset.to.offsets) && size(self.reset.to.offsets) > 0) && (self.reset.to.type == ''Timestamp'') == has(self.reset.to.timestamp) && (self.reset.to.type == ''ConsumerGroup'') == has(self.reset.to.consumerGroup) && (self.reset.to.type == ''ConnectFiles'') == has(self.reset.to.connectFiles)'
            - message: stopAt takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then
              rule: '!has(self.stopAt) || (self.stopAt.type == ''Offsets'') == (has(self.stopAt.offsets) && size(self.stopAt.offsets) > 0) && (self.stopAt.type == ''Timestamp'') == has(self.stopAt.timestamp) && (self.stopAt.type == ''ConsumerGroup'') == has(self.stopAt.consumerGroup) && (self.stopAt.type == ''ConnectFiles'') == has(self.stopAt.connectFiles)'
            - message: commit.atomic needs a stopAt, and at most one replica
              rule: '!self.?commit.?atomic.orValue(false) || has(self.stopAt) && self.?replicas.orValue(1) <= 1'
            - message: commit.interval must be a duration such as 30s or 1m30s, from 1ms to 24h
              rule: '!self.?commit.?interval.hasValue() || (self.commit.interval.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.commit.interval.contains(''d'') ? int(self.commit.interval.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.commit.interval.endsWith(''d'') ? duration(''0s'') : duration(self.commit.interval.substring(self.commit.interval.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''24h'')))'
            - message: progressDeadline must be a duration such as 10m, from 1ms to 24h
              rule: '!has(self.progressDeadline) || (self.progressDeadline.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.progressDeadline.contains(''d'') ? int(self.progressDeadline.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.progressDeadline.endsWith(''d'') ? duration(''0s'') : duration(self.progressDeadline.substring(self.progressDeadline.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''24h'')))'
            - message: commit.maxBytes must be a size such as 128Mi, from 1 byte to 16Gi
              rule: '!self.?commit.?maxBytes.hasValue() || (type(self.commit.maxBytes) == int ? self.commit.maxBytes >= 1 && self.commit.maxBytes <= 17179869184 : self.commit.maxBytes.matches(''^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|k|M|G)?$'') && !quantity(self.commit.maxBytes).isLessThan(quantity(''1'')) && !quantity(self.commit.maxBytes).isGreaterThan(quantity(''16Gi'')))'
            - message: format.type Avro and Protobuf need a schemaRegistry
              rule: '!(self.format.type in [''Avro'', ''Protobuf'']) || has(self.format.schemaRegistry)'
            - message: a files source takes no schemaRegistry, and no tombstones
              rule: '!has(self.source.files) || !has(self.format.schemaRegistry) && !has(self.tombstones)'
            - message: format.decimals needs format.type Json
              rule: '!has(self.format.decimals) || self.format.type == ''Json'' || self.format.?envelope.orValue('''') == ''Debezium'''
            - message: format.unavailableValuePlaceholder needs format.envelope Debezium
              rule: '!has(self.format.unavailableValuePlaceholder) || self.format.?envelope.orValue('''') == ''Debezium'''
            - message: format.schemaRegistry.url must start with http:// or, with tls, https://, and hold no password
              rule: '!has(self.format.schemaRegistry) || self.format.schemaRegistry.url.matches(''^https?://[^@]+$'') && (!has(self.format.schemaRegistry.tls) || self.format.schemaRegistry.url.startsWith(''https''))'
            - message: format.schemaRegistry takes username and password together
              rule: self.format.?schemaRegistry.?username.hasValue() == self.format.?schemaRegistry.?password.hasValue()
            - message: tls takes certificate and key together
              rule: self.source.?kafka.?tls.?certificate.hasValue() == self.source.?kafka.?tls.?key.hasValue() && self.format.?schemaRegistry.?tls.?certificate.hasValue() == self.format.?schemaRegistry.?tls.?key.hasValue()
            - message: sasl takes a region for AwsMskIam, and else a username and a password
              rule: '!self.source.?kafka.?sasl.hasValue() || (self.source.kafka.sasl.mechanism == ''AwsMskIam'' ? has(self.source.kafka.sasl.region) && self.source.kafka.sasl.region.matches(''^[a-z0-9-]*$'') && !has(self.source.kafka.sasl.username) && !has(self.source.kafka.sasl.password) : !has(self.source.kafka.sasl.region) && has(self.source.kafka.sasl.username) && has(self.source.kafka.sasl.password))'
            - message: a credential takes exactly one of value and secretKeyRef
              rule: (!self.source.?kafka.?tls.?ca.hasValue() || has(self.source.kafka.tls.ca.value) != has(self.source.kafka.tls.ca.secretKeyRef)) && (!self.source.?kafka.?tls.?certificate.hasValue() || has(self.source.kafka.tls.certificate.value) != has(self.source.kafka.tls.certificate.secretKeyRef)) && (!self.source.?kafka.?sasl.?username.hasValue() || has(self.source.kafka.sasl.username.value) != has(self.source.kafka.sasl.username.secretKeyRef)) && (!self.format.?schemaRegistry.?username.hasValue() || has(self.format.schemaRegistry.username.value) != has(self.format.schemaRegistry.username.secretKeyRef)) && (!self.format.?schemaRegistry.?tls.?ca.hasValue() || has(self.format.schemaRegistry.tls.ca.value) != has(self.format.schemaRegistry.tls.ca.secretKeyRef)) && (!self.format.?schemaRegistry.?tls.?certificate.hasValue() || has(self.format.schemaRegistry.tls.certificate.value) != has(self.format.schemaRegistry.tls.certificate.secretKeyRef))
            - message: a path is value.FIELD, key, key.FIELD, headers.NAME, debezium.FIELD, or kafka. with topic, partition, offset or timestamp
              rule: (!self.?transform.?filter.hasValue() || self.transform.filter.all(it, it.path.matches('^(key|(key|value|debezium)([.][^.]+)+|headers[.].+|kafka[.](topic|partition|offset|timestamp))$'))) && (!self.?transform.?deleteWhen.hasValue() || self.transform.deleteWhen.all(it, it.path.matches('^(key|(key|value|debezium)([.][^.]+)+|headers[.].+|kafka[.](topic|partition|offset|timestamp))$'))) && (!self.?transform.?set.hasValue() || self.transform.set.all(it, !has(it.path) || it.path.matches('^(key|(key|value|debezium)([.][^.]+)+|headers[.].+|kafka[.](topic|partition|offset|timestamp))$')))
            - message: a path into debezium needs format.envelope Debezium
              rule: self.format.?envelope.orValue('') == 'Debezium' || (!self.?transform.?filter.hasValue() || self.transform.filter.all(it, !it.path.startsWith('debezium'))) && (!self.?transform.?deleteWhen.hasValue() || self.transform.deleteWhen.all(it, !it.path.startsWith('debezium'))) && (!self.?transform.?set.hasValue() || self.transform.set.all(it, !has(it.path) || !it.path.startsWith('debezium')))
            - message: a condition takes values with In and NotIn, and only then
              rule: (!self.?transform.?filter.hasValue() || self.transform.filter.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && size(it.values) > 0))) && (!self.?transform.?deleteWhen.hasValue() || self.transform.deleteWhen.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && size(it.values) > 0)))
            - message: transform.set takes each field once, with exactly one of value and path
              rule: (!self.?transform.?set.hasValue() || self.transform.set.all(it, has(it.value) != has(it.path) && self.transform.set.exists_one(other, other.field == it.field)))
            - message: badRecords.policy DeadLetter needs a location
              rule: self.?badRecords.?policy.orValue('') != 'DeadLetter' || has(self.badRecords.location)
            - message: tableRef is immutable
              rule: self.tableRef.name == oldSelf.tableRef.name
            - message: writerId is immutable
              rule: 'has(self.writerId) ? has(oldSelf.writerId) && self.writerId == oldSelf.writerId : !has(oldSelf.writerId)'
            - message: the kind of source is immutable
              rule: has(self.source.kafka) == has(oldSelf.source.kafka)
            - message: a reset can only change with a higher reset.sequence
              rule: '!has(self.reset) || !has(oldSelf.reset) || self.reset.sequence != oldSelf.reset.sequence || self.reset == oldSelf.reset'
          status:
            description: Conditions are written at once. Numbers follow at the commit interval, or every 30 s if that is sooner.
            properties:
              blockedBy:
                description: Whose claim a worker waits for.
                properties:
                  pod:
                    description: Its pod.
                    type: string
                  since:
                    description: When the wait began.
                    format: date-time
                    type: string
                  writerId:
                    description: The writer that holds the claim.
                    type: string
                required:
                - since
                type: object
              checkpoint:
                description: What is published in storage, as the keeper reads it.
                properties:
                  batch:
                    description: How many batches this writer has committed.
                    format: int64
                    minimum: 0.0
                    type: integer
                  clusterId:
                    description: The Kafka cluster that the offsets belong to.
                    type: string
                  files:
                    description: Of a files source.
                    properties:
                      count:
                        description: The files that have been read to their end.
                        format: int64
                        minimum: 0.0
                        type: integer
                      lastPath:
                        description: The file read last, within the source's location.
                        type: string
                    required:
                    - count
                    type: object
                  instant:
                    description: The instant of its latest commit.
                    type: string
                  summary:
                    description: The offsets, shortened beyond about 50 characters.
                    type: string
                  time:
                    description: When that commit completed.
                    format: date-time
                    type: string
                  topics:
                    description: Beyond 256 partitions only the most lagging are listed; `tributary checkpoints` has all.
                    items:
                      properties:
                        id:
                          description: Kafka's id, which changes when a topic is recreated.
                          type: string
                        name:
                          description: The topic's name.
                          type: string
                        partitions:
                          description: Its partitions.
                          items:
                            properties:
                              lag:
                                description: Offsets from there to the partition's end.
                                format: int64
                                type: integer
                              offset:
                                description: The next offset to read.
                                format: int64
                                type: integer
                              partition:
                                description: The partition's number.
                                format: int32
                                type: integer
                            required:
                            - offset
                            - partition
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                required:
                - batch
                - instant
                - summary
                - time
                type: object
              conditions:
                description: Ready, Stalled (somebody must act), Suspended and, with stopAt, Complete.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadLetters:
                description: The records that were set aside.
                properties:
                  count:
                    description: Since the checkpoint began.
                    format: int64
                    minimum: 0.0
                    type: integer
                  lastTime:
                    description: When the latest was committed.
                    format: date-time
                    type: string
                required:
                - count
                - lastTime
                type: object
              groupId:
                description: The Kafka consumer group.
                type: string
              lag:
                description: How far the checkpoint is behind the source. Absent when unknown.
                properties:
                  records:
                    description: Offsets not committed yet, over all partitions.
                    format: int64
                    type: integer
                  seconds:
                    description: The age of the oldest record not committed yet.
                    format: int64
                    type: integer
                required:
                - records
                type: object
              lastReset:
                description: The latest reset that took effect.
                properties:
                  sequence:
                    description: Its spec.reset.sequence.
                    format: int64
                    minimum: 0.0
                    type: integer
                  time:
                    description: When it was committed.
                    format: date-time
                    type: string
                required:
                - sequence
                - time
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              observedTime:
                description: When the table's keeper last answered, refreshed every 10 minutes at least.
                format: date-time
                type: string
              readyReplicas:
                description: Worker pods that run the current spec and answer.
                format: int64
                minimum: 0.0
                type: integer
              records:
                description: What became of the records that were read, since the checkpoint began to count them.
                properties:
                  applied:
                    description: Written as a row or a delete. On MergeOnRead, readers may still find a newer row of the key.
                    format: int64
                    minimum: 0.0
                    type: integer
                  deadLettered:
                    description: Set aside as bad.
                    format: int64
                    minimum: 0.0
                    type: integer
                  filtered:
                    description: Discarded by transform.filter, or passed over since they change no row.
                    format: int64
                    minimum: 0.0
                    type: integer
                  outdated:
                    description: Lost to a newer record of the key, or to a delete.
                    format: int64
                    minimum: 0.0
                    type: integer
                  sinceApplied:
                    description: The records of the commits since the last one that applied any.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - applied
                - deadLettered
                - filtered
                - outdated
                - sinceApplied
                type: object
              replicas:
                description: Worker pods that exist.
                format: int64
                minimum: 0.0
                type: integer
              selector:
                description: The workers' label selector, for autoscalers.
                type: string
              unknownFields:
                additionalProperties:
                  format: uint64
                  minimum: 0.0
                  type: integer
                description: By path, how often a record's field has reached no column. `*` stands for all beyond the first 32.
                type: object
              writerId:
                description: The checkpoint's name.
                type: string
            type: object
        required:
        - spec
        title: StreamWriter
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters long, since it labels the pods
          rule: size(self.metadata.name) <= 63
    selectableFields:
    - jsonPath: .spec.tableRef.name
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
