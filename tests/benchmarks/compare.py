"""Measures gpuleak beside heaptrack and memray. scripts/benchmark is the way to run it.

Times are CPU seconds, the least of several runs; the variants take turns, so that load falls on all alike. A cost per
unit is the slope between a short run and a long one, which leaves start-up out. The second process in which
heaptrack interprets its trace counts toward no target.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("GPULEAK_BUILD", ROOT / "build")).resolve()
MALLOC, CUDA, GL = (
    BUILD / "tests/benchmarks" / n for n in ("deep_stack_events", "deep_stack_events_cuda", "gl_frames")
)
HEAPTRACK = Path("/usr/lib/heaptrack")
ENVIRONMENT = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "tests/simulator"), "EGL_PLATFORM": "surfaceless"}
MIB = 1 << 20
TRACED = {"LD_PRELOAD": str(BUILD / "lib/libgpuleak.so"), "GPULEAK_OUTPUT": "traces"}
HEAPTRACKED = {"LD_PRELOAD": str(HEAPTRACK / "libheaptrack_preload.so"), "DUMP_HEAPTRACK_OUTPUT": "pipe"}
MEMRAY = [sys.executable, "-m", "memray", "run", "--native", "--quiet", "--force", "-o", "memray.bin"]


@dataclass(order=True)
class Usage:
    seconds: float
    interpreter_seconds: float
    output: str


def wait_for(process):
    """Its CPU seconds."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime


def run(command, env=None):
    if env is TRACED:
        shutil.rmtree("traces", ignore_errors=True)
    # What heaptrack's launcher puts at the other end of its pipe.
    interpret = f"exec {HEAPTRACK}/libexec/heaptrack_interpret <pipe >/dev/null 2>&1"
    interpreter = subprocess.Popen(interpret, shell=True) if env is HEAPTRACKED else None
    with tempfile.TemporaryFile("w+") as output:
        job = subprocess.Popen(map(str, command), env={**ENVIRONMENT, **(env or {})}, stdout=output, stderr=output)
        seconds = wait_for(job)
        output.seek(0)
        if job.returncode != 0:
            if interpreter:
                interpreter.kill()
            sys.exit(f"{command} failed:\n{output.read()}")
        return Usage(seconds, wait_for(interpreter) if interpreter else 0, output.read())


def peak_mib(command, env=None):
    """Through time(1), because a child of this process would start with this process's peak."""
    variables = [f"{name}={value}" for name, value in (env or {}).items()]
    if env is TRACED:
        shutil.rmtree("traces", ignore_errors=True)
    return int(run(["time", "-f", "%M", "env", *variables, *command]).output.split()[-1]) / 1024


def fastest(rounds, *variants):
    """The fastest run of each (command, environment)."""
    return [min(runs) for runs in zip(*([run(*variant) for variant in variants] for _ in range(rounds)))]


def side_by_side(rounds, *variants):
    """For each variant after the first, the median of its CPU time over the first's.

    They run at once on one core, so that every change in the machine's pace falls on all alike.
    """
    pinned = [(["taskset", "-c", max(os.sched_getaffinity(0)), *command], *env) for command, *env in variants]
    with ThreadPoolExecutor(len(pinned)) as pool:
        turns = [list(pool.map(lambda variant: run(*variant).seconds, pinned)) for _ in range(rounds)]
    return [statistics.median(turn[index] / turn[0] for turn in turns) for index in range(1, len(variants))]


def least(rounds, *variants):
    return [usage.seconds for usage in fastest(rounds, *variants)]


def added_per_unit(rounds, program, env, units, arguments):
    """Seconds in the program's own process, and in heaptrack's interpreter."""
    variants = [([program, *arguments(count)], tracer) for tracer in (None, env) for count in (48, 48 + units)]
    bare_short, bare_long, short, long = fastest(rounds, *variants)
    added = (long.seconds - short.seconds) - (bare_long.seconds - bare_short.seconds)
    return added / units, (long.interpreter_seconds - short.interpreter_seconds) / units


def row(work, figures, target=None, met=None):
    print(f"{work}: {figures}" + (f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""), flush=True)


def against_heaptrack(work, rounds, units, arguments, share):
    ours, _ = added_per_unit(rounds, CUDA, TRACED, units, arguments)
    theirs, interpreter = added_per_unit(rounds, MALLOC, HEAPTRACKED, units, arguments)
    figures = f"+{ours * 1e6:.3f} us, heaptrack +{theirs * 1e6:.3f} us, ratio {ours / theirs:.3f}"
    figures += f" ({ours / (theirs + interpreter):.3f} with its interpreter)"
    row(work, figures, f"1/{share}", ours <= theirs / share)


