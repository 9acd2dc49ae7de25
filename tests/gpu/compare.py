"""Holds a JSON report against what a case expects, and words both for the table."""

from dataclasses import dataclass
from pathlib import Path

PASS, FAIL, NOT_RUN = "pass", "FAIL", "not run"
STATUS_OF_VERDICT = {"clean": 0, "leak": 23, "inconclusive": 24}


@dataclass(frozen=True)
class Row:
    case: str
    twin: str
    result: str
    expected: str
    found: str


def culprit_of(case):
    source = case.program.source
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (number for number, text in lines if text.endswith((f"// {case.mark}", f"# {case.mark}")))
    return f"{source.name}:{number}"


def wanted_facts(case):
    facts = {name: getattr(case, name) for name in ("kind", "domain", "resource", "objects", "bytes", "call")}
    return {**facts, "culprit": culprit_of(case)}


def found_facts(finding):
    culprit = finding["culprit"]
    place = f"{Path(culprit['file']).name}:{culprit['line']}" if culprit and culprit["file"] else "no line"
    return {**finding, **finding["live"], "culprit": place}


def describe(facts):
    words = [facts["kind"], f"{facts['domain']}.{facts['resource']}"]
    if facts["objects"] is not None:
        words.append(f"x{facts['objects']}")
    if facts["bytes"] is not None:
        words.append(f"{facts['bytes'] / (1 << 20):.0f} MiB")
    return " ".join(filter(None, [*words, facts["call"], facts["culprit"]]))


def expectation(case, twin):
    if twin == "fixed":
        return "clean"
    return case.reading.expected if case.reading else describe(wanted_facts(case))


def differences(case, found):
    def agrees(name, wanted):
        if name == "bytes" and found[name] is not None:
            return abs(found[name] - wanted) <= case.tolerance * wanted
        return found[name] == wanted

    return [name for name, wanted in wanted_facts(case).items() if wanted is not None and not agrees(name, wanted)]


def compare(case, twin, report):
    if case.reading and twin == "leak":
        result, found = case.reading.take(report)
        return Row(case.name, twin, result, case.reading.expected, found)
    errors = [found_facts(finding) for finding in report["findings"] if finding["severity"] == "error"]
    found = "; ".join(map(describe, errors)) or report["verdict"]
    if twin == "fixed":
        passed = report["verdict"] == "clean"
    elif len(errors) == 1:
        wrong = differences(case, errors[0])
        found += f" (wrong: {', '.join(wrong)})" if wrong else ""
        passed = not wrong
    else:
        passed = False
    return Row(case.name, twin, PASS if passed else FAIL, expectation(case, twin), found)
