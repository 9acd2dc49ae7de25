"""static_runtime.py PACKAGES: prints, as JSON, where each library has the functions of a cudart that is linked into it.

The real cudart cannot start on the simulated driver, so on_simulator.py sends those functions to the stand-in. They
may have no symbols, but each loads the address of its own name, to give to profilers.
"""

import bisect
import json
import re
import subprocess
import sys
from pathlib import Path

NAME = re.compile(rb"(?<=\0)cuda[A-Z]\w+(?=\0)")
LOAD_ADDRESS = re.compile(rb"(?=[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.DOTALL)
IN_EVERY_CUDART = b"CUDA driver is a stub library"


def function_starts(library):
    frames = subprocess.run(["readelf", "--debug-dump=frames", library], capture_output=True, text=True).stdout
    return sorted(int(start, 16) for start in re.findall(r"FDE .*pc=(\w+)\.\.", frames))


def entry_points(library):
    """Names by offset. Code and constants lie in memory as they do in the file."""
    data = library.read_bytes()
    if IN_EVERY_CUDART not in data:
        return {}
    names = {match.start(): match[0].decode() for match in NAME.finditer(data)}
    starts = function_starts(library)
    found = {}
    for load in LOAD_ADDRESS.finditer(data):
        name = names.get(load.start() + 7 + int.from_bytes(load[1], "little", signed=True))
        if name is not None:
            found.setdefault(starts[bisect.bisect(starts, load.start()) - 1], set()).add(name)
    return {start: names.pop() for start, names in found.items() if len(names) == 1}


if __name__ == "__main__":
    libraries = (path for pattern in ("*.so", "*.so.[0-9]*") for path in Path(sys.argv[1]).rglob(pattern))
    tables = {str(library.resolve()): entry_points(library) for library in libraries}
    print(json.dumps({library: table for library, table in tables.items() if table}))
