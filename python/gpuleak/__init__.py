"""Optional step marks for programs traced by gpuleak."""

from __future__ import annotations

import ctypes

__all__ = ["step"]

_step = getattr(ctypes.CDLL(None), "gpuleak_step", None)


def step() -> None:
    """End a step, so that rates read per step. Does nothing unless the program is being traced."""
    if _step is not None:
        _step()
