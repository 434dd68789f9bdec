"""Runs each line's job on one DuckDB thread, and answers with a line."""

import glob
import json
import sys
from typing import Any

import duckdb
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet

db = duckdb.connect(config={"threads": 1})
db.execute("SET TimeZone = 'UTC'; SET preserve_insertion_order = false; SET enable_progress_bar = false")


def codec(file: str, stored: str) -> str:
    if stored == "orc":
        return pyarrow.orc.ORCFile(file).compression
    return pyarrow.parquet.read_metadata(file).row_group(0).column(0).compression


def attach(location: str, stored: str) -> None:
    """Makes an hourly table's files, which must be in snappy, the view "written"."""
    files = glob.glob(location + "/dt=*/hr=*/[!._]*")
    if (codecs := {codec(file, stored) for file in files}) != {"SNAPPY"}:
        sys.exit(f"the files of {location} are in {codecs}")
    keys = pyarrow.dataset.partitioning(pyarrow.schema([("dt", "string"), ("hr", "string")]), flavor="hive")
    db.register("written", pyarrow.dataset.dataset(files, format=stored, partitioning=keys, partition_base_dir=location))


for line in sys.stdin:
    job: dict[str, Any] = json.loads(line)
    if job["Topic"]:
        attach(job["Location"], job["Stored"])
    for statement in job["Statements"]:
        rows = db.execute(statement).fetchall()
    print(rows, flush=True)
