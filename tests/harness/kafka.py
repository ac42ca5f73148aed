"""A real Kafka broker, as a producer and an administrator see it."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness import Row
from harness.recipes import serving
from harness.wait import PATIENCE, wait_for

# A row is sent as JSON, bytes as they are, and None as a tombstone.
Value = Row | bytes | None


class Kafka:
    def __init__(self, address: str) -> None:
        self.address = address
        self._admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        self._producers: dict[str, Producer] = {}

    def create_topic(
        self,
        name: str | None = None,
        partitions: int = 1,
        config: dict[str, str] | None = None,
        replicas: list[list[int]] | None = None,
    ) -> str:
        """Returns the topic's name, a new one unless given. `replicas` has each partition's brokers, leader first."""
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        partitions = len(replicas) if replicas else partitions
        placement: dict[str, Any] = {"replica_assignment": replicas} if replicas else {}
        self._admin.create_topics([NewTopic(name, partitions, config=config or {}, **placement)])[name].result()
        self._await_partitions(name, partitions)
        return name

    def wait_for_leader(self, topic: str, broker: int, partition: int = 0) -> None:
        def leads() -> bool:
            try:
                return self._admin.list_topics(topic, timeout=5).topics[topic].partitions[partition].leader == broker
            except (KafkaException, KeyError):
                return False

        wait_for(leads, f"broker {broker} to lead {topic}/{partition}")

    def delete_topic(self, topic: str) -> None:
        self._producers.pop(topic, None)
        self._admin.delete_topics([topic])[topic].result()
        wait_for(lambda: not self._partitions(topic), f"{topic} to be deleted")

    def grow_topic(self, topic: str, partitions: int) -> None:
        self._producers.pop(topic, None)
        self._admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_partitions(topic, partitions)

    def produce(
        self, topic: str, values: Iterable[Value], partition: int | None = None, key: str | None = None
    ) -> None:
        """Sends the values, to each partition in turn unless one is given. `key` names the field to key them by."""
        if topic not in self._producers:
            self._producers[topic] = self.producer()
        partitions = self._partitions(topic) if partition is None else [partition]
        _send(self._producers[topic], topic, values, partitions, key)

    def produce_message(self, topic: str, value: Value, key: bytes | None = None, headers: Any = None) -> None:
        producer = self.producer()
        producer.produce(topic, _to_json(value).encode() if isinstance(value, dict) else value, key, 0, headers=headers)
        assert producer.flush(PATIENCE) == 0

    def forget_producers(self) -> None:
        """A producer cannot go on in a log that has lost its last records."""
        self._producers.clear()

    def producer(self, **config: Any) -> Producer:
        defaults = {"bootstrap.servers": self.address, "enable.idempotence": True, "log_level": 0}
        return Producer(defaults | {"compression.type": "lz4"} | config)

    def begin_transaction(self, topic: str, values: Iterable[Value]) -> Producer:
        """Sends the values to partition 0, and leaves it to the caller to commit or abort."""
        producer = self.producer(**{"transactional.id": uuid.uuid4().hex, "transaction.timeout.ms": 600_000})
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        _send(producer, topic, values, [0], None)
        return producer

    def delete_records(self, topic: str, partition: int, below: int) -> None:
        for deleted in self._admin.delete_records([TopicPartition(topic, partition, below)]).values():
            deleted.result()

    def end_offsets(self, topic: str) -> dict[int, int]:
        latest = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in self._partitions(topic)}  # type: ignore[no-untyped-call]
        return {place.partition: found.result().offset for place, found in self._admin.list_offsets(latest).items()}

    def stored_offsets(self, topic: str) -> list[int]:
        """The offsets of partition 0 that still hold a record."""
        config = {"bootstrap.servers": self.address, "group.id": "harness", "enable.auto.commit": False}
        with closing(Consumer(config | {"enable.partition.eof": True, "fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            offsets = []
            while (message := consumer.poll(PATIENCE)) is not None and not message.error():
                offsets.append(message.offset() or 0)
            return offsets

    def produce_at(self, topic: str, millis: int, row: Row, partition: int = 0) -> None:
        producer = self.producer()
        producer.produce(topic, _to_json(row).encode(), partition=partition, timestamp=millis)
        assert producer.flush(PATIENCE) == 0

    def commit_offsets(self, group: str, topic: str, offsets: dict[int, int]) -> None:
        with closing(self.consumer(group)) as consumer:
            consumer.commit(offsets=[TopicPartition(topic, *place) for place in offsets.items()], asynchronous=False)

    def group_offsets(self, group: str, topic: str) -> dict[int, int]:
        with closing(self.consumer(group)) as consumer:
            found = consumer.committed([TopicPartition(topic, number) for number in self._partitions(topic)], PATIENCE)
            return {place.partition: place.offset for place in found if place.offset >= 0}

    def consumer(self, group: str, **config: Any) -> Consumer:
        return Consumer({"bootstrap.servers": self.address, "group.id": group, "enable.auto.commit": False} | config)

    def cluster_id(self) -> str:
        return str(self._admin.list_topics(timeout=PATIENCE).cluster_id)

    def topic_id(self, topic: str) -> str:
        """In Kafka's own spelling, which is URL-safe base64."""
        described = self._admin.describe_topics(TopicCollection([topic]))[topic].result()
        return str(described.topic_id).replace("+", "-").replace("/", "_")

    def _partitions(self, topic: str) -> list[int]:
        return sorted(self._admin.list_topics(topic, timeout=PATIENCE).topics[topic].partitions)

    def _await_partitions(self, topic: str, count: int) -> None:
        def served() -> bool:
            try:
                return len(self._partitions(topic)) == count and len(self.end_offsets(topic)) == count
            except KafkaException:
                return False

        wait_for(served, f"{topic} to have {count} partitions")


def _spell(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


# Dates, times and decimals go as text.
_to_json = json.JSONEncoder(ensure_ascii=False, default=_spell).encode


def _send(producer: Producer, topic: str, values: Iterable[Value], partitions: list[int], key: str | None) -> None:
    failures = []

    def delivered(error: object, _message: object) -> None:
        if error:
            failures.append(error)

    for number, value in enumerate(values):
        payload = _to_json(value).encode() if isinstance(value, dict) else value
        message_key = str(value[key]) if key and isinstance(value, dict) else None
        producer.produce(topic, payload, message_key, partitions[number % len(partitions)], on_delivery=delivered)
        if number % 50_000 == 49_999:
            producer.flush(PATIENCE)
    assert producer.flush(PATIENCE) == 0 and not failures, failures[:3]


@contextmanager
def another_broker(port: int | None = None, **variables: str) -> Iterator[Kafka]:
    """A cluster of its own, which ends with the block."""
    with serving("kafka", "KAFKA", **variables | ({"KAFKA_PORT": str(port)} if port else {})) as address:
        yield Kafka(address)
