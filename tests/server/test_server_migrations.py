"""An index of each stored format becomes the same as a new one, and keeps its rows."""

import contextlib
import re
import sqlite3

import pytest

import released_folder
from programs import ROOT, Daemon

MIGRATIONS = re.findall(r'R"\((.*?)\)"', (ROOT / "server/storage/migrations.cc").read_text(), re.DOTALL)


def connect(folder):
    return contextlib.closing(sqlite3.connect(folder / "index.sqlite"))


def schema(index):
    """The statements that would make it, whatever their spacing."""
    rows = index.execute("SELECT name, sql FROM sqlite_master")
    return {name: "".join((sql or "").split()) for name, sql in rows}


def stored_format(index):
    return index.execute("PRAGMA user_version").fetchone()[0]


def open_and_close(folder):
    assert Daemon(folder).stop() == 0


@pytest.fixture(scope="module")
def new_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    open_and_close(folder)
    with connect(folder) as index:
        yield index


def test_every_migration_is_tested(new_index):
    assert stored_format(new_index) == len(MIGRATIONS)


def test_the_released_migration_has_not_changed(tmp_path):
    with connect(released_folder.unpack(tmp_path)) as released, connect(tmp_path) as made:
        made.executescript(MIGRATIONS[0])
        assert (stored_format(released), schema(released)) == (1, schema(made))


@pytest.mark.parametrize("start", range(1, len(MIGRATIONS) + 1))
def test_an_index_of_each_format_gets_the_schema_of_a_new_one(start, new_index, tmp_path):
    folder = released_folder.unpack(tmp_path)
    with connect(folder) as index:
        # Results are left out, since the daemon rewrites them as it rebuilds the live stacks.
        columns = {table: ", ".join(column[1] for column in index.execute(f"PRAGMA table_info({table})"))
                   for table in ("settings", "frames", "observations", "exclusions", "notes")}
        queries = [f"SELECT {names} FROM {table}" for table, names in columns.items()]
        rows = [set(index.execute(query)) for query in queries]
        index.executescript("".join(MIGRATIONS[1:start]) + f"PRAGMA user_version = {start};")

    open_and_close(folder)
    with connect(folder) as index:
        assert stored_format(index) == len(MIGRATIONS)
        assert schema(index) == schema(new_index)
        assert index.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for query, before in zip(queries, rows):
            assert before and before <= set(index.execute(query)), query
        # The first frame decides the kind, and "planned" has none yet.
        assert dict(index.execute("SELECT id, kind FROM observations")) == {
            "done": "imaging", "going": "imaging", "resumed": "imaging", "planned": ""}
