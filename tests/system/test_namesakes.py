"""A library may use any hook's name for a variable or a function of its own. It keeps that, and is still traced."""

import re
import subprocess

import pytest
from harness import LIBRARY, PROGRAMS, SIMULATED, TIMEOUT, mark_in, place

# libc calls these itself, so a program that starts with others under these names does not run untraced either.
NEEDED_BY_LIBC = {"malloc", "calloc", "realloc", "free", "__gmon_start__"}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT).stdout


def exported_names():
    names = [line.split()[-1] for line in output_of("nm", "-D", "--defined-only", LIBRARY).splitlines()]
    assert {"glGenBuffers", "cuMemAlloc_v2", "mmap", "pthread_create", "_Znwm"} <= set(names)
    return [name for name in names if not name.startswith("gpuleak_") and name not in NEEDED_BY_LIBC]


def compile_c(folder, name, source, *flags):
    (folder / f"{name}.c").write_text(source)
    output_of("cc", "-w", "-fno-builtin", "-o", folder / name, folder / f"{name}.c", *flags)
    return folder / name


def count_own(names, kind):
    """A function that counts the names whose value is their own number, which its constructor asks too."""
    use = "{}" if kind == "variable" else "{}()"
    declare = "extern long {};" if kind == "variable" else "long {}(void);"
    terms = " + ".join(f"({use.format(name)} == {number})" for number, name in enumerate(names, 1))
    return "".join(map(declare.format, names)) + f"static int count(void) {{ return {terms}; }}"


def library_source(names, kind):
    define = "long {} = {};" if kind == "variable" else "long {}(void) {{ return {}; }}"
    return f"""
        {"".join(define.format(name, number) for number, name in enumerate(names, 1))}
        {count_own(names, kind)}
        static int at_start;
        __attribute__((constructor)) static void begin(void) {{ at_start = count(); }}
        int check(void) {{ return at_start + count(); }}
    """


def assert_same_and_traced(gpuleak, command, expected):
    assert output_of(*command) == expected
    done = gpuleak.invoke("run", "--json", "report.json", "--require", "host", "--", *command)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr
    assert not re.search("Symbol `(cu|gl|egl)", done.stderr)


@pytest.mark.parametrize("binding", ["-Wl,-z,now", "-Wl,-z,lazy"])
@pytest.mark.parametrize("kind", ["variable", "function"])
def test_a_plugin_keeps_every_name(gpuleak, kind, binding):
    # What libc defines is libc's for a plugin, traced or not.
    of_libc = output_of("nm", "-D", "--defined-only", output_of("cc", "-print-file-name=libc.so.6").strip())
    taken = {line.split()[-1].partition("@")[0] for line in of_libc.splitlines()}
    names = [name for name in exported_names() if name not in taken]
    plugin = compile_c(gpuleak.folder, "plugin.so", library_source(names, kind), "-shared", "-fPIC", binding)
    source = """
        #include <dlfcn.h>
        int main(int count, char** words) {
          void* plugin = dlopen(words[1], RTLD_LAZY);
          long* found = dlsym(plugin, "glGenBuffers");
          Dl_info place;
          int is_own = dladdr(found, &place) && !strcmp(place.dli_fname, words[1]);
          printf("%d %d", ((int (*)(void))dlsym(plugin, "check"))(), is_own);
        }
    """
    program = compile_c(gpuleak.folder, "host", source, "-D_GNU_SOURCE")
    assert_same_and_traced(gpuleak, [program, plugin], f"{2 * len(names)} 1")


@pytest.mark.parametrize("kind", ["variable", "function"])
def test_a_linked_library_and_its_program_keep_every_name(gpuleak, kind):
    names = exported_names()
    library = compile_c(gpuleak.folder, "libown.so", library_source(names, kind), "-shared", "-fPIC")
    source = count_own(names, kind) + 'int main(void) { printf("%d", count() + check()); }'
    program = compile_c(gpuleak.folder, "linked", source, library)
    assert_same_and_traced(gpuleak, [program], str(3 * len(names)))


@pytest.mark.parametrize("kind", ["variable", "function"])
def test_a_program_keeps_every_name(gpuleak, kind):
    names = exported_names()
    source = library_source(names, kind) + 'int main(void) { printf("%d", check()); }'
    assert_same_and_traced(gpuleak, [compile_c(gpuleak.folder, "own", source, "-rdynamic")], str(2 * len(names)))


def test_a_gl_loader_is_traced_through_its_variables(gpuleak):
    error = gpuleak.run(PROGRAMS / "gl_pointer_variables", PROGRAMS / "libgl_pointer_plugin.so").only_error()
    assert place(error["culprit"]) == mark_in("faults/gl_pointer_variables.c")
    assert error["live"] == {"objects": 120, "bytes": 120 << 18}


@pytest.mark.parametrize("way", ["handle", "next"])
def test_a_cuda_stub_loader_is_traced_through_its_functions(gpuleak, way):
    error = gpuleak.run(PROGRAMS / f"through_stub_{way}", env=SIMULATED).only_error()
    assert error["live"] == {"objects": 10, "bytes": 160 << 20}
    assert mark_in("faults/forgets_buffers.c") in map(place, error["stack"])


def test_the_library_has_no_initialiser_that_could_undo_an_earlier_hook():
    assert "_GLOBAL__sub_I" not in output_of("nm", LIBRARY)
