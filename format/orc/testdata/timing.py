"""Times Apache ORC's C++ library on the rows of an ORC file.

Usage: timing.py FILE CODEC. Prints the least CPU nanoseconds to write the rows,
the least to read them back, and the least size in bytes, each over the settings
with and without dictionaries.
"""

import sys
import time
from collections.abc import Callable

import pyarrow as pa
from pyarrow import orc


def least_cpu(step: Callable[[], object]) -> int:
    times = []
    for _ in range(3):
        start = time.process_time_ns()
        step()
        times.append(time.process_time_ns() - start)
    return min(times)


def measure(table: pa.Table, codec: str, threshold: float) -> tuple[int, int, int]:
    def write(out: pa.NativeFile) -> None:
        orc.write_table(table, out, compression=codec, batch_size=4096, dictionary_key_size_threshold=threshold)

    out = pa.BufferOutputStream()
    write(out)
    data = out.getvalue()
    writing = least_cpu(lambda: write(pa.MockOutputStream()))
    reading = least_cpu(lambda: orc.ORCFile(pa.BufferReader(data)).read())
    return writing, reading, data.size


def main(path: str, codec: str) -> None:
    table = orc.read_table(path).combine_chunks()
    results = [measure(table, "uncompressed" if codec == "none" else codec, threshold) for threshold in (0.0, 0.8)]
    print(*map(min, zip(*results)))


main(*sys.argv[1:])
