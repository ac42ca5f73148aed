groups:
  - name: tributary
    rules:
      - alert: TributaryStalled
        expr: >-
          max by (kind, resource_namespace, name, reason) (tributary_resource_stalled) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is stalled: {{ $labels.reason }}"
          description: "Run: kubectl tributary status -n {{ $labels.resource_namespace }} {{ $labels.name }}"
      - alert: TributaryNotReady
        expr: >-
          max by (kind, resource_namespace, name) (tributary_resource_ready{reason!~"Suspended|ScaledToZero|AwaitingSchema"}) == 0
          unless on (kind, resource_namespace, name) tributary_resource_stalled == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is not ready"
          description: "Run: kubectl tributary status -n {{ $labels.resource_namespace }} {{ $labels.name }}"
      - alert: TributaryLagging
        expr: >-
          max by (namespace, table, writer) (tributary_lag_seconds) > LAG_SECONDS
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writer {{ $labels.namespace }}/{{ $labels.writer }} is {{ $value | humanizeDuration }} behind"
          description: "Run: kubectl tributary status -n {{ $labels.namespace }} writer/{{ $labels.writer }}"
      - alert: TributaryDeadLetters
        expr: >-
          sum by (namespace, table, writer) (increase(tributary_dead_letters_total[15m])) > 0
        for: 0m
        labels: {severity: info}
        annotations:
          summary: "Writer {{ $labels.namespace }}/{{ $labels.writer }} is setting records aside"
          description: "Run: kubectl tributary dead-letters -n {{ $labels.namespace }} {{ $labels.writer }} --since 1h"
      - alert: TributaryServiceFailing
        expr: >-
          max by (namespace, table, task) (tributary_service_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.task }} of table {{ $labels.namespace }}/{{ $labels.table }} is failing"
          description: "Run: kubectl tributary status -n {{ $labels.namespace }} table/{{ $labels.table }}"
      - alert: TributaryCatalogBehind
        expr: >-
          min by (namespace, table, catalog) (tributary_catalog_synced) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Catalog {{ $labels.catalog }} of table {{ $labels.namespace }}/{{ $labels.table }} is not synced"
          description: "Run: kubectl tributary maintain -n {{ $labels.namespace }} {{ $labels.table }} sync"
      - alert: TributaryCopyBehind
        expr: >-
          max by (namespace, table, format) (tributary_copy_failing) == 1
          or max by (namespace, table, format) (tributary_copy_lag_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.format }} copy of table {{ $labels.namespace }}/{{ $labels.table }} is not advancing"
          description: "Run: kubectl tributary status -n {{ $labels.namespace }} table/{{ $labels.table }}"
      - alert: TributaryUpgradeStopped
        expr: >-
          max(tributary_operator_pods_awaiting_upgrade) > 0 and max(changes(tributary_operator_pods_awaiting_upgrade[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An upgrade has stopped with {{ $value }} pods to go"
          description: "Run: kubectl tributary status -A"
      - alert: TributaryNoOperator
        expr: >-
          absent(tributary_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No operator is elected, so status is stale. Running writers go on"
          description: "Run: kubectl get pods -A -l app.kubernetes.io/name=tributary"
