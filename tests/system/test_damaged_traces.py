"""A trace that was cut or corrupted never crashes the reporter, and never passes with something lost."""

import random

import pytest
from harness import INCONCLUSIVE, LEAK, OWN_FAILURE, PROGRAMS, SIMULATED, Tracer

SAMPLES = 40


@pytest.fixture(scope="module", params=["8MiB", "4KiB"], ids=["plain", "folded"])
def healthy(request, tmp_path_factory):
    """The name and bytes of a clean trace, and its report."""
    gpuleak = Tracer(tmp_path_factory.mktemp("healthy"))
    run = gpuleak.run(PROGRAMS / "lifetime", "work", options=["--fold-after", request.param], env=SIMULATED)
    trace = max(run.traces.iterdir(), key=lambda path: path.stat().st_size)
    outcome = gpuleak.report(trace)
    outcome.assert_clean()
    return trace.name, trace.read_bytes(), outcome.report


def check(gpuleak, healthy, damaged, where):
    name, _, report = healthy
    (gpuleak.folder / name).write_bytes(damaged)
    outcome = gpuleak.report(gpuleak.folder / name)
    if outcome.status == 0:
        assert outcome.report == report, f"something was lost at byte {where}, and the verdict is clean"
    else:
        assert outcome.status in (LEAK, INCONCLUSIVE, OWN_FAILURE), f"byte {where}: {outcome.stderr}"
    return outcome.status


def positions(content, seed):
    """Mostly bytes that hold something, and some of the header's."""
    chance = random.Random(seed)
    written = [index for index, byte in enumerate(content) if byte]
    return [0, written[-1], *chance.sample(range(128), SAMPLES // 4), *chance.sample(written, SAMPLES)]


def test_cut(gpuleak, healthy):
    content = healthy[1]
    statuses = [check(gpuleak, healthy, content[:end], end) for end in positions(content, 1)]
    assert INCONCLUSIVE in statuses


def test_bit_flipped(gpuleak, healthy):
    content, chance, statuses = healthy[1], random.Random(2), []
    for position in positions(content, 3):
        damaged = bytearray(content)
        damaged[position] ^= 1 << chance.randrange(8)
        statuses.append(check(gpuleak, healthy, damaged, position))
    assert INCONCLUSIVE in statuses
