"""resolve.py: reads [families, symbols, versions] as JSON, and prints the symbols that the resolver gives for each."""

import ctypes
import json
import sys
from collections import defaultdict

cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)


def library_at(address):
    found = (ctypes.c_char_p * 4)()
    libc.dladdr(ctypes.c_void_p(address), found)
    return (found[0] or b"").decode().rpartition("/")[2]


families, symbols, versions = json.load(sys.stdin)
names_at = defaultdict(list)
for symbol in symbols:
    if hasattr(cuda, symbol):
        names_at[ctypes.cast(getattr(cuda, symbol), ctypes.c_void_p).value].append(symbol)

answers = {}
for family in families:
    for version in versions:
        for flags in (0, 1, 2):
            function, status = ctypes.c_void_p(), ctypes.c_int()
            arguments = ctypes.byref(function), version, ctypes.c_uint64(flags), ctypes.byref(status)
            result = cuda.cuGetProcAddress_v2(family.encode(), *arguments)
            answers[f"{family} {version} {flags}"] = {
                "result": [result, status.value],
                "symbols": names_at[function.value],
                "library": function.value and library_at(function.value),
            }
json.dump(answers, sys.stdout)
