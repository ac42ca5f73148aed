"""Text files as people have them give the clean file's rows, or a message that names the cause and the setting."""

import csv
import gzip
import io
import json
from base64 import b64decode
from datetime import date

import pyarrow as pa
import pytest

from e2e.landing import Landing, json_lines
from e2e.table import events, padded
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows

ROWS = [
    {"name": "Zoë", "units": 3, "price": 1234.5, "day": date(2026, 3, 4), "note": 'a "quote", a comma; and more'},
    {"name": "Bo", "units": -1, "price": 0.25, "day": date(2026, 3, 5), "note": "two\nlines,\r\n\nand a third"},
    {"name": " Ada ", "units": 0, "price": 7.0, "day": date(2026, 3, 6), "note": None},
]
BOM = b"\xef\xbb\xbf"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def in_two_parts(compress, data):
    """As `cat` joins two compressed files. The cut is within a record."""
    return compress(data[:30]) + compress(data[30:])


def as_csv(rows=ROWS, header=True, null="", number=str, **dialect):
    writer = csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect)
    writer.writerows([rows[0]] if header else [])
    for row in rows:
        writer.writerow(null if it is None else number(it) if isinstance(it, float) else it for it in row.values())
    return text.getvalue().encode()


def with_comma(number):
    return f"{number:_}".replace(".", ",").replace("_", ".")


def assert_each_file_gives_the_rows(landing, files):
    """Each file lies in a folder of its own, whose name becomes a column."""
    for name, content in files.items():
        landing.put(content, f"file={name}/{name}")
    landing.load()
    assert_rows(hudi_rs.read(landing.table.location), [row | {"file": name} for name in files for row in ROWS])


def test_json_may_be_compressed_or_an_array_or_indented(on_disk):
    lines, array = json_lines(ROWS), json.dumps(ROWS, default=str).encode()
    indented = json.dumps(ROWS, default=str, indent=2, ensure_ascii=False)
    files = {
        "lines.json": lines,
        "lines.json.gz": gzip.compress(lines),
        "lines.json.zst": zstd(lines),
        "gzip-by-another-name.json": gzip.compress(lines),
        "unpacked-on-download.json.gz": lines,
        "joined.json.gz": in_two_parts(gzip.compress, lines),
        "joined.json.zst": in_two_parts(zstd, lines),
        "array.json": array,
        "array.json.gz": gzip.compress(BOM + array),
        "array-on-each-line.json": b"".join(json.dumps([row], default=str).encode() + b"\n" for row in ROWS),
        "indented-array.json": indented.replace("\n", "\r\n").encode(),
        "indented-objects.json": "\n".join(json.dumps(row, default=str, indent=2) for row in ROWS).encode(),
        "powershell.json": indented.encode("utf-16"),
    }
    landing = Landing(on_disk("append", schema=None))
    for empty in (b"", b"[]", b"[ ]\n", gzip.compress(b""), zstd(b"")):
        landing.put(empty)
    assert_each_file_gives_the_rows(landing, files)


def test_csv_in_the_usual_variants_needs_no_setting(on_disk):
    clean = as_csv()
    files = {
        "clean.csv": clean,
        "clean.csv.gz": gzip.compress(clean),
        "clean.csv.zst": zstd(clean),
        "excel.csv": BOM + as_csv(lineterminator="\r\n"),
        "old-mac.csv": as_csv(lineterminator="\r"),
        "utf-16.csv": clean.decode().encode("utf-16"),
        "all-quoted.csv": BOM + as_csv(quoting=csv.QUOTE_ALL),
        "no-last-line-end.csv": clean.removesuffix(b"\n"),
        "blank-lines.csv": b"\n" + as_csv(lineterminator="\n\n") + b",,,,\n",
        "padded.csv": as_csv([row | {"": None} for row in ROWS]),
        "joined.csv": as_csv(ROWS[:1]) + as_csv(ROWS[1:]),
        "joined-excel.csv": BOM + as_csv(ROWS[:1]) + BOM + as_csv(ROWS[1:]),
        "other-order.csv": as_csv([dict(reversed(row.items())) for row in ROWS]),
    }
    landing = Landing(on_disk("append", schema=None), "Csv")
    for empty in (b"", clean.splitlines()[0]):
        landing.put(empty)
    assert_each_file_gives_the_rows(landing, files)


# A file, and each setting that it needs with words for the cause, in the order in which the writer asks for them.
NEEDS_SETTINGS = {
    "semicolons": (as_csv(delimiter=";"), [("delimiter", ";", '";" between')]),
    "tabs": (as_csv(delimiter="\t"), [("delimiter", "\t", '"\\t" between')]),
    "bars": (as_csv(delimiter="|"), [("delimiter", "|", '"|" between')]),
    "title": (b"Sales in March\n\n" + as_csv(), [("skipRows", 2, "title")]),
    "padded title": (b"Sales in March,,,,\n" + as_csv(), [("skipRows", 1, "title")]),
    "decimal comma": (as_csv(number=with_comma), [("decimalSeparator", ",", "comma")]),
    "thousands": (as_csv(number="{:,}".format), [("decimalSeparator", ".", "comma")]),
    "windows": (as_csv().decode().encode("cp1252"), [("encoding", "windows-1252", "not UTF-8")]),
    "backslashes": (as_csv(doublequote=False, escapechar="\\"), [("escape", "\\", "backslash")]),
    "german excel": (
        BOM + b"Umsatz;;;;\r\n" + as_csv(delimiter=";", number=with_comma, lineterminator="\r\n"),
        [("delimiter", ";", '";" between'), ("skipRows", 1, "title"), ("decimalSeparator", ",", "number")],
    ),
}
DECLARED = avro_record(
    "sale",
    name="string?",
    units="long?",
    price="double?",
    day=["null", {"type": "int", "logicalType": "date"}],
    note="string?",
)


