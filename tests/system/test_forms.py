"""Markdown, HTML, JUnit, folded stacks and GitHub's annotations."""

import json
import os
import shutil
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from harness import ROOT, SOURCES, Tracer, marked_line

HOSTILE = os.fsdecode(b'<img src=x onerror=1>&"```;%\x1b[31m\xff,.py')
SECRETS = [
    "--token",
    "hunter2",
    "DB_PASSWORD=hunter2",
    "https://me:hunter2@example.invalid/",
    "-c 'x --api-key hunter2'",
]
FORMS = ["json", "markdown", "html", "junit", "folded"]


@pytest.fixture(scope="module")
def ticket(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    shutil.copy(SOURCES / "python/two_leaks.py", home / HOSTILE)
    env = {
        "PYTHONPATH": str(ROOT / "python"),
        "HOME": str(home),
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(home),
        "GITHUB_STEP_SUMMARY": str(home / "summary"),
    }
    options = [word for form in FORMS for word in (f"--{form}", form)]
    command = [sys.executable, home / HOSTILE, 50, 64, "--tokenizer", "bert", *SECRETS]
    gpuleak = Tracer(home)
    done = gpuleak.invoke("run", *options, "--", *command, env=env)
    assert done.returncode == 23, done.stderr
    return home, {"text": done.stderr, **{name: (home / name).read_text() for name in [*FORMS, "summary"]}}


def test_no_form_holds_a_secret_or_a_control_character(ticket):
    for name, text in ticket[1].items():
        assert "hunter2" not in text, name
        assert "\x1b" not in text, name


def test_the_json_is_safe_to_post(ticket):
    home, forms = ticket
    report = json.loads(forms["json"])
    assert str(home) not in forms["json"] + forms["markdown"] + forms["html"]
    assert report["findings"][0]["culprit"]["file"].startswith("~/<img")
    assert report["command"][4:8] == ["--tokenizer", "***", "--token", "***"]
    assert {"python", "moderngl"} <= report["versions"].keys()


def test_the_page_is_self_contained_and_names_stay_text(ticket):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(ticket[1]["html"])
    assert not tags & {"img", "script", "link", "src", "href", "onerror"}
    assert {"svg", "polyline"} <= tags
    assert any("<img src=x onerror=1>" in text for text in texts)


def test_markdown_keeps_names_in_fences_or_escaped(ticket):
    outside = ticket[1]["markdown"].split("````")[::2]
    assert not any("<img" in part for part in outside)
    assert "Rose steadily" in ticket[1]["markdown"]
    assert ticket[1]["summary"].strip() == ticket[1]["markdown"].strip()


def test_junit_has_a_failure_for_the_leak(ticket):
    suite = ElementTree.fromstring(ticket[1]["junit"]).find("testsuite")
    assert suite.get("failures") == "1"
    assert "<img" in suite.find("testcase/failure").get("message")


def test_folded_stacks_weigh_what_grew(ticket):
    (line,) = ticket[1]["folded"].splitlines()
    stack, weight = line.rsplit(" ", 1)
    assert int(weight) == 50 * 64 * 64 * 4
    assert [frame.split()[0] for frame in stack.split(";")][:2] == ["<module>", "draw"]


def test_github_gets_an_annotation_on_the_line(ticket):
    (annotation,) = [line for line in ticket[1]["text"].splitlines() if line.startswith("::")]
    assert annotation.startswith("::error file=<img")
    assert f"%2C.py,line={marked_line(SOURCES / 'python/two_leaks.py')}," in annotation


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_report_renders_again(ticket, form):
    home, forms = ticket
    done = Tracer(home).invoke("report", "json", f"--{form}", "-", env={"HOME": str(home)})
    assert (done.returncode, done.stdout) == (23, forms[form])
