"""Builds resources as plain dictionaries. Keyword arguments are fields of `spec`, spelled as in YAML."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from harness.storage import S3, Location

Manifest = dict[str, Any]
API_VERSION = "tributary.dev/v1alpha1"


def avro_record(name: str, /, **fields: Any) -> dict[str, Any]:
    """A record schema. A type name that ends in `?` is nullable."""

    def field(name: str, kind: Any) -> dict[str, Any]:
        if isinstance(kind, str) and kind.endswith("?"):
            kind = ["null", kind[:-1]]
        return {"name": name, "type": kind} | ({"default": None} if isinstance(kind, list) else {})

    return {"type": "record", "name": name, "fields": [field(*item) for item in fields.items()]}


def secret(s3: S3, name: str = "lake") -> Manifest:
    keys = {"AWS_ACCESS_KEY_ID": s3.access_key, "AWS_SECRET_ACCESS_KEY": s3.secret_key}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}


def hudi_table(name: str, location: Location, schema: dict[str, Any] | None, /, **spec: Any) -> Manifest:
    """On S3, it takes its keys from the Secret `lake`."""
    base: dict[str, Any] = {"location": location.url} | ({"schema": {"avro": json.dumps(schema)}} if schema else {})
    if s3 := location.s3:
        base["storage"] = {"endpoint": s3.endpoint, "region": s3.region, "credentials": {"secretRef": {"name": "lake"}}}
    return {"apiVersion": API_VERSION, "kind": "HudiTable", "metadata": {"name": name}, "spec": base | spec}


def stream_writer(
    name: str, table: str, brokers: str, topics: list[str], kafka: dict[str, Any] | None = None, **spec: Any
) -> Manifest:
    """Reads JSON and commits every second, unless told otherwise. `kafka` adds to `source.kafka`."""
    base = {
        "tableRef": {"name": table},
        "source": {"kafka": {"bootstrapServers": brokers, "topics": topics} | (kafka or {})},
        "format": {"type": "Json"},
        "commit": {"interval": "1s"},
    }
    return {"apiVersion": API_VERSION, "kind": "StreamWriter", "metadata": {"name": name}, "spec": base | spec}


def table_set(
    name: str, root: Location, brokers: str, pattern: str, /, table: Any = None, writer: Any = None, **spec: Any
) -> Manifest:
    """Mirrors Debezium's JSON into folders of `root`. `table` and `writer` add to the templates."""
    of_table = hudi_table(name, root / "{table}", None)["spec"]
    of_writer = {
        "source": {"kafka": {"bootstrapServers": brokers, "topicPattern": pattern}},
        "format": {"type": "Json", "envelope": "Debezium"},
        "commit": {"interval": "1s"},
    }
    templates = {"table": of_table | (table or {}), "writer": of_writer | (writer or {})}
    return {"apiVersion": API_VERSION, "kind": "TableSet", "metadata": {"name": name}, "spec": templates | spec}


def to_yaml(manifests: Iterable[Manifest]) -> str:
    # Through JSON, so that shared objects do not become YAML anchors.
    return yaml.safe_dump_all(json.loads(json.dumps(list(manifests))), sort_keys=False)


def host_volume(name: str, folder: Path) -> list[Manifest]:
    """A PersistentVolume on a new folder of the node, and its claim."""
    folder.mkdir()
    folder.chmod(0o777)
    shape: dict[str, Any] = {"accessModes": ["ReadWriteOnce"], "storageClassName": name}
    volume = shape | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(folder)}}
    claim = shape | {"resources": {"requests": {"storage": "1Gi"}}}
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim},
    ]
