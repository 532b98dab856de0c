"""What loading accepts and refuses, and what an extension of a built-in target changes."""

import os
import re
from pathlib import Path

import pytest

from support import command

DOUBLING = """
    def double(x):
        for i in range(len(x)):
            x[i] *= 2
        return x
"""

PROGRAM = """\
#include <stdio.h>
double x[8] = {1, 2, 3, 4, 5, 6, 7, 8};
volatile int n = 8;
int main(void) {
    const int length = n;
    for (int i = 0; i < length; i++) x[i] *= 2;
    printf("%g %g", x[0], x[1]);
}
"""


def edited(library, old, new, path):
    contents = library.read_bytes()
    assert len(old) == len(new) and old in contents
    path.write_bytes(contents.replace(old, new))
    os.utime(path, (0, 0))  # ccache distrusts files that are as new as the compilation
    return path


def refusal(workspace, path):
    """The message, which each door must give."""
    done = workspace.run(command("thalweg"), "info", "--plugin", path, status=1, TRIAL_SPEAKS="1")
    assert done.stderr.startswith(f"thalweg: cannot load the plugin {path}: ")  # so no constructor has run
    workspace.write("a.c", PROGRAM)
    compiler = workspace.run(command("thalweg-cc"), f"-thalweg-plugins={path}", "-c", "a.c", status=1)
    assert done.stderr.removeprefix("thalweg: ") in compiler.stderr
    return done.stderr


@pytest.fixture
def interface(workspace):
    return re.search("interface +(.*)", workspace.run(command("thalweg"), "info").stdout)[1]


@pytest.mark.parametrize("part", [r"(?<=Thalweg )\d", r"(?<=headers )\w"])
def test_another_version_is_refused_before_it_runs(workspace, trial, interface, part):
    other = re.sub(part, "x", interface)
    path = edited(trial, interface.encode(), other.encode(), workspace.folder / "other.so")
    assert f"it was built against {other}, but this is {interface}" in refusal(workspace, path)


def test_another_standard_library_is_refused_before_it_runs(workspace, trial, interface):
    assert f"with the old ABI), but this is {interface}" in refusal(workspace, trial.with_name("old_abi.so"))


def test_an_undefined_symbol_is_named(workspace, trial, interface):
    message = refusal(workspace, trial.with_name("lacks_symbol.so"))
    assert "it needs thalweg::of_another_release(int)" in message and interface in message


def test_files_that_are_no_plugins(workspace, trial):
    assert "No such file" in refusal(workspace, "missing.so")
    assert "not a file" in refusal(workspace, ".")
    assert "not a shared library" in refusal(workspace, workspace.write("empty.so", ""))
    (workspace.folder / "short.so").write_bytes(trial.read_bytes()[:-9999])
    assert "cut short" in refusal(workspace, "short.so")
    workspace.run("cc", "-shared", "a.c", "-fPIC", "-o", "plain.so")
    assert "it has no register_thalweg_plugin" in refusal(workspace, "plain.so")
    path = edited(trial, b"register_thalweg", b"register_another", workspace.folder / "renamed.so")
    done = workspace.run(command("thalweg"), "info", "--plugin", path, status=1, TRIAL_SPEAKS="1")
    assert "trial: opened" in done.stderr and "does not export register_thalweg_plugin" in done.stderr


def test_a_plugin_that_fails_adds_nothing(python, trial):
    script = """
    for os.environ["TRIAL"], complaint in {
        "throw": "it failed: no licence",
        "throw-number": "unknown exception",
        "nameless": "must give the interface, a name",
        "target": "a target named 'openmp' is registered already",
        "empty-target": "'hollow' needs a lowering",
        "node": "a library node named 'matmul' is registered already",
        "primitive": "a primitive named 'tile' is registered already",
        "dispatcher": "dispatches 'trial' on openmp already",
        "no-target": "unknown target 'nowhere'",
        "no-node": "unknown library node 'nil'",
    }.items():
        with pytest.raises(thalweg.PluginError, match=complaint):
            thalweg.load_plugin(sys.argv[1])
        with pytest.raises(ValueError, match="unknown target"):
            thalweg.native(target="trial")
    assert "trial" not in thalweg.native(double).explain(np.ones(3))
    del os.environ["TRIAL"]
    # Any name that had been left behind would now be taken.
    assert thalweg.load_plugin(sys.argv[1]) == ("trial", "2.5", sys.argv[1], ("trial",))
    """
    python(DOUBLING + script, trial)


