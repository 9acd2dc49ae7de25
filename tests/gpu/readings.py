"""What a case reads from a report when it is not simply one planted leak."""

from dataclasses import dataclass
from typing import Callable

from compare import FAIL, NOT_RUN, PASS

MIB = 1 << 20


@dataclass(frozen=True)
class Reading:
    expected: str
    take: Callable  # from a report to (result, what was found)


def notes(report, domain):
    return " ".join(report["coverage"][domain]["notes"])


def meter(planted_bytes):
    def take(report):
        account = next((account for account in report["accounts"] if account["device"] == 0), None)
        if account is None:
            return FAIL, f"no account. {notes(report, 'driver')}"
        parts = account["parts"]
        found = f"{account['meter']} meter: " + " + ".join(
            f"{name} {size / MIB:.0f} MiB" for name, size in parts.items()
        )
        if account["meter"] != "process":
            return NOT_RUN, found
        rise = account["meter_bytes"] - min(filter(None, account["plot"]["values"]))
        follows = rise >= planted_bytes / 2  # the first reading may come after the first steps
        error = abs(parts["cuda"] - planted_bytes) + parts["unexplained"]
        return PASS if follows and error <= 0.15 * planted_bytes else FAIL, f"{found}; it rose by {rise / MIB:.0f} MiB"

    return Reading(f"an account with cuda {planted_bytes // MIB} MiB", take)


def workspace():
    def take(report):
        account = next((account for account in report["accounts"] if account["device"] == 0), None)
        if account is None:
            return NOT_RUN, f"no account. {notes(report, 'driver')}"
        parts = {name: size for name, size in account["parts"].items() if size}
        found = " + ".join(f"{name} {size / MIB:.1f} MiB" for name, size in parts.items())
        return PASS if {"tensors", "cublas_workspace"} <= parts.keys() else FAIL, found

    return Reading("an account with tensors and cublas_workspace", take)


def cross_check(planted_objects):
    def take(report):
        check = report["coverage"]["cuda"]["cupti"]
        if check is None:
            return NOT_RUN, notes(report, "cuda")
        return PASS if check["matched"] >= planted_objects and check["missed"] == 0 else FAIL, notes(report, "cuda")

    return Reading(f"CUPTI matches x{planted_objects}, none missed", take)


def driver_growth(warning_if_flat):
    """Records what the driver keeps for threads that come and go. Only a wrong explanation fails."""
    right_kind = warning_if_flat or "thread_growth"

    def take(report):
        if not report["coverage"]["driver"]["seen"]:
            return NOT_RUN, f"no meter for the process. {notes(report, 'driver')}"
        findings = [finding for finding in report["findings"] if finding["domain"] != "host"]
        errors = [finding for finding in findings if finding["severity"] == "error"]
        if errors:
            is_right = [(error["kind"], error["domain"]) for error in errors] == [(right_kind, "driver")]
            return PASS if is_right else FAIL, "; ".join(f"{e['kind']}: {e['summary']} {e['evidence']}" for e in errors)
        if warning_if_flat and all(finding["kind"] != warning_if_flat for finding in findings):
            return FAIL, f"no {warning_if_flat} warning"
        return PASS, "the driver keeps nothing for each thread"

    return Reading(f"{right_kind}, or a flat meter", take)
