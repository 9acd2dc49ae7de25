import pytest
from harness import Tracer


@pytest.fixture
def gpuleak(tmp_path):
    return Tracer(tmp_path)