def test_loading_twice(workspace, python, trial):
    edited(trial, b"1234.0", b"1234.0", workspace.folder / os.fsdecode(b"copy \xff.so"))
    edited(trial, b"1234.0", b"5678.0", workspace.folder / "other.so")
    script = r"""
    first = thalweg.load_plugin(b"copy \xff.so")
    assert thalweg.load_plugin(first.path) == thalweg.load_plugin(sys.argv[1]) == first
    with pytest.raises(thalweg.PluginError, match="another plugin named 'trial' is loaded, from .*copy"):
        thalweg.load_plugin("other.so")
    os.replace("other.so", first.path)
    with pytest.raises(thalweg.PluginError, match="has changed since"):
        thalweg.load_plugin(first.path)
    with pytest.raises(thalweg.PluginError, match="null byte"):
        thalweg.load_plugin(sys.argv[1] + "\0")
    """
    python(script, trial)


def test_the_cache_knows_the_plugins_of_a_built_in_target(workspace, python, trial):
    script = """
    for path in sys.argv[1:]:
        thalweg.load_plugin(path)
        assert "the trial's pass ran" in thalweg.native(double).explain(np.ones(2))
    print(*thalweg.native(double, strict=True)(np.ones(2)))
    """
    other = edited(trial, b"1234.0", b"5678.0", workspace.folder / "other.so")
    for plugins, output in ([], "2.0"), ([trial], "1234.0"), ([other], "5678.0"), ([], "2.0"):
        assert python(DOUBLING + script, *plugins).stdout == output + " 2.0\n"
    assert len(list(workspace.folder.glob("cache/*/*.so"))) == 3


def test_ccache_and_thin_lto_know_the_plugins_contents(workspace, trial):
    workspace.write("a.c", PROGRAM)
    compiler = [command("thalweg-cc"), "-O2", "-thalweg-always", "-thalweg-plugins=plugin.so"]
    for number in ("1234", "5678", "1234"):
        edited(trial, b"1234.0", number.encode() + b".0", workspace.folder / "plugin.so")
        workspace.run("ccache", *compiler, "-MD", "-c", "a.c", CCACHE_DIR="ccache", CCACHE_STATSLOG="log")
        workspace.run("cc", "a.o", "-o", "cached")
        workspace.run(*compiler, "-flto=thin", "-Wl,--thinlto-cache-dir=thin", "a.c", "-o", "thin.out")
        assert workspace.run("./cached").stdout == workspace.run("./thin.out").stdout == number + " 4"
        assert "plugin.so" in (workspace.folder / "a.d").read_text()
    assert (workspace.folder / "log").read_text().count("_cache_hit") == 1


def test_the_compiler_takes_several_plugins_and_checks_the_target(workspace, trial, abacus):
    workspace.write("a.c", PROGRAM)
    compiler = [command("thalweg-cc"), "-c", "a.c", f"-docc-plugins={trial},{abacus},{trial}"]
    done = workspace.run(*compiler, "-thalweg-tune=loom", status=1)
    assert re.search("unknown target 'loom'; the targets are abacus, .*trial", done.stderr)


def test_the_package_has_every_header_that_its_headers_include(workspace, python):
    folder = Path(workspace.run(command("thalweg"), "info", "--cmake-dir").stdout.strip())
    assert python("\n    print(thalweg.cmake_dir())").stdout.strip() == str(folder)
    headers = folder.parents[2] / "include/thalweg"
    if not headers.exists():
        pytest.skip("a build tree uses the headers where they lie")
    included = {
        name for path in headers.rglob("*.h") for name in re.findall('#include "(.*)"', path.read_text())
    }
    assert "ir/program.h" in included
    assert [name for name in included if not (headers / name).exists()] == []
