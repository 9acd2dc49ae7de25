"""The functions and constants of the Khronos registry and of NVIDIA's headers, and the library's rows."""

import re
import subprocess
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, LIBRARY

KHRONOS = Path("/usr/share/khronos-api")


@cache
def exported():
    symbols = subprocess.run(["nm", "-D", "--defined-only", LIBRARY], capture_output=True, text=True, check=True)
    return {line.split()[-1] for line in symbols.stdout.splitlines()}


@cache
def registry(api):
    return ElementTree.parse(KHRONOS / f"{api}.xml").getroot()


def commands(api):
    """Those of every version and of every extension that is not disabled."""
    extensions = [each for each in registry(api).iter("extension") if each.get("supported") != "disabled"]
    return {each.get("name") for part in [*registry(api).iter("feature"), *extensions] for each in part.iter("command")}


def aliases(api):
    return {
        command.findtext("proto/name"): command.find("alias").get("name")
        for command in registry(api).find("commands")
        if command.find("alias") is not None
    }


def gl_constants():
    """{value: its first name}"""
    found = {}
    for constant in registry("gl").findall("enums/enum"):
        if 0 < (value := int(constant.get("value"), 0)) < 1 << 20:
            found.setdefault(value, constant.get("name"))
    return found


def egl_commands():
    """Debian does not ship egl.xml, but these headers are generated from it."""
    text = "".join(Path(f"/usr/include/EGL/{name}.h").read_text() for name in ("egl", "eglext"))
    return set(re.findall(r"EGLAPIENTRY (egl\w+)", text))


def cuda_header(name):
    (root,) = re.findall(r"^GPULEAK_CUDA_ROOT:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return (Path(root) / "include" / name).read_text()


def cuda_symbols():
    """Every form of every function, under the name that the driver exports."""
    text = "".join(cuda_header(f"cuda{part}.h") for part in ("", "GL", "EGL", "VDPAU"))
    symbols = set(re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)\s*\(", text))
    for name, definition in re.findall(r"^\s*#\s*define\s+(cu\w+)\s+(.*)$", text, re.MULTILINE):
        if wrapped := re.match(r"__CUDA_API_(PTSZ|PTDS)\((cu\w+)\)", definition):
            symbols |= {wrapped[2], f"{wrapped[2]}_{wrapped[1].lower()}"}
        elif definition.startswith(name):
            symbols.add(definition.split()[0])
    return symbols
