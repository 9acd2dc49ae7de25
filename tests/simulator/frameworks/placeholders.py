"""placeholders.py LIBRARIES OUTPUT STAND_IN_FOLDER...: lets a framework load without gigabytes of NVIDIA's libraries.

Builds one library in OUTPUT, under the name of each NVIDIA library that those in LIBRARIES need and that has no
stand-in. It defines every NVIDIA function that they import and no stand-in has. Each says so when called, and fails.
"""

import re
import subprocess
import sys
from pathlib import Path

NVIDIA_LIBRARY = re.compile(r"lib(cu|nv|nccl)")
NVIDIA_SYMBOL = re.compile(r"_*(cu(?!rl|serid)|nv|nccl)")
# TensorFlow uses no GPU unless it can open each of these.
OPENED = {"libcufft.so.11", "libcusolver.so.11", "libcusparse.so.12"}
PROLOGUE = r"""
#include <stdio.h>
static int refuse(const char* name, int* told) {
  if (!*told) fprintf(stderr, "simulated GPU: %s is not simulated\n", name);
  *told = 1;
  return 999; /* "unknown error" to CUDA and CUPTI, and not success to the others */
}
#define FAILS(name) int name(void) { static int told; return refuse(#name, &told); }
#define HAS_NO_VERSION(name) size_t name(void) { return 0; }
#define DESCRIBES(name) const char* name(void) { return "not simulated"; }
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols(libraries, which):
    """(name, version) for each dynamic symbol."""
    lines = output_of("nm", "--dynamic", which, *libraries).splitlines()
    return {line.split()[-1].partition("@")[::2] for line in lines if " " in line and not line.endswith(":")}


def needed_by(libraries):
    return set(re.findall(r"NEEDED +(\S+)", output_of("objdump", "--private-headers", *libraries)))


def definition_of(name):
    if name == "cudnnGetVersion":  # asked even with cuDNN off
        return f"HAS_NO_VERSION({name})\n"
    if name.endswith(("GetErrorString", "GetErrorName")):  # these return a text, not a status
        return f"DESCRIBES({name})\n"
    return f"FAILS({name})\n"


def main(folder, output, *stand_in_folders):
    libraries = sorted(folder.glob("*.so*"))
    stand_ins = [library for folder in stand_in_folders for library in folder.glob("lib*.so.*")]
    present = {library.name for library in libraries + stand_ins}
    needed = needed_by(libraries) | (OPENED if folder.name == "tensorflow" else set())
    missing_libraries = sorted(filter(NVIDIA_LIBRARY.match, needed - present))

    imported = {pair for pair in symbols(libraries, "--undefined-only") if NVIDIA_SYMBOL.match(pair[0])}
    defined = symbols(libraries + stand_ins, "--defined-only")
    # A stand-in counts only for the version that it is of: one of CUDA 13 does nothing for a library that wants 11.
    provided = {(name, version.lstrip("@")) for name, version in defined} | {(name, "") for name, _ in defined}
    missing_symbols = sorted({name for name, _ in imported - provided})
    versions = sorted({version for _, version in imported if version})

    output.mkdir(parents=True, exist_ok=True)
    source, script, library = (output / name for name in ("missing.c", "missing.map", "libnot_simulated.so"))
    for old in output.glob("lib*"):
        old.unlink()
    for name in missing_libraries:
        (output / name).symlink_to(library.name)
    source.write_text(PROLOGUE + "".join(map(definition_of, missing_symbols)))
    # The loader checks that each version exists, and then accepts a symbol that has none.
    script.write_text("".join(f"{version} {{}};\n" for version in versions or ["none"]))
    output_of("cc", "-shared", "-fPIC", "-o", library, source, f"-Wl,--version-script={script}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
