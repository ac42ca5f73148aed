# Written by scripts/generate from crates/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: huditables.tributary.dev
spec:
  group: tributary.dev
  names:
    categories:
    - tributary
    kind: HudiTable
    plural: huditables
    shortNames:
    - ht
    singular: huditable
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.type
      name: Type
      type: string
    - jsonPath: .status.tableVersion
      name: Version
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastCommit.time
      name: Last Commit
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.ledgerVersion
      name: Ledger
      priority: 1
      type: integer
    - jsonPath: .spec.location
      name: Location
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An Apache Hudi table that any number of StreamWriters fill.
        properties:
          spec:
            description: An Apache Hudi table that any number of StreamWriters fill. Deleting it never deletes data.
            properties:
              adopt:
                description: Set, the table must exist, and is taken over if Hudi created it. Unset, another tool's table is refused.
                properties:
                  metadataTable:
                    description: Hudi's metadata table would hide our commits from readers. Refuse (the default) stalls; Disable removes it.
                    enum:
                    - Refuse
                    - Disable
                    - null
                    type: string
                  timelineTimeZone:
                    description: The IANA zone of the JVMs that wrote the table. Required unless the table says that its timeline is in UTC. Fixed.
                    maxLength: 64
                    minLength: 1
                    type: string
                type: object
              catalogs:
                description: Where the keeper registers the table, its columns and its partitions. A failing catalog never blocks commits.
                items:
                  properties:
                    database:
                      description: It is created if it is missing.
                      maxLength: 128
                      minLength: 1
                      type: string
                    glue:
                      description: AWS Glue, reached with storage.credentials.
                      properties:
                        catalogId:
                          description: 'The AWS account that owns the catalog, in quotes. Default: the caller''s.'
                          maxLength: 255
                          minLength: 1
                          type: string
                        endpoint:
                          description: A URL in place of the region's own, such as a VPC endpoint's.
                          maxLength: 1024
                          type: string
                        region:
                          description: The catalog's AWS region.
                          maxLength: 64
                          minLength: 1
                          type: string
                      required:
                      - region
                      type: object
                    hive:
                      description: A Hive metastore. Exactly one of hive and glue.
                      properties:
                        uri:
                          description: '`thrift://HOST:PORT`, without TLS or Kerberos.'
                          maxLength: 300
                          type: string
                        useS3a:
                          description: Registers an `s3://` location as `s3a://`, for a metastore that knows only that scheme.
                          type: boolean
                      required:
                      - uri
                      type: object
                    name:
                      description: Names this entry in status and metrics.
                      maxLength: 63
                      minLength: 1
                      type: string
                    properties:
                      additionalProperties:
                        type: string
                      description: Set on the catalog's table. Properties that others have set are kept.
                      maxProperties: 64
                      type: object
                    table:
                      description: 'Default: the resource''s name, with `_` for `-` and `.`. MergeOnRead adds tables that end in `_ro` and `_rt`.'
                      maxLength: 125
                      minLength: 1
                      type: string
                  required:
                  - database
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              columnGroups:
                description: Sets of columns that different streams fill in one row. CopyOnWrite only. Groups can only be appended.
                items:
                  properties:
                    fields:
                      description: The group's columns.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    name:
                      description: Only writers that name this group change its fields.
                      maxLength: 63
                      minLength: 1
                      type: string
                    orderingFields:
                      description: The group's own clock, among its fields, so that a slow stream does not lose to a fast one.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 4
                      type: array
                  required:
                  - fields
                  - name
                  type: object
                maxItems: 16
                type: array
              deletes:
                description: How long a delete goes on hiding the older records of its key.
                properties:
                  retention:
                    description: Such as 90d. An older record that arrives later than this brings its key back. Unset, deletes are remembered for good.
                    maxLength: 32
                    type: string
                type: object
              externalWriters:
                description: 'Refuse (the default): writers stall while another engine''s write is unfinished. StorageLock: they go on, and take Hudi''s storage-based lock as it does.'
                enum:
                - Refuse
                - StorageLock
                - null
                type: string
              files:
                description: How new files are written.
                properties:
                  compression:
                    description: Parquet's codec. Default Zstd.
                    enum:
                    - Zstd
                    - Snappy
                    - Gzip
                    - null
                    type: string
                  logFormat:
                    description: How a MergeOnRead table's new logs hold their rows. Avro (the default) is what every engine reads. Parquet is compressed, but Hudi 1.2.0 leaks S3 connections on it.
                    enum:
                    - Avro
                    - Parquet
                    - null
                    type: string
                  targetSize:
                    description: The size that base files grow to. Default 128Mi.
                    x-kubernetes-int-or-string: true
                type: object
              index:
                description: How an upsert finds a key's row.
                properties:
                  buckets:
                    description: File groups per partition. Required for Bucket. Fixed.
                    format: int64
                    maximum: 65536.0
                    minimum: 1.0
                    type: integer
                  hashFields:
                    description: The part of recordKey that Bucket hashes. Default all of it. Fixed.
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                  scope:
                    description: 'Partition (the default), or Global (Simple only): one row per key across partitions, which key-only deletes and rows that change partition need. Fixed.'
                    enum:
                    - Partition
                    - Global
                    - null
                    type: string
                  type:
                    description: Simple looks keys up, and is CopyOnWrite's default. Bucket hashes them, and is MergeOnRead's. Fixed.
                    enum:
                    - Simple
                    - Bucket
                    - null
                    type: string
                type: object
              location:
                description: 'The table''s folder: `s3://`, `gs://`, `abfss://` or `file://`. One HudiTable per location. Fixed.'
                maxLength: 1024
                type: string
              maintenance:
                description: The keeper's table services. All of them run unless suspended.
                properties:
                  archival:
                    description: Moves instants older than the cleaning retention off the active timeline.
                    properties:
                      gracePeriod:
                        description: How long archival waits after a write is aborted, beyond the cleaning's retention, so that its late files are swept first. Default 10m.
                        maxLength: 32
                        type: string
                      keepCommits:
                        description: The writes that stay on the active timeline, however old. Default 20.
                        format: int64
                        maximum: 100000.0
                        minimum: 2.0
                        type: integer
                      suspend:
                        description: Starts nothing new.
                        type: boolean
                    type: object
                  cleaning:
                    description: Deletes superseded files. Savepoints are always honoured.
                    properties:
                      retention:
                        description: How long a file stays once it is superseded. It must outlast the longest query. Default 1h.
                        maxLength: 32
                        type: string
                      suspend:
                        description: Starts nothing new. What is planned is finished. Archival stops at the first file that waits to be cleaned.
                        type: boolean
                    type: object
                  clustering:
                    description: Rewrites small files as larger ones. Append tables only.
                    properties:
                      interval:
                        description: Default 30m.
                        maxLength: 32
                        type: string
                      sortBy:
                        description: Columns by which each new file's rows are sorted.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                      suspend:
                        description: Starts nothing new.
                        type: boolean
                    type: object
                  compaction:
                    description: Merges logs into base files. MergeOnRead upserts only.
                    properties:
                      interval:
                        description: How old a log may grow, and so how stale read-optimized queries are. Default 10m.
                        maxLength: 32
                        type: string
                      maxLogSize:
                        description: A file group whose logs reach this size does not wait for the interval. Default 256Mi.
                        x-kubernetes-int-or-string: true
                      suspend:
                        description: Starts nothing new. What is planned is finished.
                        type: boolean
                    type: object
                  memoryBudget:
                    description: Memory for one compaction or clustering, whatever the size of its files. Default 256Mi, the least that holds. At most three quarters of the pod's memory limit is used.
                    x-kubernetes-int-or-string: true
                type: object
              maxNewPartitionsPerDay:
                description: Writers stall rather than make more new partitions than this within a day, since a partition field with too many values cannot be changed later. Default 10000.
                format: int64
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              orderingFields:
                description: Of two rows with one key the highest wins, and a tie goes to the later write. Several need version 9. Fixed.
                items:
                  maxLength: 128
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              partitionBy:
                description: The levels of the partition path. Fixed.
                items:
                  properties:
                    dateFormat:
                      description: Formats a time with `yyyy`, `MM`, `dd`, `HH` and separators. Unset, the value is taken as it is.
                      maxLength: 64
                      minLength: 1
                      type: string
                    epochUnit:
                      description: Required with dateFormat when the source is a plain number.
                      enum:
                      - Seconds
                      - Milliseconds
                      - Microseconds
                      - null
                      type: string
                    field:
                      description: The column that names this level.
                      maxLength: 128
                      minLength: 1
                      type: string
                    from:
                      description: Derives `field`, as a new column, from this one. Needs dateFormat.
                      maxLength: 128
                      minLength: 1
                      type: string
                    timeZone:
                      description: The IANA time zone for dateFormat. Default UTC.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - field
                  type: object
                maxItems: 8
                type: array
              partitionPath:
                description: How partition folders are spelled.
                properties:
                  hiveStyle:
                    description: Name folders `field=value`. Default true. Fixed.
                    type: boolean
                  urlEncode:
                    description: Escape special characters in values. Default true. Fixed.
                    type: boolean
                type: object
              pod:
                description: The keeper's pod. Writers inherit it field by field, except resources.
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
              recordKey:
                description: The columns that identify a row. Omit it for an append table. Fixed.
                items:
                  maxLength: 128
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              schema:
                description: Required to create the table. Unset, an existing table keeps its own.
                properties:
                  avro:
                    description: 'An Avro record schema, as JSON text: the least that the table has. Default: the table''s own, or else that of the first writer whose records bring one.'
                    maxLength: 262144
                    minLength: 1
                    type: string
                  evolution:
                    description: 'Additive (the default): writers add nullable columns and widen types. None: such a writer stalls.'
                    enum:
                    - Additive
                    - None
                    - null
                    type: string
                type: object
              storage:
                description: How to reach the location. The table's writers inherit it.
                properties:
                  credentials:
                    description: Exactly one of its fields, for a cloud location. Ambient credentials are never a fallback.
                    properties:
                      ambient:
                        description: Use the pod's workload identity, such as IRSA, through pod.serviceAccountName.
                        type: boolean
                      secretRef:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the cloud's own keys.
                        properties:
                          name:
                            description: Its name, in this namespace.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  endpoint:
                    description: The URL of a compatible store, such as MinIO.
                    maxLength: 1024
                    type: string
                  kmsKeyId:
                    description: For S3 buckets whose policy demands SSE-KMS on every PUT.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  region:
                    description: The bucket's region, for S3.
                    maxLength: 64
                    minLength: 1
                    type: string
                  volumeClaimName:
                    description: 'For a `file://` location on a cluster: the PersistentVolumeClaim to mount at the location''s path.'
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
              suspend:
                description: 'Drains every writer and service: a window for another engine''s backfill or restore.'
                type: boolean
              tableVersion:
                description: 'Hudi''s table version: 9 (a new table''s default), 8, or 6 (CopyOnWrite only). Fixed.'
                format: int64
                maximum: 255.0
                minimum: 0.0
                type: integer
              type:
                description: A new table is CopyOnWrite unless this says otherwise. Fixed.
                enum:
                - CopyOnWrite
                - MergeOnRead
                - null
                type: string
              writeMode:
                description: Upsert (the default with a recordKey) keeps one row per key. Append never de-duplicates. Fixed.
                enum:
                - Upsert
                - Append
                - null
                type: string
            required:
            - location
            type: object
            x-kubernetes-validations:
            - message: location must be s3://BUCKET/PATH, gs://BUCKET/PATH, abfss://CONTAINER@HOST/PATH or file:///PATH
              rule: self.location.matches('^((s3|gs|abfss)://[^/]|file:///[^/])')
            - message: a cloud location needs exactly one of storage.credentials.ambient and storage.credentials.secretRef
              rule: self.location.startsWith('file://') || self.?storage.?credentials.?ambient.orValue(false) != self.?storage.?credentials.?secretRef.hasValue()
            - message: storage.volumeClaimName is only for a file:// location
              rule: self.location.startsWith('file://') || !self.?storage.?volumeClaimName.hasValue()
            - message: storage.kmsKeyId is only for an s3:// location
              rule: self.location.startsWith('s3://') || !self.?storage.?kmsKeyId.hasValue()
            - message: storage.endpoint must be an http:// or https:// URL, without a user or password
              rule: '!self.?storage.?endpoint.hasValue() || self.storage.endpoint.matches(''^https?://[^@]+$'')'
            - message: tableVersion must be 6, 8 or 9
              rule: self.?tableVersion.orValue(9) in [6, 8, 9]
            - message: 'MergeOnRead needs tableVersion 8 or 9: version 6 cannot merge the logs of several writers'
              rule: '!(self.?type.orValue('''') == ''MergeOnRead'') || self.?tableVersion.orValue(9) != 6'
            - message: writeMode Upsert needs a recordKey
              rule: '!(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || has(self.adopt) || (has(self.recordKey) && size(self.recordKey) > 0)'
            - message: recordKey names a column twice
              rule: '!has(self.recordKey) || self.recordKey.all(a, self.recordKey.exists_one(b, a == b))'
            - message: 'an append table takes no index: it never looks a key up'
              rule: '(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !has(self.index)'
            - message: 'an append table takes no orderingFields: it keeps every row'
              rule: '(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !has(self.orderingFields) || size(self.orderingFields) == 0'
            - message: 'an append table takes no columnGroups: it never merges rows'
              rule: '(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !(has(self.columnGroups) && size(self.columnGroups) > 0)'
            - message: several orderingFields need tableVersion 9
              rule: '!has(self.orderingFields) || size(self.orderingFields) <= 1 || self.?tableVersion.orValue(9) >= 9'
            - message: 'MergeOnRead upserts need a Bucket index: only then can several writers share a file group'
              rule: '!(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !(self.?type.orValue('''') == ''MergeOnRead'') || (self.?index.?type.hasValue() ? self.index.type == ''Bucket'' : (self.?type.orValue('''') == ''MergeOnRead''))'
            - message: a Bucket index, which is MergeOnRead's default, needs index.buckets
              rule: '!(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !(self.?index.?type.hasValue() ? self.index.type == ''Bucket'' : (self.?type.orValue('''') == ''MergeOnRead'')) || self.?index.?buckets.hasValue()'
            - message: index.buckets and index.hashFields need index.type Bucket
              rule: '!(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || (self.?index.?type.hasValue() ? self.index.type == ''Bucket'' : (self.?type.orValue('''') == ''MergeOnRead'')) || !has(self.index) || !has(self.index.buckets) && (!has(self.index.hashFields) || size(self.index.hashFields) == 0)'
            - message: 'index.scope Global needs a Simple index: buckets are per partition'
              rule: '!(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index)) || !(self.?index.?type.hasValue() ? self.index.type == ''Bucket'' : (self.?type.orValue('''') == ''MergeOnRead'')) || self.?index.?scope.orValue('''') != ''Global'''
            - message: index.hashFields must be among recordKey
              rule: '!self.?index.?hashFields.hasValue() || self.index.hashFields.all(field, has(self.recordKey) && field in self.recordKey)'
            - message: 'columnGroups need CopyOnWrite: on MergeOnRead the readers merge, with one ordering'
              rule: '!(self.?type.orValue('''') == ''MergeOnRead'') || !(has(self.columnGroups) && size(self.columnGroups) > 0)'
            - message: columnGroups need different names
              rule: '!has(self.columnGroups) || self.columnGroups.all(a, self.columnGroups.exists_one(b, a.name == b.name))'
            - message: a column group's orderingFields must be among its fields
              rule: '!has(self.columnGroups) || self.columnGroups.all(group, !has(group.orderingFields) || group.orderingFields.all(field, field in group.fields))'
            - message: a column group cannot hold a column of recordKey
              rule: '!has(self.columnGroups) || !has(self.recordKey) || self.columnGroups.all(group, self.recordKey.all(field, !(field in group.fields)))'
            - message: partitionBy names a field twice
              rule: '!has(self.partitionBy) || self.partitionBy.all(a, self.partitionBy.exists_one(b, a.field == b.field))'
            - message: in partitionBy, from, timeZone and epochUnit need a dateFormat
              rule: '!has(self.partitionBy) || self.partitionBy.all(level, has(level.dateFormat) || !has(level.from) && !has(level.timeZone) && !has(level.epochUnit))'
            - message: in partitionBy, dateFormat takes only yyyy, MM, dd, HH and the separators - / _ . and space
              rule: '!has(self.partitionBy) || self.partitionBy.all(level, !has(level.dateFormat) || level.dateFormat.matches(''^(yyyy|MM|dd|HH|[-/_. ])+$''))'
            - message: maintenance.clustering.sortBy needs an append table
              rule: 'size(self.?maintenance.?clustering.?sortBy.orValue([])) == 0 || !(has(self.writeMode) ? self.writeMode == ''Upsert'' : (has(self.recordKey) && size(self.recordKey) > 0) || has(self.adopt) && has(self.index))'
            - message: deletes.retention must be a duration such as 12h or 90d, from 1ms to 3650d
              rule: '!self.?deletes.?retention.hasValue() || (self.deletes.retention.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.deletes.retention.contains(''d'') ? int(self.deletes.retention.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.deletes.retention.endsWith(''d'') ? duration(''0s'') : duration(self.deletes.retention.substring(self.deletes.retention.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''87600h'')))'
            - message: files.targetSize must be a size such as 128Mi, from 1 byte to 16Gi
              rule: '!self.?files.?targetSize.hasValue() || (type(self.files.targetSize) == int ? self.files.targetSize >= 1 && self.files.targetSize <= 17179869184 : self.files.targetSize.matches(''^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|k|M|G)?$'') && !quantity(self.files.targetSize).isLessThan(quantity(''1'')) && !quantity(self.files.targetSize).isGreaterThan(quantity(''16Gi'')))'
            - message: maintenance.compaction.interval must be a duration such as 30s, 6h or 7d, from 1ms to 3650d
              rule: '!self.?maintenance.?compaction.?interval.hasValue() || (self.maintenance.compaction.interval.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.maintenance.compaction.interval.contains(''d'') ? int(self.maintenance.compaction.interval.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.maintenance.compaction.interval.endsWith(''d'') ? duration(''0s'') : duration(self.maintenance.compaction.interval.substring(self.maintenance.compaction.interval.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''87600h'')))'
            - message: maintenance.clustering.interval must be a duration such as 30s, 6h or 7d, from 1ms to 3650d
              rule: '!self.?maintenance.?clustering.?interval.hasValue() || (self.maintenance.clustering.interval.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.maintenance.clustering.interval.contains(''d'') ? int(self.maintenance.clustering.interval.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.maintenance.clustering.interval.endsWith(''d'') ? duration(''0s'') : duration(self.maintenance.clustering.interval.substring(self.maintenance.clustering.interval.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''87600h'')))'
            - message: maintenance.cleaning.retention must be a duration such as 30s, 6h or 7d, from 1ms to 3650d
              rule: '!self.?maintenance.?cleaning.?retention.hasValue() || (self.maintenance.cleaning.retention.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.maintenance.cleaning.retention.contains(''d'') ? int(self.maintenance.cleaning.retention.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.maintenance.cleaning.retention.endsWith(''d'') ? duration(''0s'') : duration(self.maintenance.cleaning.retention.substring(self.maintenance.cleaning.retention.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''87600h'')))'
            - message: maintenance.archival.gracePeriod must be a duration such as 30s, 6h or 7d, from 1ms to 3650d
              rule: '!self.?maintenance.?archival.?gracePeriod.hasValue() || (self.maintenance.archival.gracePeriod.matches(''^([0-9]{1,4}d|([+]|[0-9]{1,4}d)?(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$'') && [timestamp(self.maintenance.archival.gracePeriod.contains(''d'') ? int(self.maintenance.archival.gracePeriod.split(''d'')[0]) * 86400 : 0) - timestamp(0) + (self.maintenance.archival.gracePeriod.endsWith(''d'') ? duration(''0s'') : duration(self.maintenance.archival.gracePeriod.substring(self.maintenance.archival.gracePeriod.indexOf(''d'') + 1)))].all(time, time >= duration(''1ms'') && time <= duration(''87600h'')))'
            - message: maintenance.compaction.maxLogSize must be a size such as 256Mi, from 1 byte to 16Gi
              rule: '!self.?maintenance.?compaction.?maxLogSize.hasValue() || (type(self.maintenance.compaction.maxLogSize) == int ? self.maintenance.compaction.maxLogSize >= 1 && self.maintenance.compaction.maxLogSize <= 17179869184 : self.maintenance.compaction.maxLogSize.matches(''^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|k|M|G)?$'') && !quantity(self.maintenance.compaction.maxLogSize).isLessThan(quantity(''1'')) && !quantity(self.maintenance.compaction.maxLogSize).isGreaterThan(quantity(''16Gi'')))'
            - message: maintenance.memoryBudget must be a size such as 256Mi, from 1 byte to 16Gi
              rule: '!self.?maintenance.?memoryBudget.hasValue() || (type(self.maintenance.memoryBudget) == int ? self.maintenance.memoryBudget >= 1 && self.maintenance.memoryBudget <= 17179869184 : self.maintenance.memoryBudget.matches(''^[0-9]+([.][0-9]+)?(Ki|Mi|Gi|k|M|G)?$'') && !quantity(self.maintenance.memoryBudget).isLessThan(quantity(''1'')) && !quantity(self.maintenance.memoryBudget).isGreaterThan(quantity(''16Gi'')))'
            - message: catalogs need different names
              rule: '!has(self.catalogs) || self.catalogs.all(a, self.catalogs.exists_one(b, a.name == b.name))'
            - message: a catalog takes exactly one of hive and glue
              rule: '!has(self.catalogs) || self.catalogs.all(it, has(it.hive) != has(it.glue))'
            - message: a catalog's database and table take only lower-case letters, digits and '_'
              rule: '!has(self.catalogs) || self.catalogs.all(it, it.database.matches(''^[a-z0-9_]+$'') && (!has(it.table) || it.table.matches(''^[a-z0-9_]+$'')))'
            - message: a catalog's hive.uri must be thrift://HOST:PORT
              rule: '!has(self.catalogs) || self.catalogs.all(it, !has(it.hive) || it.hive.uri.matches(''^thrift://[a-zA-Z0-9._-]+:[0-9]{1,5}$''))'
            - message: a Glue catalog needs an s3:// location, whose credentials it uses
              rule: '!has(self.catalogs) || self.location.startsWith(''s3://'') || self.catalogs.all(it, !has(it.glue))'
            - message: a catalog's glue.region must be a name such as us-east-1
              rule: '!has(self.catalogs) || self.catalogs.all(it, !has(it.glue) || it.glue.region.matches(''^[a-z0-9-]+$''))'
            - message: a catalog's glue.endpoint must be an http:// or https:// URL, without a user or password
              rule: '!has(self.catalogs) || self.catalogs.all(it, !it.?glue.?endpoint.hasValue() || it.glue.endpoint.matches(''^https?://[^@]+$''))'
          status:
            description: What the table's keeper reads from storage.
            properties:
              conditions:
                description: Ready, Stalled (somebody must act), MaintenanceCurrent (no service is failing), LedgerCurrent (no upgrade of the ledger is waiting), Suspended (all is drained) and, with catalogs, CatalogsSynced.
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
              lastCommit:
                description: The latest completed commit.
                properties:
                  instant:
                    description: Its instant on Hudi's timeline.
                    type: string
                  time:
                    description: When it completed.
                    format: date-time
                    type: string
                required:
                - instant
                - time
                type: object
              ledgerFeatures:
                description: What the ledger holds beyond format 1. A release that lacks one of these cannot write to the table.
                items:
                  type: string
                type: array
              ledgerSequence:
                description: The ledger step that this status shows. For one tableId it never goes back.
                format: int64
                minimum: 0.0
                type: integer
              ledgerVersion:
                description: The format of the table's ledger.
                format: int64
                minimum: 0.0
                type: integer
              maintenance:
                description: When each service last completed.
                properties:
                  lastArchivalTime:
                    description: Absent until it has had something to do.
                    format: date-time
                    type: string
                  lastCleaningTime:
                    description: Absent until it has had something to do.
                    format: date-time
                    type: string
                  lastClusteringTime:
                    description: Absent until it has had something to do.
                    format: date-time
                    type: string
                  lastCompactionTime:
                    description: Absent until it has had something to do.
                    format: date-time
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              observedTime:
                description: When the keeper last answered, refreshed every 10 minutes at least. Conditions turn Unknown when it stops answering.
                format: date-time
                type: string
              pending:
                description: Unfinished instants, oldest first, at most 10.
                items:
                  properties:
                    action:
                      description: Hudi's action.
                      type: string
                    claims:
                      description: The partitions and buckets that it has to itself, or queues for.
                      type: string
                    instant:
                      description: Its instant on Hudi's timeline.
                      type: string
                    pod:
                      description: The pod that began it.
                      type: string
                    writerId:
                      description: The writer that began it.
                      type: string
                  required:
                  - action
                  - instant
                  type: object
                type: array
              settings:
                description: The other fixed settings, as found in storage. The API server refuses an edit that contradicts them.
                properties:
                  columnGroups:
                    description: Every group that the table has been given.
                    items:
                      properties:
                        fields:
                          description: The group's columns.
                          items:
                            maxLength: 128
                            minLength: 1
                            type: string
                          maxItems: 256
                          minItems: 1
                          type: array
                        name:
                          description: Only writers that name this group change its fields.
                          maxLength: 63
                          minLength: 1
                          type: string
                        orderingFields:
                          description: The group's own clock, among its fields, so that a slow stream does not lose to a fast one.
                          items:
                            maxLength: 128
                            minLength: 1
                            type: string
                          maxItems: 4
                          type: array
                      required:
                      - fields
                      - name
                      type: object
                    maxItems: 16
                    type: array
                  index:
                    description: Absent for an append table.
                    properties:
                      buckets:
                        description: File groups per partition. Required for Bucket. Fixed.
                        format: int64
                        maximum: 65536.0
                        minimum: 1.0
                        type: integer
                      hashFields:
                        description: The part of recordKey that Bucket hashes. Default all of it. Fixed.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 16
                        type: array
                      scope:
                        description: 'Partition (the default), or Global (Simple only): one row per key across partitions, which key-only deletes and rows that change partition need. Fixed.'
                        enum:
                        - Partition
                        - Global
                        - null
                        type: string
                      type:
                        description: Simple looks keys up, and is CopyOnWrite's default. Bucket hashes them, and is MergeOnRead's. Fixed.
                        enum:
                        - Simple
                        - Bucket
                        - null
                        type: string
                    type: object
                  orderingFields:
                    description: Absent if the later write always wins.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 16
                    type: array
                  partitionBy:
                    description: Absent for a table without partitions.
                    items:
                      properties:
                        dateFormat:
                          description: Formats a time with `yyyy`, `MM`, `dd`, `HH` and separators. Unset, the value is taken as it is.
                          maxLength: 64
                          minLength: 1
                          type: string
                        epochUnit:
                          description: Required with dateFormat when the source is a plain number.
                          enum:
                          - Seconds
                          - Milliseconds
                          - Microseconds
                          - null
                          type: string
                        field:
                          description: The column that names this level.
                          maxLength: 128
                          minLength: 1
                          type: string
                        from:
                          description: Derives `field`, as a new column, from this one. Needs dateFormat.
                          maxLength: 128
                          minLength: 1
                          type: string
                        timeZone:
                          description: The IANA time zone for dateFormat. Default UTC.
                          maxLength: 64
                          minLength: 1
                          type: string
                      required:
                      - field
                      type: object
                    maxItems: 8
                    type: array
                  partitionPath:
                    description: How partition folders are spelled.
                    properties:
                      hiveStyle:
                        description: Name folders `field=value`. Default true. Fixed.
                        type: boolean
                      urlEncode:
                        description: Escape special characters in values. Default true. Fixed.
                        type: boolean
                    type: object
                  recordKey:
                    description: Absent for a table without keys.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 16
                    type: array
                  timelineTimeZone:
                    description: The IANA zone whose clock the timeline shows.
                    maxLength: 64
                    type: string
                  writeMode:
                    description: Whether the table keeps one row per key.
                    enum:
                    - Upsert
                    - Append
                    type: string
                required:
                - partitionPath
                - timelineTimeZone
                - writeMode
                type: object
              tableId:
                description: The random id that the table got when it was created.
                type: string
              tableVersion:
                description: As found in storage.
                format: int64
                maximum: 255.0
                minimum: 0.0
                type: integer
              type:
                description: As found in storage.
                enum:
                - CopyOnWrite
                - MergeOnRead
                - null
                type: string
              writers:
                description: Every checkpoint in the table.
                items:
                  properties:
                    lastCommitTime:
                      description: When it last committed.
                      format: date-time
                      type: string
                    name:
                      description: Its StreamWriter. Absent when that is gone.
                      type: string
                    writerId:
                      description: The checkpoint's name.
                      type: string
                  required:
                  - lastCommitTime
                  - writerId
                  type: object
                type: array
            type: object
        required:
        - spec
        title: HudiTable
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters long, since it labels the pods
          rule: size(self.metadata.name) <= 63
        - message: location cannot change once the table has been opened
          rule: '!oldSelf.?status.?tableId.hasValue() || self.spec.location == oldSelf.spec.location'
        - message: 'type cannot change: leave it out, or give the table''s own, which is in status.type'
          rule: '!self.?spec.?type.hasValue() || !oldSelf.?status.?type.hasValue() || oldSelf.?spec.?type.hasValue() && self.spec.type == oldSelf.spec.type || oldSelf.?status.?type.hasValue() && self.spec.type == oldSelf.status.type'
        - message: 'tableVersion cannot change: leave it out, or give the table''s own, which is in status.tableVersion'
          rule: '!self.?spec.?tableVersion.hasValue() || !oldSelf.?status.?tableVersion.hasValue() || oldSelf.?spec.?tableVersion.hasValue() && self.spec.tableVersion == oldSelf.spec.tableVersion || oldSelf.?status.?tableVersion.hasValue() && self.spec.tableVersion == oldSelf.status.tableVersion'
        - message: 'adopt.timelineTimeZone cannot change: leave it out, or give the table''s own, which is in status.settings.timelineTimeZone'
          rule: '!self.?spec.?adopt.?timelineTimeZone.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?adopt.?timelineTimeZone.hasValue() && self.spec.adopt.timelineTimeZone == oldSelf.spec.adopt.timelineTimeZone || oldSelf.?status.?settings.?timelineTimeZone.hasValue() && self.spec.adopt.timelineTimeZone == oldSelf.status.settings.timelineTimeZone'
        - message: 'recordKey cannot change: leave it out, or give the table''s own, which is in status.settings.recordKey'
          rule: '!self.?spec.?recordKey.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?recordKey.hasValue() && self.spec.recordKey == oldSelf.spec.recordKey || size(self.spec.recordKey) == 0 || oldSelf.?status.?settings.?recordKey.hasValue() && self.spec.recordKey == oldSelf.status.settings.recordKey'
        - message: 'writeMode cannot change: leave it out, or give the table''s own, which is in status.settings.writeMode'
          rule: '!self.?spec.?writeMode.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?writeMode.hasValue() && self.spec.writeMode == oldSelf.spec.writeMode || oldSelf.?status.?settings.?writeMode.hasValue() && self.spec.writeMode == oldSelf.status.settings.writeMode'
        - message: 'orderingFields cannot change: leave it out, or give the table''s own, which is in status.settings.orderingFields'
          rule: '!self.?spec.?orderingFields.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?orderingFields.hasValue() && self.spec.orderingFields == oldSelf.spec.orderingFields || size(self.spec.orderingFields) == 0 || oldSelf.?status.?settings.?orderingFields.hasValue() && self.spec.orderingFields == oldSelf.status.settings.orderingFields'
        - message: 'partitionBy cannot change: leave it out, or give the table''s own, which is in status.settings.partitionBy'
          rule: '!self.?spec.?partitionBy.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?partitionBy.hasValue() && self.spec.partitionBy == oldSelf.spec.partitionBy || size(self.spec.partitionBy) == 0 || has(oldSelf.status.settings.partitionBy) && size(oldSelf.status.settings.partitionBy) == size(self.spec.partitionBy) && self.spec.partitionBy.all(place, level, level.field == oldSelf.status.settings.partitionBy[place].field && (has(level.from) ? has(oldSelf.status.settings.partitionBy[place].from) && level.from == oldSelf.status.settings.partitionBy[place].from : !has(oldSelf.status.settings.partitionBy[place].from)) && (has(level.dateFormat) ? has(oldSelf.status.settings.partitionBy[place].dateFormat) && level.dateFormat == oldSelf.status.settings.partitionBy[place].dateFormat : !has(oldSelf.status.settings.partitionBy[place].dateFormat)) && (has(level.epochUnit) ? has(oldSelf.status.settings.partitionBy[place].epochUnit) && level.epochUnit == oldSelf.status.settings.partitionBy[place].epochUnit : !has(oldSelf.status.settings.partitionBy[place].epochUnit)) && (!has(oldSelf.status.settings.partitionBy[place].timeZone) || (has(level.timeZone) ? level.timeZone == oldSelf.status.settings.partitionBy[place].timeZone : oldSelf.status.settings.partitionBy[place].timeZone == ''UTC'')))'
        - message: 'partitionPath.hiveStyle cannot change: leave it out, or give the table''s own, which is in status.settings.partitionPath.hiveStyle'
          rule: '!self.?spec.?partitionPath.?hiveStyle.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?partitionPath.?hiveStyle.hasValue() && self.spec.partitionPath.hiveStyle == oldSelf.spec.partitionPath.hiveStyle || oldSelf.?status.?settings.?partitionPath.?hiveStyle.hasValue() && self.spec.partitionPath.hiveStyle == oldSelf.status.settings.partitionPath.hiveStyle'
        - message: 'partitionPath.urlEncode cannot change: leave it out, or give the table''s own, which is in status.settings.partitionPath.urlEncode'
          rule: '!self.?spec.?partitionPath.?urlEncode.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?partitionPath.?urlEncode.hasValue() && self.spec.partitionPath.urlEncode == oldSelf.spec.partitionPath.urlEncode || oldSelf.?status.?settings.?partitionPath.?urlEncode.hasValue() && self.spec.partitionPath.urlEncode == oldSelf.status.settings.partitionPath.urlEncode'
        - message: 'index.type cannot change: leave it out, or give the table''s own, which is in status.settings.index.type'
          rule: '!self.?spec.?index.?type.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?index.?type.hasValue() && self.spec.index.type == oldSelf.spec.index.type || oldSelf.?status.?settings.?index.?type.hasValue() && self.spec.index.type == oldSelf.status.settings.index.type'
        - message: 'index.scope cannot change: leave it out, or give the table''s own, which is in status.settings.index.scope'
          rule: '!self.?spec.?index.?scope.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?index.?scope.hasValue() && self.spec.index.scope == oldSelf.spec.index.scope || oldSelf.?status.?settings.?index.?scope.hasValue() && self.spec.index.scope == oldSelf.status.settings.index.scope'
        - message: 'index.buckets cannot change: leave it out, or give the table''s own, which is in status.settings.index.buckets'
          rule: '!self.?spec.?index.?buckets.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?index.?buckets.hasValue() && self.spec.index.buckets == oldSelf.spec.index.buckets || oldSelf.?status.?settings.?index.?buckets.hasValue() && self.spec.index.buckets == oldSelf.status.settings.index.buckets'
        - message: 'index.hashFields cannot change: leave it out, or give the table''s own, which is in status.settings.index.hashFields'
          rule: '!self.?spec.?index.?hashFields.hasValue() || !oldSelf.?status.?settings.hasValue() || oldSelf.?spec.?index.?hashFields.hasValue() && self.spec.index.hashFields == oldSelf.spec.index.hashFields || size(self.spec.index.hashFields) == 0 || oldSelf.?status.?settings.?index.?hashFields.hasValue() && self.spec.index.hashFields == oldSelf.status.settings.index.hashFields'
        - message: 'columnGroups can only be appended to: the table''s own are in status.settings.columnGroups'
          rule: '!oldSelf.?status.?settings.?columnGroups.hasValue() || has(self.spec.columnGroups) && oldSelf.?spec.?columnGroups.hasValue() && self.spec.columnGroups == oldSelf.spec.columnGroups || ((has(self.spec.columnGroups) ? size(self.spec.columnGroups) : 0) >= (has(oldSelf.spec.columnGroups) ? size(oldSelf.spec.columnGroups) : 0) || (has(self.spec.columnGroups) ? size(self.spec.columnGroups) : 0) >= size(oldSelf.status.settings.columnGroups) || has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(condition, condition.reason == ''InvalidSpec'' || condition.reason == ''SchemaIncompatible'')) && (!has(self.spec.columnGroups) || self.spec.columnGroups.all(place, group, place >= size(oldSelf.status.settings.columnGroups) || group.name == oldSelf.status.settings.columnGroups[place].name && group.fields == oldSelf.status.settings.columnGroups[place].fields && (has(oldSelf.status.settings.columnGroups[place].orderingFields) ? has(group.orderingFields) && group.orderingFields == oldSelf.status.settings.columnGroups[place].orderingFields : !has(group.orderingFields) || size(group.orderingFields) == 0)))'
    served: true
    storage: true
    subresources:
      status: {}
