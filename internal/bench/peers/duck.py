"""Runs each line's job on one DuckDB thread, and answers with a line."""

import glob
import json
import sys
from typing import Any

import duckdb
import pyarrow.dataset

db = duckdb.connect(config={"threads": 1})
db.execute("SET TimeZone = 'UTC'; SET preserve_insertion_order = false")


def attach_orc(location: str) -> None:
    """Makes the table's files the view orc, since DuckDB cannot read them itself."""
    keys = pyarrow.dataset.partitioning(pyarrow.schema([("dt", "string"), ("hr", "string")]), flavor="hive")
    files = glob.glob(location + "/dt=*/hr=*/[!._]*")
    db.register("orc", pyarrow.dataset.dataset(files, format="orc", partitioning=keys, partition_base_dir=location))


for line in sys.stdin:
    job: dict[str, Any] = json.loads(line)
    if job["Stored"] == "orc":
        attach_orc(job["Location"])
    for statement in job["Statements"]:
        rows = db.execute(statement).fetchall()
    print(rows, flush=True)
