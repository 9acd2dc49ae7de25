"""Which line is named, in which loop, and why it got its severity."""

import shutil
import subprocess
import sys

import pytest
from harness import BUILD, FIXED_SAMPLER, MIB, PROGRAMS, SIMULATED, SOURCES, mark_in, place
from pytest import approx
from pytorch import run_script

KEEPS = "kept = []\n\ndef keep():\n    kept.append(b'x' * (1 << 19))\n"
LOOPS = "import time\nfor step in range(100):\n    {}\n    time.sleep(0.005)\n"


def install(gpuleak, files):
    """Returns the environment in which Python finds these as installed packages."""
    for name, text in files.items():
        path = gpuleak.folder / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return {"PYTHONPATH": str(gpuleak.folder / "site-packages")}


def test_a_wrappers_leaking_caller_is_set_apart(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "shared_wrapper", env=SIMULATED)
    error = outcome.only_error()
    assert error["live"] == {"objects": 400, "bytes": 400 * 4096}
    assert place(error["via"]) == mark_in("verdict/shared_wrapper.cpp", "via")
    assert error["loop"]["iterations"] == approx(400, rel=0.03)
    assert " via shared_wrapper.cpp:" in outcome.stderr.splitlines()[0]
    assert gpuleak.run(PROGRAMS / "shared_wrapper", "no_weights", env=SIMULATED).only_error()["via"] is None


def test_the_loop_is_recovered_with_no_marks(gpuleak):
    (gpuleak.folder / "train.py").write_text("""import time
def step(number, kept):
    activations = bytes(1 << 20)
    gradients = bytes(1 << 21)
    if number % 5 == 0:
        kept.append(bytes(1 << 19))
def main():
    model, kept = bytes(1 << 22), []
    for number in range(400):
        step(number, kept)
        time.sleep(0.002)
main()
""")
    outcome = gpuleak.run(sys.executable, gpuleak.folder / "train.py", env=FIXED_SAMPLER)
    error = outcome.only_error()
    assert (error["culprit"]["line"], error["loop"]["frame"]["line"]) == (6, 9)
    assert error["loop"]["iterations"] == approx(400, rel=0.03)
    assert error["loop"]["bytes_per_iteration"] == approx((1 << 19) / 5, rel=0.03)
    assert error["rate"]["bytes_per_step"] is None
    assert "KiB each time round train.py:9" in outcome.stderr.splitlines()[0]


def test_two_functions_small_objects_are_two_findings(gpuleak):
    outcome = gpuleak.run(sys.executable, SOURCES / "verdict/two_object_leaks.py", env=FIXED_SAMPLER)
    sizes = {error["culprit"]["function"]: error["live"]["bytes"] for error in outcome.findings(severity="error")}
    assert sizes == approx({"known": 110 * MIB, "new": 66 * MIB}, rel=0.35)


@pytest.mark.parametrize("options", [["-X", "dev"], ["-X", "tracemalloc"]], ids=" ".join)
def test_small_objects_that_die_are_no_leak_under_pythons_own_hooks(gpuleak, options):
    text = "import sys, tracemalloc\nfor step in range(150):\n    batch = [(n, n / 2) for n in range(5000)]\n"
    text += "    if step == 50: tracemalloc.stop()\nprint(sys.getallocatedblocks() > 5000)"
    outcome = gpuleak.run(sys.executable, *options, "-c", text, env=FIXED_SAMPLER)
    outcome.assert_clean()
    assert outcome.stdout == "True\n"


def test_a_librarys_thread_works_for_the_call_under_way(gpuleak):
    env = install(gpuleak, {"engine/__init__.py": ""})
    library = shutil.copy(PROGRAMS / "libworker_threads.so", gpuleak.folder / "site-packages/engine")
    subprocess.run(["strip", library], check=True)
    start = f"import ctypes\nengine = ctypes.CDLL({library!r})\nengine.start()\n"
    (gpuleak.folder / "job.py").write_text(start + LOOPS.format("engine.compute(ctypes.c_size_t(1 << 19))"))
    error = gpuleak.run(sys.executable, gpuleak.folder / "job.py", env={**env, **FIXED_SAMPLER}).only_error()
    assert (place(error["culprit"]), error["live"]["bytes"]) == (("job.py", 6), approx(50 * MIB, rel=0.02))


def test_an_installed_application_gets_its_lines(gpuleak):
    files = {"app/__init__.py": KEEPS, "app/__main__.py": "import app\n" + LOOPS.format("app.keep()")}
    error = gpuleak.run(sys.executable, "-m", "app", env=install(gpuleak, files)).only_error()
    assert place(error["culprit"]) == ("__init__.py", 4)


