"""A PostgreSQL database of many kinds of table, and random changes to its rows and its schema."""

import json
import random
from dataclasses import dataclass, field

from harness import Row
from harness.debezium import Postgres

ROWS = 60
# A key's declaration, and its values for the number n.
KEYS = [
    ({"id": "integer"}, "n"),
    ({"id": "bigint"}, "n * 10000000000"),
    ({"code": "text"}, "'a,b:' || n"),
    ({"id": "uuid"}, "md5(n::text)::uuid"),
    ({"region": "text", "number": "smallint"}, "'r' || n % 3, n"),
]
VALUES = {
    "smallint": "(random() * 30000)::smallint",
    "integer": "(random() * 2e9)::integer",
    "bigint": "(random() * 9e15)::bigint",
    "real": "floor(random() * 1000) / 4",
    "double precision": "random()",
    "numeric(8,2)": "(random() * 1e5)::numeric(8,2)",
    "numeric(14,2)": "(random() * 1e11)::numeric(14,2)",
    "text": "'größe ' || md5(random()::text)",
    "boolean": "random() < 0.5",
    "date": "date '2020-01-01' + (random() * 2000)::integer",
    "timestamptz": "now() - random() * interval '900 days'",
}
WIDER = {"smallint": "integer", "integer": "bigint", "real": "double precision", "numeric(8,2)": "numeric(14,2)"}
# How PostgreSQL and Spark give a value that JSON would not carry exactly.
SPELLINGS = {
    "numeric": ("{}::text", "string({})"),
    "date": ("{}::text", "string({})"),
    "timestamptz": ("(extract(epoch from {}) * 1e6)::bigint", "unix_micros({})"),
}


@dataclass
class SourceTable:
    name: str
    key: dict[str, str]
    key_values: str
    columns: dict[str, str] = field(default_factory=dict)

    def in_key_order(self, rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: [row[name] for name in self.key])

    def select_list(self, for_spark: bool) -> str:
        def spelled(name: str, kind: str) -> str:
            return SPELLINGS.get(kind.split("(")[0], ("{}", "{}"))[for_spark].format(name)

        return ", ".join(f"{spelled(name, kind)} as {name}" for name, kind in (self.key | self.columns).items())


class Workload:
    def __init__(self, database: Postgres, seed: int) -> None:
        self.tables: list[SourceTable] = []
        self._database = database
        self._random = random.Random(seed)
        self._columns_made = 0

    def create_table(self) -> None:
        number = len(self.tables)
        name = f"Table_{number}" if number % 7 == 3 else f"table_{number}"
        table = SourceTable(name, *KEYS[number % len(KEYS)])
        table.columns = dict(self._new_column() for _ in range(4))
        declared = [f"{name} {kind}" for name, kind in (table.key | table.columns).items()]
        declared[-1] += " not null"
        self._database.run(f'create table "{name}" ({", ".join(declared)}, primary key ({", ".join(table.key)}))')
        self.tables.append(table)
        self._database.run(self._insert(table))

    def change_rows(self, statements: int) -> None:
        kinds = [self._insert, self._update, self._update, self._delete]
        chosen = (self._random.choice(kinds)(self._random.choice(self.tables)) for _ in range(statements))
        self._database.run(";".join(chosen))

    def add_column(self) -> None:
        table, (name, kind) = self._random.choice(self.tables), self._new_column()
        table.columns[name] = kind
        self._alter(table, f"add column {name} {kind}")

    def drop_column(self) -> None:
        table = self._random.choice([table for table in self.tables if len(table.columns) > 2])
        name = self._random.choice(list(table.columns))
        del table.columns[name]
        self._alter(table, f"drop column {name}")

    def widen_column(self) -> None:
        narrow = [(table, name) for table in self.tables for name, kind in table.columns.items() if kind in WIDER]
        table, name = self._random.choice(narrow)
        table.columns[name] = WIDER[table.columns[name]]
        self._alter(table, f"alter column {name} type {table.columns[name]}")

    def truncate(self) -> None:
        table = self._random.choice(self.tables)
        self._database.run(f'begin; {self._update(table)}; truncate "{table.name}"; {self._insert(table)}; commit')

    def rows(self, table: SourceTable) -> list[Row]:
        query = f'select row_to_json(t) from (select {table.select_list(for_spark=False)} from "{table.name}") t'
        return [json.loads(row) for [row] in self._database.run(query)]

    def _new_column(self) -> tuple[str, str]:
        self._columns_made += 1
        return f"c{self._columns_made}", self._random.choice(list(VALUES))

    def _alter(self, table: SourceTable, change: str) -> None:
        # Only a change of a row shows the new schema.
        self._database.run(f'alter table "{table.name}" {change}; {self._insert(table)}; {self._update(table)}')

    def _insert(self, table: SourceTable) -> str:
        first, values = self._random.randrange(ROWS), ", ".join(VALUES[kind] for kind in table.columns.values())
        return (
            f'insert into "{table.name}" ({", ".join(table.key | table.columns)}) select {table.key_values}, {values} '
            f"from generate_series({first}, {first + 15}) n on conflict do nothing"
        )

    def _update(self, table: SourceTable) -> str:
        name, kind = self._random.choice(list(table.columns.items()))
        return f'update "{table.name}" set {name} = {VALUES[kind]} where random() < 0.4'

    def _delete(self, table: SourceTable) -> str:
        return f'delete from "{table.name}" where random() < 0.2'
