"""A file is lost, cut short or put back from an earlier time. The simulation goes through more kinds."""

import json
import shutil
from pathlib import Path

import pytest

from e2e.table import BY_CITY, LEDGER, ONE_BUCKET, deletion, events, padded
from e2e.test_services import BY_HAND, commit_one_by_one, faults, maintain
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

OWN = ".hoodie/.aux/tributary"


def newest_base_file(table):
    return max(Path(table.location.path).glob("*.parquet"), key=lambda file: file.name.split("_")[-1])


def load_one_by_one(table, folder, rows):
    """Returns a writer of the folder, which has taken each row from a file and in a commit of its own."""
    folder.mkdir(exist_ok=True)
    writer = table.file_writer("load", Location.local(folder))
    for row in rows:
        add_file(folder, row)
        table.catch_up(writer)
    return writer


def add_file(folder, row):
    (folder / f"{len(list(folder.iterdir()))}.json").write_text(json.dumps(row))


def commit_files(table):
    return sorted(Path(table.location.path, ".hoodie/timeline").glob("*_*.*commit"))


def give_up_commit(table, time, is_oldest=False):
    """Follows the manual, up to starting the pods."""
    root = Path(table.location.path)
    for _, message in faults(table):
        if not is_oldest and (f"its commit {time} is missing" in message or "belongs to no commit" in message):
            (root / message.split()[0]).unlink()
    for file in root.glob(f".hoodie/timeline/{time}*"):
        file.unlink()
    if any(f"commit {time} is gone" in message for _, message in faults(table)):
        (root / LEDGER).unlink()


@pytest.mark.parametrize("kind", ["simple", "bucket"])
def test_a_missing_base_file_stalls_a_starting_writer_until_it_is_back(on_disk, kind):
    table = on_disk(kind, **({"index": ONE_BUCKET} if kind == "bucket" else {}))
    writer = table.writer()
    for start in (0, 100, 200):
        writer.ingest(events(start, start + 100))
    file = newest_base_file(table)
    content = file.read_bytes()
    file.unlink()

    writer.send(events(300, 400))
    assert f"{file.name} is damaged: it is missing" in table.stall("TableDamaged", writer)
    assert faults(table) == [("MissingFile", f"{file.name} is committed, but gone")]
    file.write_bytes(content[:100])
    assert f"{file.name} is damaged: it is cut short" in table.stall("TableDamaged", writer)

    file.write_bytes(content)
    table.catch_up(writer)
    table.assert_holds(events(0, 400))
    assert faults(table) == []


def test_a_file_of_an_archived_commit_is_missed_until_it_is_written_off(on_disk):
    table = on_disk("bucket", index=ONE_BUCKET, partitionBy=BY_CITY, maintenance=BY_HAND)
    writer = table.writer()
    commit_one_by_one(table, writer, events(0, 1, city="lima") + events(1, 4, city="osaka"))
    assert maintain(table, "clean", "archive")["archive"] > 0
    [lost] = [name for name in table.location.data_files() if "lima" in name]
    shutil.rmtree(Path(table.location.path, lost).parent)

    writer.send(events(4, 5, city="lima"))
    assert lost in table.stall("TableDamaged", writer)
    assert table.command("write-off") == {"missing": [lost], "applied": False}
    assert faults(table) == [("MissingFile", f"{lost} is committed, but gone")]
    assert table.command("write-off", "--apply") == {"missing": [lost], "applied": True}
    table.catch_up(writer)
    table.assert_holds(events(1, 4, city="osaka") + events(4, 5, city="lima"))
    assert faults(table) == []


@pytest.mark.parametrize("is_running", [False, True], ids=["starting", "running"])
def test_an_earlier_ledger_has_nothing_written_twice(on_s3, is_running):
    table = on_s3("append")
    writer = table.writer()
    writer.ingest(events(0, 100))
    copy = json.dumps(table.location.read_json(LEDGER)).encode()
    process = table.start(writer)
    for start in (100, 200):
        writer.send(events(start, start + 100))
        writer.wait_until_caught_up()
    if not is_running:
        process.stop()

    table.location.write(LEDGER, copy)
    process = process if is_running else table.start(writer)
    writer.send(events(300, 400))
    writer.wait_until_caught_up()
    process.stop()
    table.assert_holds(events(0, 400))
    assert faults(table) == []


def test_spark_reads_a_table_whose_metadata_the_keeper_has_written_again(on_disk, spark):
    table = on_disk("simple", partitionBy=BY_CITY)
    rows = events(0, 2, city="lima") + events(2, 4, city="osaka")
    table.writer().ingest(rows)
    root = Path(table.location.path)
    lost = [root / ".hoodie/hoodie.properties", next(root.glob("*lima/.hoodie_partition_metadata"))]
    for file in lost:
        file.unlink()

    process = table.start()
    wait_for(lambda: all(file.exists() for file in lost), "the keeper to mend the table")
    process.stop()
    assert_rows(spark.read(table.location), rows)