def test_an_installed_applications_own_imports_are_no_leak(gpuleak):
    # Each module takes memory that only the resident meter sees, and is busy on the heap meanwhile.
    part = """import ctypes, time
sbrk = ctypes.CDLL(None).sbrk
sbrk.restype = ctypes.c_void_p
ctypes.memset(sbrk(1 << 20), 1, 1 << 20)
for _ in range(30):
    bytes(1 << 17)
    time.sleep(0.001)
"""
    files = {f"app/part{number}.py": part for number in range(40)}
    main = "".join(f"import app.part{number}\n" for number in range(40)) + "import time\ntime.sleep(1)\n"
    env = install(gpuleak, {"app/__init__.py": "", "app/__main__.py": main, **files})
    outcome = gpuleak.run(sys.executable, "-m", "app", env=env)
    outcome.assert_clean()
    assert outcome.findings(severity="warning") == []


def test_an_installed_application_that_runs_in_an_import_is_judged(gpuleak):
    files = {"app/__init__.py": KEEPS, "app/__main__.py": "import app.train\n"}
    files["app/train.py"] = "import app\n" + LOOPS.format("app.keep()")
    error = gpuleak.run(sys.executable, "-m", "app", env=install(gpuleak, files)).only_error()
    assert place(error["culprit"]) == ("__init__.py", 4)


@pytest.mark.parametrize("name", ["my_models", "My-Models", "site-packages/my_models/"])
def test_own_names_an_installed_package_or_a_path(gpuleak, name):
    (gpuleak.folder / "job.py").write_text("import my_models\n" + LOOPS.format("my_models.keep()"))
    env = install(gpuleak, {"my_models/__init__.py": KEEPS})
    outcome = gpuleak.run(sys.executable, gpuleak.folder / "job.py", env=env)
    assert place(outcome.only_error()["culprit"]) == ("job.py", 4)
    assert place(gpuleak.report(outcome.traces, "--own", name).only_error()["culprit"]) == ("__init__.py", 4)


def test_a_stripped_program_in_an_environment_is_judged_like_any_other(gpuleak):
    (gpuleak.folder / "bin").mkdir()
    (gpuleak.folder / "pyvenv.cfg").touch()
    program = shutil.copy(PROGRAMS / "host_leak", gpuleak.folder / "bin")
    subprocess.run(["strip", program], check=True)
    assert gpuleak.run(program, env=FIXED_SAMPLER).only_error()["live"]["bytes"] == approx(150 * MIB, rel=0.02)


def test_compiled_code_is_not_the_users(gpuleak):
    # The compiler's cache is kept, since filling it takes a minute.
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(BUILD / "tests/compiled"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    error = run_script(gpuleak, "verdict/compiled.py", "leak", **cache, **FIXED_SAMPLER).only_error()
    assert place(error["culprit"]) == mark_in("verdict/compiled.py")
    assert error["live"]["bytes"] == approx(150 * MIB, rel=0.35)


def test_explain_lists_what_was_lowered_with_its_bytes_and_its_reason(gpuleak):
    outcome = gpuleak.run(PROGRAMS / "shared_wrapper", options=["--explain"], env=SIMULATED)
    rows = [row for row in outcome.report["processes"][0]["growth"] if row["held"]["resource"] == "device_memory"]
    assert [(row["held"]["bytes"], row["outcome"] == "leak") for row in rows] == [
        (200 * MIB, False),
        (400 * 4096, True),
    ]
    assert all(f"[{row['reason']}] {row['explanation']}" in outcome.text for row in rows)
    assert "What grew" not in gpuleak.report(outcome.traces).text


def test_a_finding_says_which_program_it_is_in(gpuleak):
    command = f"{PROGRAMS / 'host_leak'}; {PROGRAMS / 'ever_larger'}"
    outcome = gpuleak.run("sh", "-c", command, env=SIMULATED)
    assert {error["program"] for error in outcome.findings(severity="error")} == {"host_leak", "ever_larger"}
    assert ", ever_larger)" in outcome.stderr.splitlines()[0]


def test_the_verdict_does_not_depend_on_the_source_files(gpuleak):
    script = shutil.copy(SOURCES / "verdict/loop_styles.py", gpuleak.folder)
    outcome = gpuleak.run(sys.executable, script, "map")
    (gpuleak.folder / "loop_styles.py").unlink()
    before, after = outcome.only_error(), gpuleak.report(outcome.traces).only_error()
    assert (before.pop("culprit")["source"] is None, after.pop("culprit")["source"] is None) == (False, True)
    assert all(before[key] == after[key] for key in ("id", "kind", "reason", "live", "rate", "stack", "summary"))
