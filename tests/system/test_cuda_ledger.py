"""After any sequence of calls from any number of threads, gpuleak's ledger equals the driver's own books."""

import struct

import pytest
from cuda_programs import DRIVER, LOADED_BINDINGS, books, held
from harness import PROGRAMS

SEEDS = range(8)
WAYS = {
    "usual": {},
    "plain log": {"GPULEAK_FOLD_AFTER": "1GiB"},
    "folded": {"GPULEAK_FOLD_AFTER": "64KiB"},
}


def random_calls(gpuleak, seed, **env):
    binding = LOADED_BINDINGS[seed % len(LOADED_BINDINGS)]
    return gpuleak.run(PROGRAMS / "cuda_random_calls", binding, seed, env={**DRIVER, **env})


def has_checkpoint(outcome):
    """Walks the records of format/records.h: no report says whether its trace was folded."""
    file_header, record_header, checkpoint = 24, struct.Struct("<II"), 7
    (path,) = outcome.traces.glob("*.gpuleak")
    trace, offset = path.read_bytes(), file_header
    while offset + record_header.size <= len(trace):
        record_type, size = divmod(record_header.unpack_from(trace, offset)[1], 1 << 24)
        if record_type == checkpoint:
            return True
        offset += record_header.size + (size + 7) // 8 * 8
    return False


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", WAYS)
def test_the_ledger_equals_the_books(gpuleak, seed, way):
    outcome = random_calls(gpuleak, seed, **WAYS[way])
    assert len(books(outcome)) > 15, "too little is left for the comparison to mean much"
    assert way == "usual" or has_checkpoint(outcome) == (way == "folded")
    assert held(outcome) == books(outcome)
    # On a fast machine the run is too short for a verdict, which is no fault of the ledger.
    assert [gap for gap in outcome.report["gaps"] if "too short" not in gap["cause"]] == []
