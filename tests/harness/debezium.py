"""Real databases, and Debezium's connectors for them in Kafka Connect."""

import os
import signal
import subprocess
import time
import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import requests

from harness.wait import PATIENCE, wait_for


class Database(ABC):
    """A new database on the server of tests/testbed/debezium, with a table for Debezium's signals."""

    # What the connector's topics and signals call the place of the tables.
    namespace: str

    def __init__(self) -> None:
        self.name = f"db{uuid.uuid4().hex[:8]}"
        subprocess.run(self.client(None), input=f"create database {self.name};", text=True, check=True)
        self.run("create table signals (id varchar(64) primary key, type varchar(32), data varchar(2048));")

    @abstractmethod
    def client(self, database: str | None) -> list[str]:
        """A command that runs the SQL on its standard input, and prints rows with tabs between their values."""

    @abstractmethod
    def connector_settings(self) -> dict[str, str]: ...

    def run(self, sql: str) -> list[list[str]]:
        done = subprocess.run(self.client(self.name), input=sql, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    def topic(self, table: str) -> str:
        return f"{self.name}.{self.namespace}.{table}"

    def request_incremental_snapshot(self, table: str) -> None:
        data = f'{{"data-collections": ["{self.namespace}.{table}"]}}'
        self.run(f"insert into signals values ('{uuid.uuid4()}', 'execute-snapshot', '{data}');")


class Postgres(Database):
    namespace = "public"

    def client(self, database: str | None) -> list[str]:
        return ["psql", "-XAtq", "-F", "\t", "-v", "ON_ERROR_STOP=1", database or "postgres"]

    def connector_settings(self) -> dict[str, str]:
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "slot.name": self.name,
            "database.port": os.environ["PGPORT"],
            "database.user": "postgres",
            "database.dbname": self.name,
        }


class MySql(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.namespace = self.name
        self._history = folder / "schema-history"

    def client(self, database: str | None) -> list[str]:
        return ["mysql", "-u", "root", "--batch", "--skip-column-names", *([database] if database else [])]

    def connector_settings(self) -> dict[str, str]:
        return {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.port": os.environ["MYSQL_TCP_PORT"],
            "database.user": "root",
            "database.server.id": str(int(self.name[2:], 16) // 4 + 2),
            "database.include.list": self.name,
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": str(self._history),
        }


class Connector:
    """Streams a database's changes as JSON with schemas, from `start` until `close`."""

    def __init__(self, database: Database, settings: dict[str, str] | None = None) -> None:
        self._path = f"connectors/{database.name}"
        self._session = requests.Session()
        self._session.trust_env = False
        self._settings = database.connector_settings() | {
            "database.hostname": "127.0.0.1",
            "topic.prefix": database.name,
            "topic.creation.default.partitions": "2",
            "topic.creation.default.replication.factor": "1",
            "signal.data.collection": f"{database.namespace}.signals",
            "incremental.snapshot.chunk.size": "16",
            **(settings or {}),
        }

    def start(self) -> None:
        self._call("PUT", f"{self._path}/config", self._settings)

    def close(self) -> None:
        self._call("DELETE", self._path)

    def crash_and_restart(self) -> None:
        """It sends again all that followed the offsets which Connect stored last."""
        os.kill(int(Path(os.environ["CONNECT_PID"]).read_text()), signal.SIGKILL)
        wait_for(self._is_connect_empty, "Connect to start again")
        self.start()

    def require_running(self) -> None:
        tasks = self._call("GET", f"{self._path}/status")["tasks"]
        assert all(task["state"] != "FAILED" for task in tasks), tasks[0].get("trace", "")[:3000]

    def stop(self) -> None:
        self._call("PUT", f"{self._path}/stop")
        wait_for(lambda: not self._call("GET", f"{self._path}/status")["tasks"], "the connector to stop")

    def resume_at(self, file: str, position: int) -> None:
        """For a MySQL connector that is stopped."""
        [stored] = self._call("GET", f"{self._path}/offsets")["offsets"]
        offset = {
            "file": file,
            "pos": position,
            "ts_sec": int(time.time()),
            "server_id": stored["offset"].get("server_id"),
        }
        self._call("PATCH", f"{self._path}/offsets", {"offsets": [stored | {"offset": offset}]})
        self._call("PUT", f"{self._path}/resume")

    def _is_connect_empty(self) -> bool:
        try:
            return bool(self._call("GET", "connectors") == [])
        except (requests.RequestException, AssertionError):
            return False

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        reply = self._session.request(method, f"{os.environ['CONNECT']}/{path}", json=body, timeout=PATIENCE)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None
