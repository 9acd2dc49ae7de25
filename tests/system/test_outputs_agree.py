"""Every output agrees with the exit status, and none depends on another."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from harness import GPULEAK, INCONCLUSIVE, LEAK, OWN_FAILURE, PROGRAMS, ROOT, SIMULATED, SOURCES
from manual import commands_of

LIFETIME = PROGRAMS / "lifetime"
FILES = ["--json", "out.json", "--junit", "out.xml"]


def run(gpuleak, *arguments, **variables):
    return gpuleak.invoke("run", "-o", "traces", *FILES, *arguments, env={**SIMULATED, **variables})


def junit_fails(gpuleak):
    suite = ElementTree.parse(gpuleak.folder / "out.xml").find("testsuite")
    counts = [len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "error")]
    assert [int(suite.get(name)) for name in ("failures", "errors")] == counts
    return any(counts)


@pytest.mark.parametrize(
    ("command", "fail_on", "status", "why"),
    [
        ([LIFETIME, "leak"], "leak", LEAK, ""),
        ([LIFETIME, "leak"], "none", 0, "exit status 0, since --fail-on none leaves out leak"),
        ([LIFETIME, "leak"], "high_water", 0, "--fail-on high_water leaves out leak"),
        ([LIFETIME, "work"], "leak", 0, ""),
        ([LIFETIME, "work"], "unmatched", LEAK, "this fails --fail-on unmatched"),
        ([LIFETIME, "work", "fail"], "none", 7, "the command failed"),
        (["true"], "inconclusive", INCONCLUSIVE, ""),
        (["true"], "leak", 0, "--fail-on leak leaves out inconclusive"),
    ],
    ids=range(8),
)
def test_each_form_has_the_status_and_the_first_line_says_why(gpuleak, command, fail_on, status, why):
    done = run(gpuleak, "--fail-on", fail_on, "--", *command, GITHUB_ACTIONS="true")
    assert (done.returncode, junit_fails(gpuleak)) == (status, status != 0), done.stderr
    assert json.loads((gpuleak.folder / "out.json").read_text())["gate"]["status"] == status
    assert why in done.stderr.splitlines()[0]
    assert ("::error" in done.stderr) == (status == LEAK)
    again = gpuleak.invoke("report", "traces", "--fail-on", fail_on, *FILES)
    assert junit_fails(gpuleak) == (again.returncode != 0)


@pytest.mark.parametrize(("mode", "status"), [("leak", LEAK), ("work", 0)])
def test_an_unwritable_step_summary_costs_nothing(gpuleak, mode, status):
    done = run(gpuleak, "--", LIFETIME, mode, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="/nowhere/summary")
    assert (done.returncode, junit_fails(gpuleak)) == (status, status != 0)
    assert "no step summary: cannot write /nowhere/summary" in done.stderr


@pytest.mark.parametrize(("mode", "status"), [("leak", LEAK), ("work", OWN_FAILURE)])
def test_a_form_that_fails_after_the_run_loses_no_verdict(gpuleak, mode, status):
    done = run(gpuleak, "--markdown", "/dev/full", "--", LIFETIME, mode)
    assert (done.returncode, "cannot write /dev/full" in done.stderr) == (status, True)
    assert junit_fails(gpuleak) == (mode == "leak")


def test_a_reader_that_has_gone_costs_no_file(gpuleak):
    traces = gpuleak.run(LIFETIME, "leak", env=SIMULATED).traces
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([GPULEAK, "report", traces, *FILES], cwd=gpuleak.folder, stdout=writer).returncode == LEAK
    os.close(writer)
    assert junit_fails(gpuleak)


def test_junit_is_xml_whatever_the_names(gpuleak):
    name = os.fsdecode(b"a\xff\x01]]><&\xef\xbf\xbf.py")
    shutil.copy(SOURCES / "python/two_leaks.py", gpuleak.folder / name)
    assert run(gpuleak, "--", sys.executable, name, 50, 64, PYTHONPATH=str(ROOT / "python")).returncode == LEAK
    failure = ElementTree.parse(gpuleak.folder / "out.xml").find(".//failure")
    assert "a\ufffd\\x01]]><&\\xffff.py" in failure.get("message")


def test_a_ticket_has_the_system_and_each_package_in_the_stack(gpuleak):
    files = {
        "meshes/__init__.py": "import PIL\ndef load():\n    return PIL.read()\n",
        "meshes-1.2.dist-info/METADATA": "",
        "PIL/__init__.py": "def read():\n    return bytearray(1 << 20)\n",
        "pillow-9.8.dist-info/RECORD": "PIL/__init__.py,,\n",
        "unused/__init__.py": "",
        "unused-3.0.dist-info/RECORD": "unused/__init__.py,,\n",
        "../job.py": "import meshes, unused, time\nkept = [(meshes.load(), time.sleep(0.01)) for _ in range(60)]\n",
    }
    for name, text in files.items():
        (gpuleak.folder / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        (gpuleak.folder / "site-packages" / name).write_text(text)
    ticket = run(gpuleak, "--markdown", "-", "--", sys.executable, "job.py", PYTHONPATH="site-packages").stdout
    assert "| meshes | 1.2 |" in ticket and "| pillow | 9.8 |" in ticket and "unused |" not in ticket
    assert re.search(rf"\| system \| .*Linux {re.escape(platform.release())}", ticket.replace("\\", ""))


def test_the_manuals_recipes(gpuleak):
    (gpuleak.folder / "ci").mkdir()
    (gpuleak.folder / "python").write_text(f"#!/bin/sh\nexec {LIFETIME} leak\n")
    (gpuleak.folder / "python").chmod(0o755)
    lines = [
        line for text in commands_of("ci.md") + commands_of("ci.md", "yaml") for line in re.findall("gpuleak r.*", text)
    ]
    statuses = [gpuleak.shell(line, env=SIMULATED, path=gpuleak.folder).returncode for line in lines]
    assert statuses == [LEAK, 0, LEAK]
    assert all((gpuleak.folder / name).stat().st_size for name in ("leaks.html", "leaks.xml", "ticket.md"))
