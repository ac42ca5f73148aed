"""The commit lock under faults. The table appends, so a replay would show."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from harness import hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.proxy import matching
from harness.rows import assert_rows
from harness.wait import holds_for, wait_for, wait_until_equal

LEDGER_WRITE = matching("PUT", r"ledger\.json")


class Writers:
    """Three writers whose storage is behind the proxy."""

    def __init__(self, kube, kafka, location, proxy):
        self.kube, self.kafka, self.location, self.proxy = kube, kafka, location, proxy
        self.topics, self.sent = {name: kafka.create_topic() for name in "abc"}, []
        writers = (stream_writer(name, "events", kafka.address, [topic]) for name, topic in self.topics.items())
        kube.apply(hudi_table("events", proxy.before(location), avro_record("event", id="long")), *writers)
        self.feed("abc")
        self.catch_up("abc")

    def feed(self, names):
        for name in names:
            rows = [{"id": len(self.sent) + number} for number in range(10)]
            self.kafka.produce(self.topics[name], rows)
            self.sent += rows

    def catch_up(self, names):
        for name in names:
            self.kube.wait_until_caught_up(name, self.kafka.end_offsets(self.topics[name]))

    def holder(self):
        return self.kube.lease("events").get("holderIdentity")

    def catch_holding_the_lease(self, name):
        """Returns the writer's pod, and the rule that holds its commit point back."""
        wait_until_equal(self.holder, None)
        rule = self.proxy.hold(lambda request: LEDGER_WRITE(request) and not rule.caught and bool(self.holder()))
        self.feed(name)
        rule.wait_until_caught()
        [pod] = self.kube.workers(name)
        assert self.holder() == pod["metadata"]["name"]
        return pod, rule

    def assert_exactly_once(self):
        self.feed("abc")
        self.catch_up("abc")
        assert_rows(hudi_rs.read(self.location), self.sent)


@pytest.fixture
def writers(kube, kafka, s3, proxy):
    return Writers(kube, kafka, s3.location(), proxy)


def test_the_lock_itself():
    subprocess.run([os.environ["LEASE_TESTS"], "--test-threads=10"], check=True)


def test_the_others_go_on_after_the_holder_is_killed(kube, writers):
    pod, commit = writers.catch_holding_the_lease("a")
    kube.kill(name=pod["metadata"]["name"])
    # As if the dead holder's clock had been ahead.
    ahead = (datetime.now(UTC) + timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    kube.edit("lease", "events-commit", renewTime=ahead)
    writers.feed("bc")
    holds_for(5, lambda: writers.holder() == pod["metadata"]["name"], "the Lease has not expired")
    writers.catch_up("bc")
    commit.lift()
    writers.assert_exactly_once()


def test_a_holder_cut_off_from_the_api_server(kube, writers):
    pod, commit = writers.catch_holding_the_lease("a")
    with kube.cut_from_api_server(pod):
        writers.feed("bc")
        writers.catch_up("bc")
        commit.lift()
        writers.feed("a")
        kube.wait_for_reason("a", "WaitingForLock", stalled=False)
    writers.assert_exactly_once()
    assert kube.restarts() == 0


def test_the_lease_deleted_while_held(kube, writers):
    _, commit = writers.catch_holding_the_lease("a")
    deleted = kube.get("leases", "events-commit")["metadata"]["uid"]
    kube.kubectl("delete", "lease", "events-commit", "--wait=false")
    wait_for(lambda: kube.get("leases", "events-commit").get("metadata", {}).get("uid", deleted) != deleted, "a Lease")
    writers.feed("bc")
    writers.catch_up("bc")
    commit.lift()
    writers.assert_exactly_once()
    assert kube.restarts() == 0


def test_a_writer_holds_no_lock_while_it_writes_data(writers):
    upload = writers.proxy.hold(lambda request: matching("PUT", r"\.parquet$")(request) and not upload.caught)
    writers.feed("a")
    file = upload.wait_until_caught().path.rsplit("/", 1)[1]
    assert writers.holder() is None
    writers.feed("bc")
    # Status stands still while another test replaces the operator, and the held upload would time out meanwhile.
    wait_until_equal(lambda: len(hudi_rs.read(writers.location)), len(writers.sent) - 10)
    upload.lift()
    writers.assert_exactly_once()
    assert file in {row["_hoodie_file_name"] for row in hudi_rs.read(writers.location, meta=True)}
