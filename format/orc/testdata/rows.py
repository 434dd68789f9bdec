"""Reads ORC files with Apache ORC's C++ library.

Usage: rows.py FOLDER FILE... For each NAME it writes in FOLDER NAME.rows, a line
of text per row, and NAME, the same rows from the library's own writer.
"""

import base64
import datetime
import struct
import sys
from pathlib import Path

import pyarrow as pa
from pyarrow import orc


def text(v: pa.Scalar, padded: bool = False) -> str:
    kind = v.type
    if not v.is_valid:
        return "null"
    if pa.types.is_struct(kind):
        return "[" + " ".join(text(field, name == "code") for name, field in v.items()) + "]"
    if pa.types.is_map(kind):
        return "[" + " ".join(sorted(f"{text(e[0])}={text(e[1])}" for e in v.values)) + "]"
    if pa.types.is_list(kind):
        return "[" + " ".join(map(text, v.values)) + "]"
    if pa.types.is_timestamp(kind):
        seconds, nanos = divmod(v.value, 10**9)
        return f"{datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)}" + f".{nanos:09}".rstrip("0").rstrip(".")
    if pa.types.is_floating(kind):
        number = v.as_py()
        return str(struct.unpack("q", struct.pack("d", number if number == number else float("nan")))[0])
    if pa.types.is_decimal(kind):
        return str(int(f"{v.as_py():f}".replace(".", "")))
    if pa.types.is_string(kind) or pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        data = v.as_buffer().to_pybytes()
        return base64.b64encode(data.rstrip(b" ") if padded else data).decode()
    return str(v.as_py()).lower()


def main(folder: str, *files: str) -> None:
    for file in map(Path, files):
        table = orc.read_table(file)
        Path(folder, file.name + ".rows").write_text("".join(text(row) + "\n" for row in table.to_struct_array()))
        codec = file.stem.split("-")[0].replace("none", "uncompressed")
        version = "0.11" if "merged" in file.name else "0.12"
        orc.write_table(table, str(Path(folder, file.name)), compression=codec, file_version=version, dictionary_key_size_threshold=0.8)


main(*sys.argv[1:])
