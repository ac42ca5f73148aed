"""An edit that cannot work is refused by the API server, or stalls until the previous manifest is applied again."""

import pytest

from harness import hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer, to_yaml
from harness.rows import assert_rows
from harness.wait import wait_until_equal

EVENT = avro_record("event", id="long", ts="long", city="string?", note="string?")
TABLES = "huditables"


def events(start, stop):
    return [{"id": number, "ts": number, "city": "lima"} for number in range(start, stop)]


def edited(manifest, **spec):
    return manifest | {"spec": manifest["spec"] | spec}


def refusal(kube, manifest):
    return kube.attempt("apply", "-f", "-", stdin=to_yaml([manifest])).stderr


def test_a_table_made_with_the_defaults_outlives_every_wrong_edit(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    table = hudi_table("events", location, EVENT, recordKey=["id"])
    # A mistake in the first manifest is corrected in place.
    kube.apply(edited(table, recordKey=["di"]), stream_writer("web", "events", kafka.address, [topic]))
    kube.wait_for_reason("events", "InvalidSpec", stalled=True, kind=TABLES)
    kube.apply(table)
    kafka.produce(topic, events(0, 3))
    kube.wait_until_caught_up("web", {0: 3})
    assert "tableVersion cannot change" in refusal(kube, edited(table, tableVersion=6))
    assert "orderingFields cannot change" in refusal(kube, edited(table, orderingFields=["ts"]))

    # Only the table can tell that this is wrong.
    kube.apply(edited(table, tableVersion=9, columnGroups=[{"name": "notes", "fields": ["ntoe"]}]))
    assert "ntoe" in kube.wait_for_reason("events", "InvalidSpec", stalled=True, kind=TABLES)
    kube.apply(table)
    kube.wait_until_ready("events", TABLES)
    kafka.produce(topic, events(3, 6))
    kube.wait_until_caught_up("web", {0: 6})
    assert_rows(hudi_rs.read(location), events(0, 6))


def test_what_status_shows_is_a_spec_that_the_table_accepts(kube, s3):
    own = {
        "tableVersion": 8,
        "recordKey": ["id", "ts"],
        "orderingFields": ["ts"],
        "partitionBy": [{"field": "day", "from": "ts", "dateFormat": "yyyy", "epochUnit": "Seconds"}],
        "partitionPath": {"hiveStyle": False},
        "index": {"type": "Bucket", "buckets": 2, "hashFields": ["id"]},
        "columnGroups": [{"name": "notes", "fields": ["note"]}],
    }
    bare = hudi_table("events", s3.location(), EVENT)
    table = edited(bare, **own)
    kube.apply(table)
    kube.wait_until_ready("events", TABLES)
    shown = kube.status("events", TABLES)["settings"]
    kube.apply(edited(table, adopt={"timelineTimeZone": shown.pop("timelineTimeZone")}, **shown))
    kube.wait_until_ready("events", TABLES)

    # Left out, hashFields stands for the whole key, which the API server does not work out.
    kube.apply(edited(table, index={"type": "Bucket", "buckets": 2}))
    assert "index" in kube.wait_for_reason("events", "InvalidSpec", stalled=True, kind=TABLES)
    kube.apply(table)
    kube.wait_until_ready("events", TABLES)


@pytest.mark.full
def test_every_edit_that_stalls_a_writer_can_be_reverted(kube, kafka, s3):
    location, topic, others = s3.location(), kafka.create_topic(), kafka.create_topic()
    table = hudi_table("events", location, EVENT)
    web = stream_writer("web", "events", kafka.address, [topic], reset={"sequence": 1, "to": {"type": "Latest"}})
    kube.apply(table, web, stream_writer("other", "events", kafka.address, [others], streamerCheckpoint="Write"))
    kafka.produce(topic, events(0, 1))
    kube.wait_until_caught_up("web", {0: 1})
    kube.wait_until_caught_up("other", {0: 0})
    nowhere = {"type": "Offsets", "offsets": [{"topic": topic, "partition": 7, "offset": 0}]}
    wrong_edits = [
        edited(web, reset={"sequence": 2, "to": {"type": "Earliest"}}),
        edited(web, stopAt=nowhere),
        edited(web, streamerCheckpoint="Write"),
        edited(web, columnGroup="none"),
        edited(web, source={"kafka": {"bootstrapServers": kafka.address, "topics": [topic, "no-such-topic"]}}),
        edited(table, schema=hudi_table("events", location, avro_record("event", id="boolean"))["spec"]["schema"]),
    ]
    for sent, wrong in enumerate(wrong_edits, 1):
        kube.apply(wrong)
        wait_until_equal(lambda: kube.condition("web", "Stalled").get("status"), "True")
        kafka.produce(topic, events(sent, sent + 1))
        kube.apply(table, web)
        kube.wait_until_caught_up("web", {0: sent + 1})
    assert_rows(hudi_rs.read(location), events(0, len(wrong_edits) + 1))
