"""Reads ORC files with Apache ORC's C++ library, under filters that it pushes down.

Usage: filtered.py FILTERS FOLDER FILE... For each NAME it writes in FOLDER
NAME.filtered, a line per filter with the rows that were not skipped.
"""

import datetime
import decimal
import sys
from collections.abc import Callable
from pathlib import Path

import pyorc
from pyorc.predicates import Predicate

KINDS: dict[str, tuple[pyorc.TypeKind, Callable[[str], object]]] = {
    "LONG": (pyorc.TypeKind.LONG, int),
    "FLOAT": (pyorc.TypeKind.DOUBLE, float),
    "STRING": (pyorc.TypeKind.STRING, str),
    "BOOLEAN": (pyorc.TypeKind.BOOLEAN, lambda text: text == "true"),
    "DECIMAL": (pyorc.TypeKind.DECIMAL, decimal.Decimal),
    "DATE": (pyorc.TypeKind.DATE, datetime.date.fromisoformat),
    "TIMESTAMP": (pyorc.TypeKind.TIMESTAMP, lambda text: datetime.datetime.fromisoformat(text + "+00:00")),
}


def predicate(name: str, operator: str, kind: str, text: str) -> Predicate:
    type_kind, parse = KINDS[kind]
    column, literal = pyorc.PredicateColumn(type_kind, name, precision=10, scale=2), parse(text)
    return {"=": column == literal, "<": column < literal, ">=": column >= literal, "null": column == None}[operator]  # noqa: E711


def kept(file: Path, fields: list[str]) -> str:
    """Returns the numbers of the rows that a filter lets through, which must be as in a full scan."""
    with file.open("rb") as data:
        columns = ["id", fields[0]]
        whole = [repr(row) for row in pyorc.Reader(data, column_names=columns)]
        rows = list(pyorc.Reader(data, column_names=columns, predicate=predicate(*fields)))
    for row in rows:
        if repr(row) != whole[row[0]]:
            raise ValueError(f"{fields} gave {row} for {whole[row[0]]}")
    return " ".join(str(row[0]) for row in rows)


def main(filters: str, folder: str, *files: str) -> None:
    lines = Path(filters).read_text(encoding="utf-8").splitlines()
    for file in map(Path, files):
        Path(folder, file.name + ".filtered").write_text("".join(kept(file, line.split("\t")) + "\n" for line in lines))


main(*sys.argv[1:])
