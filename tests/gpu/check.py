"""Runs planted leaks and their fixed twins on a real GPU, and prints what was expected against what was found."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from dataclasses import astuple
from itertools import chain
from pathlib import Path

from cases import CASES
from compare import FAIL, NOT_RUN, PASS, Row, expectation
from kit import Kit
from runner import DOCTOR, OVERHEAD, Runner

ROOT = Path(__file__).resolve().parents[2]
SECONDS = 450
EXIT_FAILED, EXIT_INCOMPLETE = 1, 3


def output_of(*command):
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def built_product():
    if "GPULEAK_BUILD" in os.environ:
        return Path(os.environ["GPULEAK_BUILD"]).resolve()
    build = ROOT / "build"
    for command in ([ROOT / "scripts/setup"], ["cmake", "-S", ROOT, "-B", build], ["cmake", "--build", build]):
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            sys.exit("gpu-check: cannot build here; run `scripts/gpu-check --pack` elsewhere and carry the kit")
    return build


def pack(kit):
    programs = list(dict.fromkeys(case.program for case in CASES))
    version = output_of("git", "-C", ROOT, "describe", "--always", "--dirty") or "unknown commit"
    kit.pack(built_product(), programs, version)
    print(f"Packed {kit.folder} ({kit.size() / (1 << 20):.1f} MiB)")
    missing = {program.name: reason for program in programs if (reason := kit.why_missing(program))}
    for name, reason in missing.items():
        print(f"  without {name}: {reason}")
    return EXIT_INCOMPLETE if missing else 0


def print_table(cases, runner, with_doctor=False, with_overhead=False):
    """Row by row, so that a check that is cut short has said what it knew."""
    case_width = max(len(case.name) for case in [*cases, DOCTOR, OVERHEAD])
    expected_width = max((len(expectation(case, "leak")) for case in cases), default=0)
    widths = (case_width, len("fixed"), len(NOT_RUN), expected_width, 0)

    def show(row):
        print("  ".join(cell.ljust(width) for cell, width in zip(astuple(row), widths)), flush=True)

    show(Row("case", "twin", "result", "expected", "found"))
    results = Counter()
    doctor = [runner.check_doctor()] if with_doctor else []
    overhead = [runner.check_overhead()] if with_overhead else []
    for row in chain(doctor, overhead, chain.from_iterable(map(runner.check, cases))):
        show(row)
        results[row.result] += 1
    print(f"\n{results[PASS]} passed, {results[FAIL]} failed, {results[NOT_RUN]} not run")
    return EXIT_FAILED if results[FAIL] else EXIT_INCOMPLETE if results[NOT_RUN] else 0


def main():
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="run only the cases whose name has one of these")
    parser.add_argument("--pack", action="store_true", help="make build-gpu-kit/ anew and stop; needs no GPU")
    parser.add_argument("--log", type=Path, metavar="FILE", help="for all output and reports (default: in the kit)")
    options = parser.parse_args()

    def is_chosen(case):
        return any(word in case.name for word in options.words or [""])

    cases = list(filter(is_chosen, CASES))
    if not cases and not is_chosen(DOCTOR) and not is_chosen(OVERHEAD):
        parser.error(f"no such case; there are: {', '.join(case.name for case in [DOCTOR, OVERHEAD, *CASES])}")

    kit = Kit(ROOT / "build-gpu-kit")
    if options.pack:
        return pack(kit)
    if not kit.label.exists():
        pack(kit)
    log_path = options.log or kit.folder / "check.log"
    gpus = output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").splitlines()
    print(f"gpuleak: {kit.label.read_text()}")
    print(f"GPU:     {'; '.join(gpus) or 'nvidia-smi shows none'}")
    print(f"Log:     {log_path}\n")
    with log_path.open("w") as log:
        return print_table(cases, Runner(kit, log, SECONDS), is_chosen(DOCTOR), is_chosen(OVERHEAD))


if __name__ == "__main__":
    sys.exit(main())
