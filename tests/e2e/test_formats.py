"""What one release stores, as another meets it."""

import json

import pytest

from e2e.stored.samples import DELETED, SPECS, UNCOMMITTED, Sample
from e2e.table import LEDGER, deletion, events


@pytest.mark.parametrize("kind", SPECS)
def test_a_stored_table_of_format_1_opens_whole_and_goes_on(tributary, kafka, s3, kind):
    sample = Sample(kind, 1, tributary, kafka, s3)
    sample.put_back()
    table, rows = sample.table, sample.committed_rows()
    stored = table.location.read_json(LEDGER)
    assert stored["formatVersion"] == 1 and len(stored["pending"]) == 1
    table.assert_holds(rows)

    streamed, loaded = events(10, 12, city="lagos"), events(3, 5, "file", city="osaka")
    sample.stream.send(streamed)
    sample.add_file("second.json", loaded)
    table.catch_up(sample.stream, sample.load)
    rows += UNCOMMITTED + streamed + loaded
    table.assert_holds(rows)
    upgraded = table.location.read_json(LEDGER)
    assert upgraded["formatVersion"] == 2 and upgraded["tableId"] == stored["tableId"]
    assert len(sample.stream.dead_letters()) == 1 and table.pending() == []

    if sample.deletes:
        # The release forgot a copy-on-write delete at once, but one that it left in a log is remembered.
        sample.stream.ingest([deletion("k1", 50, city="lima")])
        table.command("maintain", "compact")
        hidden = ["k1", DELETED["id"]] if kind == "mor" else ["k1"]
        sample.stream.ingest([{"id": key, "ts": 20, "city": "lima"} for key in hidden])
        table.assert_holds([row for row in rows if row["id"] != "k1"])
    assert table.command("verify")["faults"] == []


def test_a_ledger_of_a_later_format_is_refused_and_left_as_it_is(on_s3):
    table = on_s3("mor")
    writer = table.writer()
    writer.ingest(events(0, 3))
    running = table.start(writer)
    writer.send(events(3, 4))
    writer.wait_until_caught_up()
    running.freeze()
    ours = table.location.read_json(LEDGER)
    table.location.write(LEDGER, json.dumps(ours | {"formatVersion": 3, "fromTheFuture": True}).encode())
    writer.send(events(4, 6))
    running.thaw()
    running.wait_for_log("FormatTooNew")
    running.stop()

    before = table.location.contents()
    assert json.loads(before[LEDGER])["fromTheFuture"]
    assert "has format 3" in table.stall("FormatTooNew", writer)
    refused = table.tributary.command("maintain", table.location.url, "compact", location=table.location)
    assert "FormatTooNew" in refused.stderr and table.location.contents() == before

    table.location.write(LEDGER, json.dumps(ours).encode())
    table.catch_up(writer)
    table.assert_holds(events(0, 6))
