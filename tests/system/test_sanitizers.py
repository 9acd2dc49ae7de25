"""A program that was built with a sanitizer runs, and gets its verdict on the GPU."""

import subprocess
from itertools import product

import pytest
from harness import BUILD, ROOT, SIMULATED, SOURCES, TIMEOUT, mark_in, place

SOURCE = "faults/forgets_buffers.c"
# clang has no shared runtime for LeakSanitizer alone, and gcc 12's static one aborts at start even untraced.
BUILDS = [
    *product(("gcc", "clang"), ("address", "thread"), ("shared", "static")),
    ("gcc", "leak", "shared"),
    ("clang", "leak", "static"),
]
# The simulated driver's address space must fit the sanitizers' layouts.
ENVIRONMENT = {**SIMULATED, "SIMULATED_CUDA_ADDRESS_SPACE": "64G"}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT).stdout.strip()


def build(folder, compiler, sanitizer, runtime):
    if compiler == "gcc":
        flags = [f"-static-lib{sanitizer[0]}san"] if runtime == "static" else []
    else:
        flags = ["-shared-libsan", f"-Wl,-rpath,{output_of('clang', '-print-runtime-dir')}"] * (runtime == "shared")
    if (compiler, sanitizer, runtime) == ("clang", "thread", "shared"):
        # Traced or not, this runtime crashes in libstdc++'s constructor unless it has been started before.
        start = 'void __tsan_init(void); __attribute__((section(".preinit_array"))) void (*start)(void) = __tsan_init;'
        (folder / "start.c").write_text(start)
        flags.append(folder / "start.c")
    headers = f"-I{output_of(ROOT / 'scripts/locate', 'cuda')}/include"
    driver = BUILD / "tests/simulator/libcuda.so.1"
    output_of(
        compiler,
        "-O1",
        "-g",
        f"-fsanitize={sanitizer}",
        *flags,
        headers,
        SOURCES / SOURCE,
        driver,
        "-o",
        folder / "job",
    )
    return folder / "job"


@pytest.mark.parametrize(("compiler", "sanitizer", "runtime"), BUILDS)
def test_it_runs_and_is_judged(gpuleak, compiler, sanitizer, runtime):
    program = build(gpuleak.folder, compiler, sanitizer, runtime)
    outcome = gpuleak.run(program, env=ENVIRONMENT)
    assert outcome.report["command_status"] == 0, outcome.stderr
    assert "Sanitizer" not in outcome.stderr
    error = outcome.only_error()
    assert (place(error["culprit"]), error["live"]["objects"]) == (mark_in(SOURCE), 10)
    assert outcome.report["coverage"]["driver"]["seen"]
    assert ("host sampling is off" in outcome.text) == (runtime == "static")

    with gpuleak.running(program, "fixed", env=ENVIRONMENT) as (job, traces):
        assert job.wait(TIMEOUT) == 0
    gpuleak.report(traces, "--require", "cuda").assert_clean()
