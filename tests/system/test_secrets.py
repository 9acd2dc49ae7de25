"""No output holds an argument or a string literal that is not known to be harmless, or the home folder."""

import json
import shutil
import stat
import sys

import pytest
from harness import LEAK, OWN_FAILURE, SOURCES, Tracer

FORMS = ["json", "markdown", "html", "junit", "folded"]
ARGUMENTS = [
    *["FAKE", "--token", "FAKE", "--anything", "FAKE", "--anything=FAKE", "-pFAKE", "-H", "Authorization: Bearer FAKE"],
    *["ANY=FAKE", "db.url=postgres://me:FAKE@host/db", "https://host/hook/FAKE", '{"a": "FAKE"}', "me:FAKE"],
    *["cGFzFAKE==", "--FAKE", "FAKE.py", "x --key FAKE", "/data/FAKE", "--password", "314159"],
    *["--epochs", "3", "--lr=1e-4", "-v", "seed=7"],
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Runs in a home folder that is a symlink."""
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "real_home").mkdir()
    (folder / "home").symlink_to("real_home")
    gpuleak = Tracer(folder / "home")
    shutil.copy(SOURCES / "python/secrets_in_source.py", gpuleak.folder)
    env = {"HOME": str(gpuleak.folder)}
    command = [sys.executable, "secrets_in_source.py", *ARGUMENTS]
    done = gpuleak.invoke("run", "-v", "-o", "traces", "--", *command, env=env)
    assert done.returncode == LEAK, done.stderr
    return gpuleak, env, done.stderr


def outputs(job, *options, source="traces"):
    gpuleak, env, _ = job
    summary = gpuleak.folder / "summary"
    summary.write_text("")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": env["HOME"], "GITHUB_STEP_SUMMARY": str(summary)}
    forms = [word for form in FORMS for word in (f"--{form}", form)]
    done = gpuleak.invoke("report", source, "-v", *forms, *options, env=env | github)
    assert done.returncode == LEAK, done.stderr
    return {"text": done.stdout, **{name: (gpuleak.folder / name).read_text() for name in [*FORMS, "summary"]}}


def assert_nothing_spilled(texts):
    for name, text in texts.items():
        assert "secrets_in_source.py" in text, name
        assert [word for word in ("FAKE", " 314159", '"314159"', "real_home", "/home/") if word in text] == [], name


def test_no_output_holds_a_secret_or_the_home_folder(job):
    gpuleak, env, stderr = job
    others = {
        "run": stderr,
        "watch": gpuleak.invoke("watch", "traces", env=env).stdout,
        "diff": gpuleak.invoke("diff", "traces", "traces", env=env).stdout,
    }
    assert_nothing_spilled(outputs(job) | others)


def test_what_is_harmless_is_shown_and_the_code_stays_whole(job):
    texts = outputs(job)
    report = json.loads(texts["json"])
    assert report["command"][1:5] == ["secrets_in_source.py", "***", "--token", "***"]
    assert report["command"][-5:] == ARGUMENTS[-5:]
    assert {error["culprit"]["source"] for error in report["findings"] if error["severity"] == "error"} == {
        'keep(mmap.mmap(-1, 2 << 20), {"***": "***"})  # header',
        """keep(mmap.mmap(-1, 2 << 20), ("***", '***'))  # pair""",
        'keep(mmap.mmap(-1, 2 << 20), api_key = "***", size=globals()["kept"])  # keyword',
        'keep(mmap.mmap(-1, 2 << 20), "***")  # ***',
        '***""" + str(kept.append(mmap.mmap(-1, 2 << 20))))  # carried',
    }
    assert report["findings"][0]["culprit"]["file"] == "~/secrets_in_source.py"
    assert "::error file=secrets_in_source.py,line=" in texts["text"]


def test_unmasked_shows_everything(job):
    gpuleak, env, _ = job
    texts = outputs(job, "--unmasked")
    assert json.loads(texts["json"])["command"][2:] == ARGUMENTS
    assert all("Bearer FAKE1" in texts[name] for name in ("text", "json", "markdown", "html", "summary"))
    assert "real_home" in texts["text"]
    assert "FAKE" in gpuleak.invoke("watch", "--unmasked", "traces", env=env).stdout
    assert "FAKE" in gpuleak.invoke("run", "--unmasked", "-v", "--json", "-", "--", "true", "FAKE").stdout


def test_an_unmasked_report_is_still_the_baseline_of_a_masked_run(job):
    gpuleak, env, _ = job
    (gpuleak.folder / "unmasked.json").write_text(outputs(job, "--unmasked")["json"])
    assert gpuleak.invoke("report", "traces", "--baseline", "unmasked.json", env=env).returncode == 0


def test_a_masked_report_renders_the_same_again(job):
    first = outputs(job)
    (job[0].folder / "saved.json").write_text(first["json"])
    assert outputs(job, source="saved.json") == first


def test_a_token_that_the_code_spells_is_in_neither_its_line_nor_its_holder(gpuleak):
    outcome = gpuleak.run(sys.executable, SOURCES / "python/token_keys.py", options=["-v"])
    shown = outcome.stderr + json.dumps(outcome.report)
    assert 'cache["***"].append(bytearray(1048576 + *** % 2))' in outcome.stderr
    assert "kept by token_keys.accounts.***" in shown
    assert "FAKE" not in shown and "41111111" not in shown
    assert "kept by token_keys.accounts.ghp_FAKE" in gpuleak.report(outcome.traces, "--unmasked", "-v").stdout


def test_the_live_view_is_masked(gpuleak):
    with gpuleak.running("sh", "-c", "echo; read line", "FAKE") as (job, traces):
        job.stdout.readline()
        with gpuleak.started("watch", traces) as watch:
            frame = "".join(iter(watch.stdout.readline, "Meters\n"))
    assert "sh -c *** ***" in frame


def test_only_their_owner_can_read_the_traces(job):
    traces = job[0].folder / "traces"
    assert stat.S_IMODE(traces.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in traces.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", "--", "TOKEN=FAKE", "python"], 127),
        (["run", "--", "python train.py --token FAKE"], 127),
        (["run", "--token=FAKE", "python"], OWN_FAILURE),
        (["python", "train.py", "--token", "FAKE"], OWN_FAILURE),
        (["library", "--token", "FAKE"], OWN_FAILURE),
        (["run", "--baseline", "settings", "--", "true"], OWN_FAILURE),
        (["run", "--suppressions", "settings", "--", "true"], OWN_FAILURE),
    ],
)
def test_an_error_message_holds_no_secret(gpuleak, arguments, status):
    (gpuleak.folder / "settings").write_text('{"token": "FAKE\n')
    done = gpuleak.invoke(*arguments)
    assert (done.returncode, "FAKE" in done.stderr) == (status, False), done.stderr