@pytest.mark.parametrize("schema", [None, pytest.param(DECLARED, marks=pytest.mark.full)], ids=["inferred", "declared"])
@pytest.mark.parametrize("case", NEEDS_SETTINGS)
def test_csv_that_would_be_misread_stalls_until_the_named_setting_is_given(on_disk, case, schema):
    content, needs = NEEDS_SETTINGS[case]
    landing = Landing(on_disk("append", schema=schema), "Csv")
    landing.put(content, "sales.csv")
    # No record is at fault, so none may become a dead letter.
    landing.keep_dead_letters()
    settings = landing.writer.spec["format"]["csv"] = {}
    for setting, value, cause in needs:
        message = landing.stall("BadRecord")
        assert all(words in message for words in ("sales.csv", f"format.csv.{setting}", cause)), message
        settings[setting] = value
    landing.load()
    assert_rows(hudi_rs.read(landing.table.location), ROWS)


def test_csv_without_a_header_takes_its_names_quote_and_null_from_the_settings(on_disk):
    landing = Landing(on_disk("append", schema=None), "Csv")
    landing.put(as_csv(header=False, null="\\N", quotechar="'"))
    settings = landing.writer.spec["format"]["csv"] = {"quote": "'", "nullValues": ["\\N"]}
    assert "format.csv.header" in landing.stall("BadRecord")
    settings |= {"header": False, "columns": list(ROWS[0])}
    landing.load()
    assert_rows(hudi_rs.read(landing.table.location), ROWS)


def test_a_later_csv_whose_first_row_names_no_column_asks_whether_that_is_a_header(on_disk):
    landing = Landing(on_disk("append", schema=None), "Csv")
    landing.load(b"id,city\na,Lima\n")
    landing.put(b"name,land\nBo,Peru\n")
    assert "format.csv.header" in landing.stall("BadRecord")
    landing.writer.spec["format"]["csv"] = {"header": True}
    landing.load()
    assert [row["land"] for row in hudi_rs.read(landing.table.location) if not row["id"]] == ["Peru"]


def test_a_malformed_csv_row_is_one_bad_record_at_its_line(on_disk):
    landing = Landing(on_disk("append", schema=None), "Csv")
    landing.put(b'id,v\na,"two\nlines"\nshort\nb,x\nlong,x,y\n"stray"quote,x\nc,x\nd,x\ne,x\n', "a.csv")
    assert landing.stall("BadRecord").startswith("a.csv row 4: it has 1 cell")
    landing.keep_dead_letters()
    landing.load()
    landing.table.assert_holds([{"id": "a", "v": "two\nlines"}] + [{"id": key, "v": "x"} for key in "bcde"])
    letters = [b64decode(letter["value"]).strip() for letter in landing.writer.dead_letters()]
    assert letters == [b"short", b"long,x,y", b'"stray"quote,x']


LARGE = {
    "lines in zstd": ("Json", lambda rows: zstd(json_lines(rows))),
    "an array in gzip": ("Json", lambda rows: gzip.compress(json.dumps(rows).encode(), 1)),
    "csv in gzip": ("Csv", lambda rows: gzip.compress(as_csv(rows), 1)),
}


@pytest.mark.parametrize("case", [pytest.param(it, marks=[] if "csv" in it else [pytest.mark.full]) for it in LARGE])
def test_a_large_compressed_file_is_resumed_at_the_row_where_it_stalled(on_disk, case):
    file_format, encode = LARGE[case]
    landing = Landing(table := on_disk("append"), file_format)
    landing.writer.spec["commit"] = {"maxBytes": "1Mi"}
    # Even compressed, the file takes more than one read, and each record has a line end within it.
    rows = padded(events(0, 3000, city="two\nlines"), 1000)
    landing.put(encode([*rows[:2500], rows[2500] | {"ts": "soon"}, *rows[2501:]]), "big")
    assert "field ts" in landing.stall("BadRecord")
    assert len(hudi_rs.read(table.location)) == 2500 and len(landing.writer.batches()) > 1
    landing.put(encode(rows), "big")
    landing.load()
    assert_rows(hudi_rs.read(table.location), rows)


UNREADABLE = {
    "Json": [
        (gzip.compress(json_lines(ROWS))[:-12], "cannot be decompressed"),
        (zstd(json_lines(ROWS))[:-4], "cannot be decompressed"),
        (b'[{"name": "Bo"', "cut short"),
        (gzip.compress(as_csv()), "set format.type to Csv"),
    ],
    "Csv": [(gzip.compress(json_lines(ROWS)), "set format.type to Json"), (b"PAR1\0\0\0\0PAR1", "Parquet")],
    "Parquet": [(as_csv(), "Parquet")],
}


@pytest.mark.parametrize("file_format", UNREADABLE)
def test_a_file_that_is_cut_short_or_in_another_format_is_named(on_disk, file_format):
    landing = Landing(on_disk("append", schema=None), file_format)
    landing.keep_dead_letters()
    for content, cause in UNREADABLE[file_format]:
        landing.put(content, "export")
        message = landing.stall("BadRecord")
        assert "export" in message and cause in message, message
    assert landing.table.location.data_files() == []