@pytest.mark.parametrize("page", [1, 2], ids=["middle", "last"])
def test_a_missing_page_of_the_files_journal_stalls_until_it_is_back(on_disk, tmp_path, page):
    table, folder = on_disk("append"), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(0, 2))
    [file] = Path(table.location.path, OWN, "files").glob(f"*/{page:012}.json")
    content = file.read_bytes()
    file.unlink()

    add_file(folder, events(2, 3)[0])
    assert f"{file.name} is damaged: it is missing" in table.stall("TableDamaged", writer)
    assert [message for _, message in faults(table) if file.name in message]
    file.write_bytes(content)
    table.catch_up(writer)
    table.assert_holds(events(0, 3))


def test_an_append_table_goes_on_from_its_last_file_once_the_journal_is_started_anew(on_disk, tmp_path):
    table, folder = on_disk("append"), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(0, 2))
    shutil.rmtree(Path(table.location.path, OWN, "files"))
    assert [kind for kind, _ in faults(table)] == ["DamagedFile"]
    add_file(folder, events(2, 3)[0])
    place = table.stall("SourceChanged", writer).split("the checkpoint was at ")[1].split()[0]

    def preview(*flags):
        return table.tributary.with_files(table.manifests(writer), "reset", "load", "--to", *flags)

    assert "set allowDuplicates" in preview("earliest").stderr
    assert "replay up to 0 and skip up to 3" in preview("latest").stdout
    assert "2 files  2 files" in preview(place, "--allow-duplicates").stdout
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    assert "set allowDuplicates" in table.stall("InvalidSpec", writer)
    writer.spec |= json.loads(preview(place, "--allow-duplicates", "-o", "json").stdout)["patch"]["spec"]
    table.catch_up(writer)
    table.assert_holds(events(0, 3))
    assert faults(table) == []


@pytest.mark.parametrize("is_ledger_lost", [False, True], ids=["ledger kept", "ledger lost"])
def test_a_last_commit_is_given_up_after_the_version_before_it_was_cleaned(on_disk, tmp_path, is_ledger_lost):
    table, folder = on_disk("simple", maintenance=BY_HAND), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(0, 3))
    maintain(table, "clean", "archive")
    last = commit_files(table)[-1]
    time = last.name.split("_")[0]
    last.write_bytes(last.read_bytes()[:100])
    add_file(folder, events(3, 4)[0])
    assert f"{last.name} is damaged: it is cut short" in table.stall("TableDamaged", writer)

    last.unlink()
    if is_ledger_lost:
        table.location.delete(LEDGER)
        assert f"TableDamaged: {LEDGER}" in table.tributary.command("verify", table.location.url).stderr
    assert f"commit {time} is gone" in table.stall("TableDamaged", writer)
    give_up_commit(table, time)
    assert ".parquet is damaged: it is missing" in table.stall("TableDamaged", writer)
    assert len(table.command("write-off", "--apply")["missing"]) == 1
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    table.catch_up(writer)
    table.assert_holds(events(0, 4))
    assert faults(table) == []


@pytest.mark.parametrize("is_oldest", [False, True], ids=["middle", "oldest active"])
def test_an_earlier_commit_is_named_until_it_is_given_up(on_disk, tmp_path, is_oldest):
    table, folder = on_disk("append", maintenance=BY_HAND), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(0, 3))
    if is_oldest:
        maintain(table, "archive")
    lost = commit_files(table)[-2]
    time = lost.name.split("_")[0]
    lost.unlink()
    add_file(folder, events(3, 4)[0])
    assert f"commit {time} is gone" in table.stall("TableDamaged", writer)
    assert ("MissingFile", f"commit {time} is gone from the timeline") in faults(table)

    give_up_commit(table, time, is_oldest)
    table.catch_up(writer)
    table.command("write-off", "--apply")
    table.assert_holds(events(0, 4) if is_oldest else events(0, 1) + events(2, 4))
    assert faults(table) == []


def test_a_short_run_warns_of_a_missing_file_that_no_writer_needs(on_disk, tmp_path):
    table = on_disk("append")
    writer = load_one_by_one(table, tmp_path / "raw", events(0, 1))
    file = newest_base_file(table)
    file.unlink()
    table.catch_up(writer)
    assert f"{file.name} is damaged: it is missing" in table.tributary.processes[-1].log