def pairs(rounds):
    against_heaptrack("pair, 1 thread", rounds, 1_000_000, lambda count: [count, 1], 4)
    against_heaptrack("pair, 2 threads", rounds, 1_000_000, lambda count: [count, 2], 4)


def threads(rounds):
    against_heaptrack("new thread", rounds, 2000, lambda count: [4 * count, 1, 4], 15)
    few, many = (peak_mib([CUDA, 4 * count, 1, 4], TRACED) for count in (20_000, 60_000))
    row("peak memory after 20,000 and 60,000 threads", f"{few:.1f} and {many:.1f} MiB")


def python(rounds):
    churn = [sys.executable, HERE / "python_churn.py"]
    ours, again = side_by_side(rounds, (churn,), (churn, TRACED), (churn,))
    bare, *peers = least(1 + rounds // 3, (churn,), (churn, HEAPTRACKED), ([*MEMRAY, churn[1]],))
    heaptrack, memray = (seconds / bare for seconds in peers)
    figures = f"{ours:.3f}x (untraced again {again:.3f}x), heaptrack {heaptrack:.2f}x, memray {memray:.2f}x"
    row("python_churn", figures, "1.05x", ours <= 1.05)


def tensors(rounds):
    def per_tensor(variables, *arguments):
        command = [ROOT / "scripts/simulate-gpu", "env", *variables, "python", HERE / "tensor_churn.py", *arguments]
        return float(run(command).output.split()[-1])

    traced = [f"{name}={value}" for name, value in TRACED.items()]
    turns = ([per_tensor([]), per_tensor(traced), per_tensor([], "history")] for _ in range(max(1, rounds // 2)))
    bare, ours, history = (min(times) * 1e6 for times in zip(*turns))
    figures = f"{bare:.2f} us, +{ours - bare:.2f} us, _record_memory_history +{history - bare:.2f} us"
    row("PyTorch tensor", figures, "less", ours < history)


def gl(rounds):
    def ratios(*arguments):
        ours, again = side_by_side(rounds, *(([GL, *arguments], tracer) for tracer in (None, TRACED, None)))
        return ours, f"{ours:.3f}x (untraced again {again:.3f}x)"

    frames, figures = ratios("frames", 10_000)
    row("GL frame", figures, "1.02x", frames <= 1.02)
    row("GL call with no hook", ratios("unhooked", 500_000_000)[1])


def start(rounds):
    nothing = [BUILD / "tests/programs/nothing"]
    bare, ours, heaptrack = (
        1000 * s for s in least(10 * rounds, (nothing,), (nothing, TRACED), (nothing, HEAPTRACKED))
    )
    row("start-up", f"+{ours - bare:.2f} ms, heaptrack +{heaptrack - bare:.2f} ms", "3 ms", ours - bare <= 3)


def trace_and_report(rounds, count):
    """For that many pairs: MiB of trace, MiB that tracing adds to the process, and the report's seconds and MiB."""
    memory = peak_mib([CUDA, count], TRACED) - peak_mib([CUDA, 1000])
    size = sum(path.stat().st_size for path in Path("traces").iterdir()) / MIB
    command = [BUILD / "bin/gpuleak", "report", "traces"]
    return size, memory, least(rounds, (command,))[0], peak_mib(command)


def report(rounds):
    small, large = (trace_and_report(rounds, count) for count in (5_000_000, 50_000_000))
    for what, unit, few, many in zip(("trace", "added memory", "report"), ("MiB", "MiB", "s"), small, large):
        met = many <= 3 * few and (unit != "MiB" or many <= 64)
        row(f"{what}, 5 and 50 million pairs", f"{few:.3f} and {many:.3f} {unit}", "3x, 64 MiB", met)
    run(["heaptrack", "-o", "heaptrack", MALLOC, 5_000_000])
    command = ["heaptrack_print", *Path().glob("heaptrack.*")]
    seconds, memory = least(rounds, (command,))[0], peak_mib(command)
    figures = f"{small[2]:.3f} s and {small[3]:.0f} MiB, heaptrack_print {seconds:.3f} s and {memory:.0f} MiB"
    row("report on 10 million events", figures, "1/4, no more memory", small[2] <= seconds / 4 and small[3] <= memory)


def main():
    parts = {part.__name__: part for part in (pairs, threads, python, tensors, gl, start, report)}
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.rounds < 1 or not set(options.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}, and --rounds is at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.mkfifo("pipe")
        for name in options.parts or parts:
            parts[name](options.rounds)


if __name__ == "__main__":
    main()
