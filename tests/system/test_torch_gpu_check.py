"""The row of scripts/gpu-check that times a training step. A script that only prints a time stands in for it."""

import io
import sys

import pytest
from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "tests/gpu"))
import runner
from compare import FAIL, NOT_RUN, PASS
from kit import Kit


@pytest.mark.parametrize(
    ("text", "result", "found"),
    [
        ("print('seconds a step:', 0.021 if traced else 0.02)", PASS, "20.00 ms a step, 21.00 traced: +5.0%"),
        ("import absent", NOT_RUN, "ModuleNotFoundError: No module named 'absent'"),
        ("print('seconds a step: 1'); sys.exit(traced)", FAIL, ""),
    ],
)
def test_the_overhead_has_a_row(tmp_path, monkeypatch, text, result, found):
    script = tmp_path / "step.py"
    script.write_text(f"import os, sys\ntraced = 'GPULEAK_OUTPUT' in os.environ\n{text}\n")
    monkeypatch.setattr(runner.OVERHEAD, "script", script)
    row = runner.Runner(Kit(BUILD), io.StringIO(), 300).check_overhead()
    assert row.result == result and found in row.found, row
