"""Prints the least CPU time, in nanoseconds, that one DuckDB thread takes for a statement."""

import sys
import time

import duckdb


def cpu_ns(db: duckdb.DuckDBPyConnection, statement: str) -> int:
    began = time.process_time_ns()
    db.execute(statement).fetchall()
    return time.process_time_ns() - began


def main(statement: str) -> None:
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    print(min(cpu_ns(db, statement) for _ in range(3)))


if __name__ == "__main__":
    main(sys.argv[1])