def test_a_list_of_deleted_keys_is_written_off_alone(on_disk, tmp_path):
    table, folder = on_disk("simple"), tmp_path / "raw"
    writer = load_one_by_one(table, folder, [deletion("k0", 5), deletion("k1", 6)])
    first, second = sorted(Path(table.location.path, OWN, "deletes").glob("*.parquet"))
    second.write_bytes(first.read_bytes())
    assert [message for _, message in faults(table) if f"{second.name} is damaged" in message]
    second.unlink()
    for row in events(0, 2):
        add_file(folder, row)
    assert second.name in table.stall("TableDamaged", writer)

    assert table.command("write-off", "--apply")["missing"] == [f"{OWN}/deletes/{second.name}"]
    table.catch_up(writer)
    table.assert_holds(events(1, 2))
    assert faults(table) == []


def test_deleting_the_ledger_undoes_a_commit_whose_staged_file_is_lost(on_s3, proxy):
    table = on_s3("append", partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest(events(0, 1, city="lima"))
    # A commit of this many files is too large for the ledger.
    rows = [row | {"city": f"{row['id']}-{'x' * 200}"} for row in events(1, 120)]
    writer.send(rows)
    held = proxy.hold(lambda request: request.method == "PUT" and request.path.endswith(".commit"))
    process = table.start(writer, via=proxy)
    held.wait_until_caught()
    process.kill()
    staged = table.location.read_json(LEDGER)["publications"][0]["content"]["staged"]
    table.location.delete(staged)

    message = table.stall("TableDamaged", writer)
    assert staged in message and f"delete {LEDGER}" in message
    table.location.delete(LEDGER)
    table.catch_up(writer)
    assert_rows(table.tributary.scan(table.location), events(0, 1, city="lima") + rows)
    assert faults(table) == [] and len(table.location.data_files()) == 120


def test_a_thawed_keepers_multipart_upload_does_not_replace_a_compactions_file(on_s3, proxy):
    table = on_s3("mor", index=ONE_BUCKET, maintenance=BY_HAND)
    table.writer().ingest(padded(events(0, 180), 100_000))
    table.spec["maintenance"] = BY_HAND | {"compaction": {"interval": "1s"}}
    held = proxy.hold(lambda request: request.method == "POST" and "uploadId=" in request.path)
    keeper = table.start(via=proxy)
    held.wait_until_caught()
    # The other keeper's file stands for one in another encoding.
    plan = table.pending()[0]["instant"]
    theirs = f"00000000-0000-0000-0000-000000000000-0_0-0-0_{plan}.parquet"
    table.location.write(theirs, b"theirs")
    held.lift()
    keeper.wait_for_log("Delete it, and it is made again")
    assert table.location.read(theirs) == b"theirs"

    table.location.delete(theirs)
    wait_for(lambda: not table.pending(), "the compaction")
    keeper.stop()
    assert table.command("verify")["rows"] == 180


def test_without_a_copy_the_files_journal_and_the_history_can_be_deleted(on_disk, tmp_path):
    table, folder = on_disk("simple", maintenance=BY_HAND), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(0, 4))
    assert maintain(table, "clean", "archive")["archive"] > 0
    root = Path(table.location.path)
    next(root.glob(".hoodie/timeline/history/*.parquet")).unlink()
    assert [kind for kind, _ in faults(table)] == ["DamagedFile"]

    shutil.rmtree(root / ".hoodie/timeline/history")
    shutil.rmtree(root / OWN / "files")
    table.stall("SourceChanged", writer)
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    table.catch_up(writer)
    assert maintain(table, "clean", "archive")["archive"] > 0
    table.assert_holds(events(0, 4))
    assert faults(table) == []


def test_a_large_compacted_file_is_copied_into_its_place_where_an_upload_takes_no_condition(on_disk):
    table = on_disk("mor", index=ONE_BUCKET, maintenance=BY_HAND)
    table.writer().ingest(padded(events(0, 180), 100_000))
    assert maintain(table, "compact") == {"compact": 1}
    assert newest_base_file(table).stat().st_size > 16 << 20
    assert not [name for name in table.location.files() if name.startswith(f"{OWN}/staged")]
    assert table.command("verify")["rows"] == 180


def test_a_file_is_missed_on_a_table_that_was_archived_before_there_were_inventories(on_disk, tmp_path):
    table, folder = on_disk("simple", partitionBy=BY_CITY, maintenance=BY_HAND), tmp_path / "raw"
    writer = load_one_by_one(table, folder, events(5, 6, city="lima") + events(1, 4, city="osaka"))
    assert maintain(table, "clean", "archive")["archive"] > 0
    root = Path(table.location.path)
    shutil.rmtree(root / OWN / "inventory")
    (root / OWN / "inventory-time").unlink()
    [lost] = root.glob("city=lima/*.parquet")
    lost.unlink()
    add_file(folder, {"id": "k5", "ts": 1, "city": "lima"})
    assert lost.name in table.stall("TableDamaged", writer)


