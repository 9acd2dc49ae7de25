"""Tests for the pytest plugin to judge, on the simulated driver.

test_ok_* must pass, test_leaks_* fail with a leak at the marked line, test_fails_* fail with "the body ran", and
test_unjudged_* fail because they could not be judged. A name that ends in _control lacks its neighbours' trigger.
"""

import asyncio
import builtins
import ctypes
import json
import logging
import os
import subprocess
import time
import unittest
from unittest import mock

import freezegun
import pytest

cuda = ctypes.CDLL("libcuda.so.1")


@pytest.fixture(autouse=True, scope="module")
def context():
    handle = ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0) == cuda.cuCtxSetCurrent(handle) == 0


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def frozen_clock():
    with freezegun.freeze_time("2020-01-01"):
        yield


def allocate():
    block = ctypes.c_uint64()
    assert cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1 << 20)) == 0  # culprit
    return block


def work():
    assert cuda.cuMemFree_v2(allocate()) == 0


def leak_for_a_while():
    for _ in range(100):
        allocate()
        time.sleep(0.003)


@pytest.mark.gpuleak
def test_ok_control():
    work()


def test_leaks_control():
    leak_for_a_while()


class Case(unittest.TestCase):
    def test_leaks_in_unittest(self):
        leak_for_a_while()

    @pytest.mark.gpuleak
    def test_leaks_in_marked_unittest(self):
        allocate()


@pytest.mark.gpuleak
@pytest.mark.anyio
async def test_fails_under_anyio():
    raise AssertionError("the body ran")


def test_ok_frozen_clock(frozen_clock):
    work()


def test_ok_patched_subprocess(monkeypatch):
    monkeypatch.setattr(subprocess, "run", mock.Mock())
    work()


def test_ok_patched_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    work()


@pytest.mark.gpuleak
def test_ok_with_everything_patched(monkeypatch, frozen_clock):
    patched = [(subprocess, "Popen"), (json, "loads"), (json, "dumps"), (time, "sleep"), (builtins, "open")]
    for owner, name in [*patched, (os, "read")]:
        monkeypatch.setattr(owner, name, mock.Mock(side_effect=AssertionError(name)))
    work()


@pytest.mark.gpuleak
def test_leaks_under_a_frozen_clock(frozen_clock):
    allocate()


@pytest.mark.gpuleak
def test_ok_with_much_patched_in(monkeypatch):
    monkeypatch.setattr(json, "unused", bytearray(1 << 20), raising=False)


@pytest.mark.gpuleak(repeat=10)
def test_leaks_in_ten_quick_passes():
    allocate()


@pytest.mark.gpuleak(repeat=10)
def test_ok_in_ten_quick_passes():
    work()


@pytest.mark.gpuleak
@pytest.mark.anyio
async def test_leaks_under_anyio():
    await asyncio.sleep(0)
    allocate()


@pytest.mark.gpuleak
@pytest.mark.asyncio
async def test_leaks_under_asyncio():
    await asyncio.sleep(0)
    allocate()


@pytest.mark.gpuleak
@pytest.mark.asyncio
async def test_ok_under_asyncio(tmp_path):
    (tmp_path / "once").mkdir()
    work()


@pytest.mark.gpuleak
def test_ok_needs_new_fixtures(tmp_path, capsys, caplog):
    (tmp_path / "once").mkdir()
    print("said")
    logging.warning("logged")
    assert (capsys.readouterr().out, caplog.messages) == ("said\n", ["logged"])
    work()


@pytest.mark.gpuleak
def test_leaks_with_new_fixtures(tmp_path):
    (tmp_path / "once").mkdir()
    allocate()


@pytest.fixture
def owner():
    blocks = []
    yield blocks
    for block in blocks:
        assert cuda.cuMemFree_v2(block) == 0


@pytest.mark.gpuleak
def test_leaks_into_its_fixture(owner):
    owner.append(allocate())


@pytest.mark.gpuleak(fresh=True)
def test_ok_when_its_fixture_tidies_up(owner):
    owner.append(allocate())


class TestInstance:
    @pytest.mark.gpuleak
    def test_ok_needs_a_new_instance(self):
        assert not vars(self)
        self.used = True


class MoreCases(unittest.TestCase):
    def setUp(self):
        self.block = allocate()
        self.addCleanup(cuda.cuMemFree_v2, self.block)

    @pytest.mark.gpuleak
    def test_ok_with_set_up(self):
        self.assertFalse(hasattr(self, "used"))
        self.used = True

    @pytest.mark.gpuleak
    def test_fails_in_unittest(self):
        self.fail("the body ran")


class AsyncCase(unittest.IsolatedAsyncioTestCase):
    @pytest.mark.gpuleak
    async def test_leaks_in_async_unittest(self):
        allocate()

    @pytest.mark.gpuleak
    async def test_ok_in_async_unittest(self):
        work()


runs = []


@pytest.mark.gpuleak
def test_unjudged_runs_only_once():
    runs.append(1)
    assert len(runs) == 1


@pytest.mark.gpuleak(budget="lots")
def test_unjudged_with_a_bad_budget():
    work()


def test_ok_has_no_children():
    with pytest.raises(ChildProcessError):
        os.wait()


def test_ok_but_too_short():
    allocate()
