"""Stock programs that are not Python."""

import re
import subprocess

import pytest
from harness import LIBRARY, PROGRAMS, SOURCES, TIMEOUT, wait_until
from pytest import approx

DROPPING = ["env", f"LD_PRELOAD={PROGRAMS / 'libdrop_frees.so'}:{LIBRARY}"]
both_ways = pytest.mark.parametrize("prefix", [[], DROPPING], ids=["stock", "dropping frees"])


def assert_right(outcome, stderr):
    if not (lost := re.search(r"lost (\d+) bytes", stderr)):
        return outcome.assert_clean()
    errors = outcome.findings(severity="error")
    assert sum(error["live"]["bytes"] for error in errors) == approx(int(lost[1]), rel=0.35), outcome.text


@both_ways
def test_sqlite_under_load(gpuleak, prefix):
    statements = ["create table scores(id integer primary key, note text);"] + [
        f"replace into scores values({n % 500}, hex(randomblob(100))); select count(*) from scores where note > 'A';"
        for n in range(20_000)
    ]
    outcome = gpuleak.run(*prefix, "sqlite3", ":memory:", input="\n".join(statements))
    assert_right(outcome, outcome.stderr)


@both_ways
def test_redis_under_load(gpuleak, prefix):
    socket = ["-s", "redis.sock"]
    server = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", "", "--loglevel", "warning"]
    load = ["redis-benchmark", *socket, "-q", "-n", "600000", "-P", "16", "-r", "1000", "-d", "500", "-t", "set"]
    with gpuleak.started("run", "-o", "traces", "--", *prefix, *server, stderr=subprocess.PIPE) as job:
        wait_until((gpuleak.folder / "redis.sock").exists)
        for command in (load, ["redis-cli", *socket, "shutdown"]):
            subprocess.run(command, cwd=gpuleak.folder, check=True, capture_output=True, timeout=TIMEOUT)
        stderr = job.communicate(timeout=TIMEOUT)[1]
    assert_right(gpuleak.report(gpuleak.folder / "traces"), stderr)


@both_ways
def test_a_server_that_a_script_starts_loads_and_stops_is_judged(gpuleak, prefix):
    script = """"$@" redis-server --port 0 --unixsocket redis.sock --save '' --loglevel warning &
until redis-cli -s redis.sock ping 2>/dev/null; do sleep 0.05; done
redis-benchmark -s redis.sock -q -n 600000 -P 16 -r 1000 -d 500 -t set
redis-cli -s redis.sock shutdown; wait; date"""
    outcome = gpuleak.run("sh", "-c", script, "sh", *prefix)
    assert ("lost" in outcome.stderr) == bool(prefix)
    assert_right(outcome, outcome.stderr)


def test_growth_in_nodes_heap_is_the_process_growth(gpuleak):
    error = gpuleak.run("node", SOURCES / "verdict/growing_heap.js", "leak").only_error()
    assert (error["kind"], error["resource"]) == ("unexplained", "resident_memory")
    assert "the heap of V8 cannot be seen" in error["summary"]
    gpuleak.run("node", SOURCES / "verdict/growing_heap.js", "fixed").assert_clean()
