"""Prints this CPython's row of cpython/loops/opcodes.cpp, from its own `dis` and `opcode` modules."""

import dis
import opcode
import sys

STOPS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "INTERPRETER_EXIT"}
ALWAYS_JUMP = {"JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
ROLES = {
    "FOR_ITER": "f",
    "EXTENDED_ARG": "x",
    "NOP": "n",
    "YIELD_VALUE": "y",
    "CALL": "c",
    "LOAD_CONST": "k",
    "LOAD_SMALL_INT": "m",
    "JUMP_BACKWARD_NO_INTERRUPT": "w",
    "INSTRUMENTED_LINE": "l",
    "INSTRUMENTED_INSTRUCTION": "i",
    "ENTER_EXECUTOR": "?",
}
NUMBERS = getattr(dis, "_all_opmap", opcode.opmap)
NAMES = {number: name for name, number in NUMBERS.items()}


def role_of(name):
    if name in ROLES:
        return ROLES[name]
    if name in STOPS:
        return "s"
    if NUMBERS[name] in opcode.hasjabs:
        return "A" if name in ALWAYS_JUMP else "a"
    if NUMBERS[name] in opcode.hasjrel and name != "END_ASYNC_FOR":
        letter = "b" if "BACKWARD" in name else "j"
        return letter.upper() if name in ALWAYS_JUMP else letter
    return "."


def entry_of(number):
    if number not in NAMES:
        return "000?"
    name = getattr(dis, "deoptmap", {}).get(NAMES[number], NAMES[number])
    if name.replace("INSTRUMENTED_", "") in NUMBERS:
        name = name.replace("INSTRUMENTED_", "")
    caches = getattr(opcode, "_inline_cache_entries", {})
    count = caches[NUMBERS[name]] if isinstance(caches, list) else caches.get(name, 0)
    return f"{NUMBERS[name]:02x}{count:x}{role_of(name)}"


print(f"    // 3.{sys.version_info.minor}")
for first in range(0, 256, 22):
    entries = "".join(entry_of(number) + " " for number in range(first, min(first + 22, 256)))
    print(f'    "{entries}"' + ("," if first + 22 >= 256 else ""))
