"""`watch` as a service: its page, its metrics and its command, with the real Prometheus, pprof and browser."""

import ctypes
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from harness import (
    BUILD,
    LEAK,
    MIB,
    OWN_FAILURE,
    ROOT,
    SOURCES,
    TIMEOUT,
    environment,
    marked_line,
    validator,
    wait_until,
)
from manual import commands_of
from playwright.sync_api import sync_playwright
from scenarios import driver, scenario, serve

SERVER = SOURCES / "python/serve.py"
PLACE = f"serve.py:{marked_line(SERVER)}"
RUN, LISTEN, TEXTFILE, PROFILE = commands_of("servers.md")


@contextmanager
def background(folder, line, **variables):
    """Runs a line as it is typed. Its stderr goes to a file, whose path is the process's `log`."""
    env = environment({"PATH": f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}", **variables})
    log = folder / f"log{len(list(folder.glob('log*')))}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with (
        log.open("w") as errors,
        subprocess.Popen(["bash", "-c", f"exec {line}"], env=env, cwd=folder, stderr=errors, **pipes) as job,
    ):
        job.log = log
        try:
            yield job
        finally:
            job.kill()


def port_of(process, pattern=r"serving http://127.0.0.1:(\d+)/"):
    return int(wait_until(lambda: re.search(pattern, process.log.read_text()))[1])


def fetch(port, path, method="GET", address="127.0.0.1", **headers):
    connection = HTTPConnection(address, port, timeout=60)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def metrics(port):
    lines = (line.rsplit(" ", 1) for line in fetch(port, "/metrics")[1].splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in lines}


@contextmanager
def watched_server(folder, **variables):
    (folder / "traces").mkdir(parents=True)
    shutil.copy(SERVER, folder)
    with background(folder, RUN, **variables) as job, background(folder, LISTEN.replace("9500", "0")) as watch:
        yield job, watch, port_of(watch)


def test_the_shipped_rule_fires_for_the_leaking_job_alone(tmp_path):
    with ExitStack() as stack:
        *_, leaking = stack.enter_context(watched_server(tmp_path / "leaking", LEAK="1"))
        *_, fixed = stack.enter_context(watched_server(tmp_path / "fixed"))
        (settings,) = commands_of("servers.md", "yaml")
        settings = settings.replace('"127.0.0.1:9500"', f'"127.0.0.1:{leaking}", "127.0.0.1:{fixed}"')
        (tmp_path / "settings.yml").write_text(settings + "global: {scrape_interval: 1s, evaluation_interval: 1s}\n")
        shutil.copy(ROOT / "packaging/alerts.yml", tmp_path)
        subprocess.run(["promtool", "check", "config", tmp_path / "settings.yml"], check=True)
        line = "prometheus --config.file=settings.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:0"
        port = port_of(stack.enter_context(background(tmp_path, line)), r'"Listening on" address=127.0.0.1:(\d+)')

        def ask(path):
            status, body = fetch(port, "/api/v1/" + path)
            return json.loads(body)["data"] if status == 200 else {}

        (alert,) = wait_until(lambda: [one for one in ask("alerts").get("alerts", []) if one["state"] == "firing"])
        assert (alert["labels"]["instance"], alert["labels"]["place"]) == (f"127.0.0.1:{leaking}", PLACE)
        assert f"host heap leaks at {PLACE}" in alert["annotations"]["summary"]
        assert [one["value"][1] for one in ask("query?query=gpuleak_seeing")["result"]] == ["1", "1"]
        assert f"127.0.0.1:{fixed}" not in json.dumps(ask("alerts"))
        assert metrics(fixed)['gpuleak_verdict{verdict="clean"}'] == 1
        subprocess.run(["promtool", "check", "metrics"], input=fetch(leaking, "/metrics")[1], text=True, check=True)
    (finding,) = map(json.loads, (tmp_path / "leaking/leaks.jsonl").read_text().splitlines())
    assert finding["culprit"]["line"] == marked_line(SERVER)
    assert not (tmp_path / "fixed/leaks.jsonl").exists()


def test_the_page_updates_and_markup_stays_text(tmp_path):
    name, argument = '<img src=y onerror=alert(1)>"\\.py', "<script>alert(2)</script>"
    shutil.copy(SERVER, tmp_path / name)
    (tmp_path / "traces").mkdir()
    with background(tmp_path, "gpuleak watch traces --listen 0 --unmasked") as watch, sync_playwright() as playwright:
        port = port_of(watch)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        dialogs = []
        page.on("dialog", dialogs.append)
        page.goto(f"http://127.0.0.1:{port}/")
        assert page.locator("h1").inner_text().startswith("INCONCLUSIVE")
        with background(tmp_path, f"gpuleak run -o traces -- python '{name}' '{argument}'", LEAK="1") as job:
            for text in (name + ":", argument, '"<img src=x>"'):
                page.get_by_text(text).first.wait_for(timeout=60_000)
            assert (page.locator("img, script").count(), dialogs, job.poll()) == (0, [], None)
            subprocess.run(["promtool", "check", "metrics"], input=fetch(port, "/metrics")[1], text=True, check=True)