@pytest.mark.parametrize("has_history", [True, False], ids=["history", "no history"])
def test_an_archived_commit_that_comes_back_is_named_and_not_the_files_that_it_hides(on_disk, tmp_path, has_history):
    table, rows = on_disk("simple", partitionBy=BY_CITY, maintenance=BY_HAND), events(0, 1, city="lima")
    load_one_by_one(table, tmp_path / "raw", rows)
    first = commit_files(table)[0]
    content = first.read_bytes()
    load_one_by_one(table, tmp_path / "raw", later := events(1, 4, city="osaka"))
    assert maintain(table, "clean", "archive")["archive"] > 0
    if not has_history:
        shutil.rmtree(first.parent / "history")
    first.write_bytes(content)
    [(_, message)] = faults(table)
    assert first.name in message and "has come back" in message
    maintain(table, "archive")
    table.assert_holds(rows + later)
    assert faults(table) == []


def back_up_and_cluster(table, tmp_path):
    """Leaves six rows, and a backup of the first four in small files that the table has cleaned since."""
    load_one_by_one(table, tmp_path / "raw", events(0, 2))
    maintain(table, "clean", "archive")
    load_one_by_one(table, tmp_path / "raw", events(2, 4))
    shutil.copytree(table.location.path, tmp_path / "backup")
    maintain(table, "cluster")
    writer = load_one_by_one(table, tmp_path / "raw", events(4, 6))
    assert all(maintain(table, "clean", "archive").values())
    return writer, tmp_path / "backup"


@pytest.mark.parametrize("version", [6, 9])
def test_a_backup_that_is_copied_over_the_table_doubles_no_row(on_disk, tmp_path, version):
    table = on_disk("append", maintenance=BY_HAND, tableVersion=version)
    writer, backup = back_up_and_cluster(table, tmp_path)
    shutil.copytree(backup, table.location.path, dirs_exist_ok=True)
    add_file(tmp_path / "raw", events(6, 7)[0])
    table.catch_up(writer)
    maintain(table, "archive")
    table.assert_holds(events(0, 7))
    assert faults(table) == []


def test_a_cleaned_file_that_comes_back_with_its_commit_is_named_though_the_history_is_gone(on_disk, tmp_path):
    table = on_disk("append", maintenance=BY_HAND)
    _, backup = back_up_and_cluster(table, tmp_path)
    root = Path(table.location.path)
    shutil.rmtree(root / ".hoodie/timeline/history")
    file = max(backup.glob("*.parquet"), key=lambda file: file.name.split("_")[-1])
    for returned in [file, *backup.glob(f".hoodie/timeline/{file.stem.split('_')[-1]}_*")]:
        shutil.copy(returned, root / returned.relative_to(backup))
    maintain(table, "archive")
    assert [kind for kind, message in faults(table) if file.name in message] == ["StrayFile"]
    (root / file.name).unlink()
    table.command("write-off", "--apply")
    table.assert_holds(events(0, 6))
    assert faults(table) == []


def test_a_commit_or_a_journal_page_that_holds_an_earlier_one_is_named(on_disk, tmp_path):
    table = on_disk("append")
    writer = load_one_by_one(table, tmp_path / "raw", events(0, 2))
    pages = sorted(Path(table.location.path, OWN, "files").glob("*/*.json"))
    earlier, later = commit_files(table)[-2:]
    whole = {file: file.read_bytes() for file in (later, pages[-1])}
    shutil.copy(earlier, later)
    assert [message for _, message in faults(table) if f"{later.name} is damaged: it holds commit" in message]
    later.write_bytes(whole[later])
    shutil.copy(pages[-2], pages[-1])
    assert pages[-1].name in table.stall("TableDamaged", writer)
    pages[-1].write_bytes(whole[pages[-1]])
    table.catch_up(writer)
    table.assert_holds(events(0, 2))


def test_a_last_commit_that_has_left_no_trace_is_missed(on_disk, tmp_path):
    table = on_disk("append")
    writer = load_one_by_one(table, tmp_path / "raw", events(0, 2))
    time = commit_files(table)[-1].name.split("_")[0]
    for file in list(Path(table.location.path).rglob(f"*{time}*")):
        file.unlink()
    assert ("MissingFile", f"commit {time} is gone from the timeline") in faults(table)
    give_up_commit(table, time)
    table.catch_up(writer)
    table.assert_holds(events(0, 2))
