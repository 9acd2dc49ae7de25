"""The commands that the manual shows, for tests to run."""

import re

from harness import ROOT


def commands_of(page, language="sh"):
    """The text of each fenced block in that language."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
