"""The dump that spares a first start Prefect's migrations."""

import re
import sqlite3
from contextlib import closing
from importlib.resources import files

import pytest

from referee.deployments import empty_database


def query(folder, statement):
    with closing(sqlite3.connect(folder / empty_database.NAME)) as database, database:
        return database.execute(statement).fetchall()


def test_it_is_at_a_revision_that_prefect_knows_and_never_replaces_a_database(tmp_path):
    (tmp_path / f"{empty_database.NAME}.part").write_text("left by a crash")
    empty_database.create_unless_present(tmp_path)
    ((revision,),) = query(tmp_path, "select * from alembic_version")
    migrations = files("prefect") / "server/database/_migrations/versions/sqlite"
    assert any(f"_{revision}_" in migration.name for migration in migrations.iterdir())

    query(tmp_path, "create table mine (name)")
    empty_database.create_unless_present(tmp_path)
    assert query(tmp_path, "select * from mine") == []


@pytest.mark.slow
def test_it_ends_as_prefects_own_migrations_do(tmp_path):
    """The order of a table's constraints differs from one run of the migrations to the next."""
    schemas = []
    for folder in (tmp_path / "loaded", tmp_path / "migrated"):
        folder.mkdir()
        if folder.name == "loaded":
            empty_database.create_unless_present(folder)
        empty_database.migrate(folder)
        schemas.append(sorted(sorted(re.findall(r"\w+", statement)) for statement in empty_database.dump(folder)))
    assert schemas[0] == schemas[1]