def test_the_server_is_read_only_and_no_client_holds_it_up(gpuleak, tmp_path):
    (tmp_path / "traces0").mkdir()
    with background(tmp_path, "gpuleak watch traces0 -n 0.1 --listen 0") as watch, ExitStack() as stack:
        port = port_of(watch)
        assert metrics(port)["gpuleak_seeing"] == metrics(port)['gpuleak_verdict{verdict="clean"}'] == 0
        for number in range(200):
            silent = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            silent.sendall(
                [b"", b"GET /metrics HTT", b"GET /report.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50][number % 3]
            )
        server, _ = stack.enter_context(gpuleak.running(*scenario("server"), env=driver()))
        serve(server, 100)
        wait_until(lambda: metrics(port)['gpuleak_verdict{verdict="leak"}'])
        validator().validate(json.loads(fetch(port, "/report.json")[1]))

        for path in ("/log0", "/../../etc/passwd", "//etc/passwd", "/traces0/", "/%2e%2e/"):
            assert fetch(port, path)[0] == 404
        assert [fetch(port, "/", method)[0] for method in ("POST", "PUT", "DELETE", "HEAD")] == [405, 405, 405, 200]
        assert fetch(port, "/", Host="elsewhere.example")[0] == 403
        listening = [row.split()[1] for row in Path("/proc/net/tcp").read_text().splitlines() if row.split()[3] == "0A"]
        assert [one for one in listening if one.endswith(f":{port:04X}")] == [f"0100007F:{port:04X}"]
        taken = gpuleak.invoke("watch", "traces0", "--listen", port)
        assert (taken.returncode, "Address already in use" in taken.stderr) == (OWN_FAILURE, True), taken.stderr

        server.kill()
        wait_until(lambda: metrics(port)["gpuleak_running_processes"] == 0)
        shutil.rmtree(tmp_path / "traces0")
        wait_until(lambda: metrics(port)["gpuleak_seeing"] == 0)


IPV4_LOOPBACK = ["127.0.0.1", "127.0.0.2", "localhost", "LOCALHOST", "127.1", "2130706433", "0x7f.1"]
IPV6_LOOPBACK = ["::1", "[::1]", "[0:0:0:0:0:0:0:1]", "[::ffff:127.0.0.1]"]


@pytest.mark.parametrize("spelling", IPV4_LOOPBACK + IPV6_LOOPBACK)
def test_the_host_header_is_checked_however_loopback_is_spelt(tmp_path, spelling):
    address = socket.getaddrinfo(spelling.strip("[]"), 0, type=socket.SOCK_STREAM)[0][4][0]
    with background(tmp_path, f"gpuleak watch . --listen '{spelling}:0'") as watch:
        name, port = wait_until(lambda: re.search(r"serving http://(.*):(\d+)/", watch.log.read_text())).groups()
        hosts = [f"{name}:{port}", "localhost", "elsewhere.example", f"localhost.example:{port}"]
        assert [fetch(int(port), "/", address=address, Host=host)[0] for host in hosts] == [200, 200, 403, 403]


def is_dropped(client):
    """Sends one more byte of a request that never ends."""
    try:
        client.send(b"a")
        return client.recv(1, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def trickler(port):
    client = socket.create_connection(("127.0.0.1", port))
    client.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
    return client


def test_trickling_clients_neither_keep_a_scrape_out_nor_take_the_descriptors(gpuleak, tmp_path):
    (tmp_path / "traces0").mkdir()
    line = "prlimit --nofile=128 gpuleak watch traces0 -n 0.1 --listen 0"
    with background(tmp_path, line) as watch, ExitStack() as stack:
        port = port_of(watch)
        clients = [stack.enter_context(trickler(port)) for _ in range(300)]
        scrape = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        scrape.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        wait_until(lambda: [is_dropped(client) for client in clients] and select.select([scrape], [], [], 0)[0])
        assert b" 200 " in scrape.recv(100)
        assert len(os.listdir(f"/proc/{watch.pid}/fd")) < 128 // 2
        gpuleak.run(*scenario("loop", extra="leak"), env=driver())
        wait_until(lambda: metrics(port)['gpuleak_verdict{verdict="leak"}'])


def test_a_client_that_never_ends_its_request_is_dropped(tmp_path):
    with (
        background(tmp_path, "gpuleak watch . -n 0.1 --listen 0") as watch,
        trickler(port_of(watch)) as client,
    ):
        wait_until(lambda: is_dropped(client))


@pytest.mark.parametrize("address", ["", "http", "70000", "localhost:", "80 80"])
def test_a_bad_address_is_refused(gpuleak, address):
    done = gpuleak.invoke("watch", ".", "--listen", address)
    assert (done.returncode, "--listen takes a port" in done.stderr) == (OWN_FAILURE, True), done.stderr


@pytest.mark.parametrize(
    ("command", "words"), [("exit 3", "failed with status 3"), ("exec sleep 8", "is still running")]
)
def test_a_command_that_fails_or_hangs_is_reported_and_watching_goes_on(gpuleak, tmp_path, command, words):
    line = f"gpuleak watch traces0 -n 0.1 --json now.json --on-leak 'echo $# >> calls; {command}'"
    with gpuleak.running(*scenario("server"), env=driver()) as (server, _):
        serve(server, 100)
        with background(tmp_path, line) as watch:
            wait_until(lambda: words in watch.log.read_text())
            serve(server, 50)
            wait_until(
                lambda: json.loads((tmp_path / "now.json").read_text())["findings"][0]["threads"]["count"] >= 150
            )
            watch.send_signal(signal.SIGTERM)
            assert watch.wait() == LEAK
    assert (tmp_path / "calls").read_text() == "0\n"


def test_a_command_that_hangs_for_long_is_killed_with_its_children(gpuleak, tmp_path):
    line = "gpuleak watch traces0 -n 0.1 --on-leak 'tail -f /dev/null & echo $! > pid; mv pid child; wait'"
    with gpuleak.running(*scenario("server"), env=driver()) as (server, _):
        serve(server, 100)
        with background(tmp_path, line) as watch:
            wait_until((tmp_path / "child").exists)
            child = os.pidfd_open(int((tmp_path / "child").read_text()))
            wait_until(lambda: "timed out after 30 s, and was killed" in watch.log.read_text())
            wait_until(lambda: select.select([child], [], [], 0)[0])
            os.close(child)


def test_a_report_that_is_overdue_is_not_served(gpuleak, tmp_path):
    """The thread that reads the traces is held, as a file system that hangs would hold it."""
    seize, interrupt = 0x4206, 0x4207
    traces = gpuleak.run("true").traces
    with background(tmp_path, f"gpuleak watch {traces} -n 0.1 --listen 0") as watch:
        port = port_of(watch)
        wait_until(lambda: json.loads(fetch(port, "/report.json")[1])["processes"])
        assert [ctypes.CDLL(None).ptrace(request, watch.pid, None, None) for request in (seize, interrupt)] == [0, 0]
        os.waitpid(watch.pid, 0)
        assert fetch(port, "/metrics")[0] == 200
        overdue = (503, "The traces have not been read for too long.\n")
        wait_until(lambda: fetch(port, "/metrics") == overdue, TIMEOUT)


def test_the_textfile_and_the_profile(gpuleak, tmp_path):
    shutil.copy(SERVER, tmp_path)
    (tmp_path / "traces").mkdir()
    textfile = tmp_path / "gpuleak.prom"
    with background(tmp_path, RUN, LEAK="1") as job, background(tmp_path, TEXTFILE) as watch:
        wait_until(lambda: textfile.exists() and f'place="{PLACE}"' in textfile.read_text())
        job.stdin.close()
        assert (job.wait(), watch.wait()) == (LEAK, LEAK)
    assert textfile.read_text() == gpuleak.invoke("report", "traces", "--prometheus", "-").stdout

    error = gpuleak.report("traces").only_error()
    (tmp_path / "saved.json").write_text(gpuleak.invoke("report", "traces", "--json", "-").stdout)
    for source in ("saved.json", "traces"):
        table = gpuleak.shell(PROFILE.replace("traces", source)).stdout
        first = table.split("cum%\n")[1].splitlines()[0].split()
        assert ("Type: growth" in table, first[-1]) == (True, PLACE), table
        assert re.search(r" malloc$", table, re.MULTILINE) and re.search(r" handle$", table, re.MULTILINE)
        growth = gpuleak.shell("go tool pprof -top -unit=byte leaks.pb.gz").stdout
        assert int(re.search(r"of (\d+)B total", growth)[1]) == pytest.approx(error["grown_bytes"], abs=100)
    live = gpuleak.shell("go tool pprof -top -unit=byte -sample_index=inuse_space leaks.pb.gz").stdout
    assert int(re.search(r"of (\d+)B total", live)[1]) > error["grown_bytes"] + MIB


def test_following_a_trace_through_its_folds_ends_as_reading_it_does(gpuleak, tmp_path):
    with gpuleak.running(*scenario("server"), env={**driver(), "GPULEAK_FOLD_AFTER": "64KiB"}) as (server, traces):
        serve(server, 1)
        with background(tmp_path, f"gpuleak watch {traces} -n 0.05 --json now.json") as watch:
            wait_until((tmp_path / "now.json").exists)
            files = set()
            for _ in range(40):
                serve(server, 10)
                files |= {path.stat().st_ino for path in traces.glob("*.gpuleak")}
            server.kill()
            assert (watch.wait(), len(files) > 1) == (LEAK, True)
    followed, read = json.loads((tmp_path / "now.json").read_text()), gpuleak.report(traces).report
    assert followed["processes"][0]["events"] == read["processes"][0]["events"]
    assert [(one["id"], one["live"]) for one in followed["findings"]] == [
        (one["id"], one["live"]) for one in read["findings"]
    ]
