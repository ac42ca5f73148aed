"""Many writers' pods on one table, through its Lease. It runs inside tests/testbed/cluster."""

import json
import threading
import time
from contextlib import closing
from statistics import mean, median

from bench.latency import DELAY
from bench.rig import Rig, markdown, progress
from harness import manifests
from harness.cluster import Namespace
from harness.proxy import Proxy, matching
from harness.storage import S3, Location
from harness.wait import wait_for

LEDGER = ".hoodie/.aux/tributary/ledger.json"
EVENT = manifests.avro_record("event", id="long")
WINDOW_SECONDS, TICK = 15, 0.5
NO_REQUESTS = {"resources": {"requests": {"memory": "32Mi"}}}


def contend(rig: Rig) -> str:
    s3, count, folder = S3.from_environment(), max(2, rig.scaled(32)), rig.folder / "volume"
    on_volume = manifests.hudi_table("events", Location("/data/events"), EVENT, storage={"volumeClaimName": "lake"})
    near, far = s3.location(), s3.location()
    with closing(Proxy(s3.endpoint)) as proxy:
        proxy.delay(matching(".*"), DELAY)
        tables = {
            "A local volume": (Location.local(folder), [*manifests.host_volume("lake", folder), on_volume]),
            "MinIO": (near, [manifests.secret(s3), manifests.hudi_table("events", near, EVENT)]),
            f"MinIO, with {DELAY * 1000:.0f} ms on every request": (
                far,
                [manifests.secret(s3), manifests.hudi_table("events", proxy.before(far), EVENT)],
            ),
        }
        lines = [
            [name, *_measure(rig, Namespace(f"writers-{number}"), count, *table)]
            for number, (name, table) in enumerate(tables.items())
        ]
    title = f"{count} writers that always have records; medians of {rig.runs} windows of {WINDOW_SECONDS} s."
    return markdown(
        title, ["Storage", "Commits a second", "The slowest writer, against the mean", "The fastest"], lines
    )


def _measure(rig: Rig, kube: Namespace, count: int, location: Location, table: list[manifests.Manifest]) -> list[str]:
    topics = [rig.kafka.create_topic() for _ in range(count)]
    kube.kubectl("create", "namespace", kube.name)
    writers = [
        manifests.stream_writer(
            topic, "events", rig.kafka.address, [topic], commit={"interval": "1ms"}, pod=NO_REQUESTS
        )
        for topic in topics
    ]
    kube.apply(*table, *writers)
    for topic in topics:
        kube.wait_until_ready(topic)

    done, sent = threading.Event(), 0

    def produce() -> None:
        nonlocal sent
        producer = rig.kafka.producer()
        while not done.wait(TICK):
            for topic in topics:
                producer.produce(topic, json.dumps({"id": sent}))
                sent += 1
        producer.flush()

    def batches() -> list[int]:
        checkpoints = location.read_json(LEDGER)["checkpoints"]
        return [checkpoints[topic]["batch"] for topic in topics]

    producer, windows = threading.Thread(target=produce), []
    producer.start()
    try:
        wait_for(lambda: min(batches()) >= 2, "every writer to commit")
        for _ in range(rig.runs):
            before, started = batches(), time.monotonic()
            time.sleep(WINDOW_SECONDS)
            made = [later - earlier for earlier, later in zip(before, batches(), strict=True)]
            windows.append((sum(made) / (time.monotonic() - started), min(made) / mean(made), max(made) / mean(made)))
            progress(f"{count} writers: {windows[-1]}")
    finally:
        done.set()
        producer.join()
    for topic in topics:
        kube.wait_until_caught_up(topic, rig.kafka.end_offsets(topic))
    kube.kubectl("delete", "namespace", kube.name)
    rig.verify(location, sent, sent, sum(range(sent)), sum_of="id")
    rate, least, most = (median(figures) for figures in zip(*windows, strict=True))
    return [f"{rate:.1f}", f"{least:.2f}", f"{most:.2f}"]
