"""Names in any script: direction controls are escaped, and either normal form matches the other."""

import gzip
import json
import sys
import unicodedata

import pytest
from harness import LEAK

PROGRAM = """import mmap, time
kept = []
def NAME():
    kept.append(mmap.mmap(-1, 2 << 20))
for _ in range(60):
    NAME()
    time.sleep(0.005)
"""
CONTROLS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029"


def leak_from(gpuleak, path, *options, has_source=True):
    script = gpuleak.folder / path
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(PROGRAM.replace("NAME", "gardé") + ("" if has_source else "import os; os.remove(__file__)"))
    return gpuleak.run(sys.executable, script, options=options)


def test_direction_controls_are_escaped_in_every_form(gpuleak):
    name = f"a{CONTROLS}שלום.py"
    outcome = leak_from(gpuleak, name)
    assert outcome.only_error()["culprit"]["file"].endswith(name)

    # A saved report can have them in any text, and these are in the margins.
    for finding in outcome.report["findings"][:1] * 30:
        outcome.report["findings"].append({**finding, "peers": {"largest": "", "count": 1, "who": CONTROLS}})
    outcome.report["processes"].append({**outcome.report["processes"][0], "host": CONTROLS})
    for account in outcome.report["accounts"]:
        account["host"] = CONTROLS
    (gpuleak.folder / "saved.json").write_text(json.dumps(outcome.report))

    forms = ["json", "markdown", "html", "junit", "folded", "prometheus", "pprof"]
    options = [word for form in forms for word in (f"--{form}", form)]
    texts = {"run": outcome.stderr, "diff": gpuleak.invoke("diff", outcome.traces, outcome.traces).stdout}
    texts["watch"] = gpuleak.invoke("watch", outcome.traces, "--on-leak", "cat").stdout
    texts["error"] = gpuleak.invoke("report", name + "x").stderr
    for source in (outcome.traces, "saved.json"):
        texts[source] = gpuleak.invoke("report", source, *options, env={"GITHUB_ACTIONS": "true"}).stdout
        for form in forms:
            data = (gpuleak.folder / form).read_bytes()
            texts[source, form] = (gzip.decompress(data) if form == "pprof" else data).decode(errors="ignore")
    for which, text in texts.items():
        assert (set(text) & set(CONTROLS), "u202e" in text, "שלום" in text) == (set(), True, True), which


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(("old", "new"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_baseline_a_diff_and_a_suppression_match_either_form(gpuleak, old, new, has_source):
    before = leak_from(gpuleak, unicodedata.normalize(old, "one/données.py"), has_source=has_source)
    (gpuleak.folder / "old.json").write_text(json.dumps(before.report))
    after = leak_from(gpuleak, unicodedata.normalize(new, "two/données.py"), has_source=has_source)
    assert (before.status, after.status) == (LEAK, LEAK)
    gpuleak.report(after.traces, "--baseline", "old.json").assert_clean()
    assert [line.split()[0] for line in gpuleak.invoke("diff", "old.json", after.traces).stdout.splitlines()] == [
        "same"
    ]
    for pattern in ("données.py", "données.py:4", "^gardé$"):
        (gpuleak.folder / "known.supp").write_text(unicodedata.normalize(old, f"leak:{pattern}"))
        gpuleak.report(after.traces, "--suppressions", "known.supp").assert_clean()


def test_a_name_without_its_accent_is_another_name(gpuleak):
    before = leak_from(gpuleak, "données.py", has_source=False)
    (gpuleak.folder / "old.json").write_text(json.dumps(before.report))
    assert leak_from(gpuleak, "donnees.py", "--baseline", "old.json", has_source=False).status == LEAK
