apiVersion: v2
name: tributary
description: Runs many Kafka ingestion writers on one Apache Hudi table, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
