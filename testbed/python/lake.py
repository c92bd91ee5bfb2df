"""`lake.py LOCATION COMMAND [ARGUMENT]...` does to a Delta table what `main` says."""

import contextlib
import json
import os
import sys
import time
from typing import Any

import deltalake  # type: ignore[import-not-found, unused-ignore]


def select(table: Any, sql: str) -> None:
    """Prints the rows of a query on `t`, with a bar between columns."""
    if not table.schema().fields:
        return
    for batch in deltalake.QueryBuilder().register("t", table).execute(sql):
        for row in zip(*(column.to_pylist() for column in batch.columns)):
            print("|".join("NULL" if value is None else str(value) for value in row))


def keep_compacting(table: Any, pause: float) -> None:
    """Prints a line for each compaction, until the parent process is gone."""
    parent = os.getppid()
    while os.getppid() == parent:
        table.update_incremental()
        # It gives up when others are first to commit too often.
        with contextlib.suppress(deltalake.exceptions.CommitFailedError):
            if table.schema().fields and table.optimize.compact()["numFilesRemoved"]:
                print("compacted", flush=True)
        time.sleep(pause)


def main(location: str, *command: str) -> None:
    match command:
        case ["create", schema, properties]:
            deltalake.DeltaTable.create(
                location,
                deltalake.Schema.from_json(schema),
                configuration=json.loads(properties),
                raise_if_key_not_exists=False,
            )
        case ["select", sql]:
            select(deltalake.DeltaTable(location), sql)
        case ["checkpoint", commits]:
            table = deltalake.DeltaTable(location)
            for number in range(int(commits)):
                table.alter.set_table_description(str(number))
            table.create_checkpoint()
        case ["constrain", name, condition]:
            deltalake.DeltaTable(location).alter.add_constraint({name: condition})
        case ["keep-compacting", pause]:
            keep_compacting(deltalake.DeltaTable(location), float(pause))
        case _:
            sys.exit(f"unknown command {command}")


if __name__ == "__main__":
    main(*sys.argv[1:])
