"""Every function that creates, destroys, binds or sizes an object has a row, and GL's formats have the right size.

A row either traces its function or gives the reason why not, which a call then puts in `coverage`. The only other way
to pass is to say here why the function cannot change what is alive or how large it is.
"""

import re
import subprocess

import pytest
from harness import PROGRAMS, environment
from registries import aliases, commands, cuda_symbols, egl_commands, exported, gl_constants

KHRONOS_VERBS = (
    r"(glX|gl|egl)(?!Get|Is|Query)(Gen|Create|New|Delete|Destroy|Free|Bind|Import|Export|Use|Dup|Pop.*Attrib"
    r"|Make.*Current|Active.*Texture|.*(Storage|Commitment|BufferData|Mipmap|TextureView|FenceSync|EGLImageTarget"
    r"|Attach(?!ment)|Detach|[Rr]egister|Acquire|Release|Tex(ture)?(Image[1-4]D|Buffer|Renderbuffer)"
    r"|Framebuffer(Texture|Renderbuffer)|(Vertex|Element)Buffer))"
)
CUDA_VERBS = (
    r"cu.*(Create|Destroy|Alloc(?!ation)|Free|Release|Retain|Load(?!ed|ing)|Unload|[Rr]egister|Map(?!ped|Flags)|Unmap"
    r"|Import|Export|Open|Close|Bind|Unbind|Attach|Detach|Clone|Instantiate|Reserve|[Cc]onnect|Trim|Reset|Acquire"
    r"|(Begin|End)Capture|AddNode|AddChild|ExecUpdate|FromGreenCtx)"
)
HARMLESS = {
    "names a location or a parameter, not an object": (
        r"glBind(AttribLocation|FragDataLocation|\w*Parameter)|glShaderStorageBlockBinding|gl\w*PixelLocalStorage"
        r"|eglBindAPI"
    ),
    "binds where no storage call looks, and keeps at most one object for each unit": (
        r"glBind(Buffers(Base|Range)|ImageTextures?|Samplers?|ProgramPipeline|ShadingRateImage)|glUseShaderProgramEXT"
        r"|(glX|egl)(Bind|Release)TexImage|eglCompositorBindTexWindow"
    ),
    "changes contents, not storage": r"gl(Clear|Invalidate)\w*BufferData|glReleaseShaderCompiler",
    "frees only what a window has": r"glXReleaseBuffersMESA",
    "gives a counted semaphore its payload": r"glImportSemaphore",
    "takes turns with another API": r"gl(Acquire|Release)KeyedMutex",
    "binds hardware, not memory": r"glX(Bind|Release)(Channel|Hyperpipe|SwapBarrier|Video)|eglBindWaylandDisplay",
    "fills display lists whose names glGenLists gave": r"glXUseXFont",
    "only asks, or returns a descriptor": (
        r"eglExportDMABUFImageQuery|eglDupNativeFenceFD|cuGraphMem\w+NodeGetParams|cuGraphNodeFindInClone"
        r"|cuGetExportTable|cuMemPoolExport|cuTensorMap"
    ),
    "makes or ends a part of a graph or a module, which is counted whole": (
        r"cuGraph(ConditionalHandleCreate|DestroyNode|AddChildGraphNode|ReleaseUserObject)|cuFuncLoad"
    ),
    "is about a callback, a cache or an ordering": (
        r"cuDevice\w+AsyncNotification|cuLogs|cuCoredump|cuCtxResetPersistingL2Cache|cuStreamAttachMemAsync"
        r"|cuStream(Begin|End)CaptureToCig"
    ),
}
APIS = {
    "gl": (lambda: commands("gl"), KHRONOS_VERBS, "glBindTextures"),
    "glx": (lambda: commands("glx"), KHRONOS_VERBS, "glXCreatePbuffer"),
    "egl": (egl_commands, KHRONOS_VERBS, "eglCreateStreamKHR"),
    "cuda": (cuda_symbols, CUDA_VERBS, "cuMemAllocAsync_ptsz"),
}
SIDE = 120


def about_objects(api):
    functions, verbs, _ = APIS[api]
    return {name for name in functions() if re.match(verbs, name)}


@pytest.mark.parametrize("api", APIS)
def test_each_function_has_a_row_or_a_reason(api):
    names = about_objects(api)
    assert APIS[api][2] in names
    harmless = "|".join(HARMLESS.values())
    assert sorted(name for name in names - exported() if not re.match(harmless, name)) == []


def test_each_alias_of_a_row_has_one():
    known = commands("gl")
    missing = {name for name, original in aliases("gl").items() if original in exported() and name in known}
    assert sorted(missing - exported()) == []


def padded(bits):
    """Drivers store a texel in a power of two of bytes, or in three floats."""
    size = (bits + 7) // 8
    return size if size == 12 else 1 << (size - 1).bit_length()


def named_bits(name):
    """What a sized format's name promises, such as 16 for GL_LUMINANCE12_ALPHA4. None for any other name."""
    channels = {"RGBA": 4, "RGB": 3, "RG": 2, "LUMINANCE_ALPHA": 2}
    words = "LUMINANCE_ALPHA|DEPTH_COMPONENT|STENCIL_INDEX|LUMINANCE|INTENSITY|STENCIL|DEPTH|ALPHA|RGBA|RGB|RG|[RGBAE]"
    parts = re.findall(rf"(?:(?<=_)|(?<=_S))({words})(\d+)", name)
    return sum(channels.get(word, 1) * int(bits) for word, bits in parts) or None


@pytest.fixture(scope="module")
def candidates():
    return "".join(f"{name} {value}\n" for value, name in gl_constants().items())


def formats_in(output):
    """(name, Mesa's bytes, the table's bytes, whether it is compressed) for each format that Mesa accepts."""
    rows = [(name, *map(int, numbers)) for name, *numbers in map(str.split, output.splitlines())]
    assert len(rows) > 200
    return [(name, packed or SIDE * SIDE * padded(bits), table, packed != 0) for name, bits, packed, table in rows]


def test_every_format_that_mesa_accepts_has_mesas_size(gpuleak, candidates):
    outcome = gpuleak.run(PROGRAMS / "gl_formats", options=["--no-host"], input=candidates)
    (process,) = outcome.report["processes"]
    counted = sum(row["bytes"] for row in process["held"] if row["resource"] == "texture")
    assert counted == sum(size for _, size, _, _ in formats_in(outcome.stdout))


def test_the_table_agrees_with_mesa_or_with_the_name_in_the_registry(candidates):
    """The table serves where the driver cannot be asked. A driver may store more bits than a name asks for."""
    done = subprocess.run(PROGRAMS / "gl_formats", env=environment(), input=candidates, capture_output=True, text=True)
    wrong = {
        name: (mesa, table)
        for name, mesa, table, is_compressed in formats_in(done.stdout)
        if table != mesa and (is_compressed or not named_bits(name) or table != SIDE * SIDE * padded(named_bits(name)))
    }
    assert wrong == {}
