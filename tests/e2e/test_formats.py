"""What one release stores, as another meets it."""

import json

from e2e.table import LEDGER, events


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
