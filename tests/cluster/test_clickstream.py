"""A stream with no schema, reshaped in SQL and read back by Apache Hudi."""

from harness import ROOT
from harness.clickstream import clicks, rows_of
from harness.rows import assert_rows

EXAMPLE = ROOT / "examples/clickstream.yaml"


def test_the_example_runs_as_it_is(kube, kafka, s3, spark):
    location, topic = s3.location("clicks"), kafka.create_topic("clicks", partitions=2)
    # A new user may well apply the manifest before the first event is sent.
    kube.kubectl("apply", "-f", str(EXAMPLE))
    kube.wait_for_reason("clicks", "AwaitingSchema", stalled=False, kind="huditables")

    events = clicks(0, 200)
    kafka.produce(topic, events)
    kube.wait_until_caught_up("clicks", {0: 100, 1: 100})
    kube.wait_until_ready("clicks", kind="huditables")
    assert kube.restarts() == 0

    assert_rows(spark.read(location), rows_of(events))
    folders = {name.split("/")[0] for name in location.data_files()}
    assert folders == {"event_day=2026-03-04", "event_day=2026-03-05", "event_day=2026-03-06"}
