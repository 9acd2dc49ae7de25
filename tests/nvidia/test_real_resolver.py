"""NVIDIA's own libcuda, which loads with no GPU, under the tracer. Run it with `scripts/test tests/nvidia`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))
from harness import ROOT, Tracer, environment
from registries import cuda_symbols, exported

DRIVERS = ["575.57.08", "590.48.01", "595.45.04"]
VERSIONS = [2000, 3000, 3020, 4000, 6050, 7000, 9020, 10000, 10010, *range(11000, 11090, 10), *range(12000, 12100, 10)]
VERSIONS += range(13000, 13060, 10)


def folder_of(driver):
    cache = subprocess.run([ROOT / "scripts/locate", "cache"], capture_output=True, text=True, check=True).stdout
    prefix = Path(cache.strip()) / f"driver-{driver}"
    if not any(prefix.rglob("libcuda.so.1")):
        install = ["micromamba", "create", "--yes", "--quiet", "--no-deps", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*install, "--prefix", prefix, f"cuda-compat-impl={driver}"], check=True)
    return next(prefix.rglob("libcuda.so.1")).parent


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_row_stands_for_the_function_that_the_resolver_gives(tmp_path, driver):
    rows = sorted(name for name in exported() if re.match("cu[A-Z]", name))
    families = sorted({re.sub(r"(_v\d)?(_pt[sd][sz])?$", "", name) for name in rows})
    question = json.dumps([families, sorted(cuda_symbols() | set(rows)), VERSIONS])
    command, env = [sys.executable, Path(__file__).with_name("resolve.py")], {"LD_LIBRARY_PATH": str(folder_of(driver))}

    real = json.loads(subprocess.check_output(command, input=question, env=environment(env), text=True))
    outcome = Tracer(tmp_path).run(*command, env=env, input=question)
    traced = json.loads(outcome.stdout)

    assert sum(answer["library"] == "libgpuleak.so" for answer in traced.values()) > 5000
    assert [key for key in real if traced[key]["result"] != real[key]["result"]] == []
    # A row's wrapper is the same whether dlsym or the resolver led to it, so long as both chose that row.
    wrong = {
        key: (answer["symbols"], traced[key])
        for key, answer in real.items()
        if set(answer["symbols"]) & set(rows)
        and (traced[key]["library"] != "libgpuleak.so" or not set(traced[key]["symbols"]) & set(answer["symbols"]))
    }
    assert wrong == {}, sorted({key.split()[0] for key in wrong})
    wrapped = [key for key in real if traced[key]["library"] == "libgpuleak.so"]
    assert [key for key in wrapped if real[key]["symbols"] and not set(real[key]["symbols"]) & set(rows)] == []
    assert "newer than this gpuleak" not in outcome.text
