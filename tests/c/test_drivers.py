"""thalweg-cc and thalweg-c++ take Clang's place on any command line."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import Workspace, command, llvm_tool

HELLO = """\
#include <stdio.h>
#ifndef WORD
#define WORD "hello"
#endif
int main(void) { puts(WORD); return 0; }
"""

FILES = {
    "a.c": HELLO,
    "b.cpp": '#include <cstdio>\nint main() { try { throw 7; } catch (int n) { std::printf("%d", n); } }\n',
    "bad.c": "int main(void) { return x; }\n",
    "h.h": "int f(void);\n",
    "s.s": ".data\n.byte 1\n",
    "p.S": "#define N 2\n.data\n.byte N\n",
    "flags": '-O2 "-DWORD=\\"two words\\""\r\n@inner\r\n',
    "inner": "-c a.c",
    "itself": "-c a.c @itself",
}


def outcome(folder, compiler, line):
    """All that a command prints and leaves."""
    shutil.rmtree(folder, ignore_errors=True)
    workspace = Workspace(folder)
    for name, text in FILES.items():
        workspace.write(name, text)
    done = workspace.run(compiler, *line.split(), status=None, stdin=HELLO)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return done.returncode, done.stdout, done.stderr, files


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--version",
        "-v",
        "-dumpmachine",
        "-print-resource-dir",
        "-print-prog-name=ld",
        "-print-file-name=libc.so",
        "-cc1 -version",
        "-Werror -O2 a.c",
        "-Werror -O2 -g -c a.c",
        "-Werror -O2 -S a.c",
        "-Werror -E a.c",
        "-Werror -dM -E -",
        "-Werror -MM a.c",
        "-Werror -MD -MP -MF a.d -c a.c",
        "-Werror -fsyntax-only -flto a.c",
        "-Werror -O2 -x c - -o from-input",
        "-Werror -O2 -shared -fPIC a.c",
        "-Werror -O2 -flto -c a.c",
        "-Werror -O2 -flto=thin -c a.c",
        "-Werror -O2 -fuse-ld=lld a.c",
        "-Werror -O2 -flto -fuse-ld=lld a.c",
        "-Werror -O2 --target=aarch64-linux-gnu -S -x c h.h",
        "-Werror -c s.s p.S",
        "-Werror -c -- a.c",
        "-c a.c -lm -fuse-ld=lld",  # Clang's own warnings of unused flags
        "-c a.c -o",
        "-c bad.c",
        "-c absent.c",
        "-c a.c -fno-such-flag",
        "@flags",
        "@itself",
        "@absent",
        "-c a.c -o -thalweg-x",
        "-E a.c -D -thalweg-help",
        "-MM a.c -MT -docc-noop",
        "-c a.c -Xlinker -thalweg-x",
        "-c a.c -Xarch_host -thalweg-x",
        "-c -- -thalweg-x",
    ],
)
def test_same_as_clang(tmp_path, line):
    folder = tmp_path / "work"
    assert outcome(folder, command("thalweg-cc"), line) == outcome(folder, llvm_tool("clang"), line)


def test_cxx_links_its_library(tmp_path):
    folder = tmp_path / "work"
    ours = outcome(folder, command("thalweg-c++"), "-O2 b.cpp")
    assert ours == outcome(folder, llvm_tool("clang++"), "-O2 b.cpp")
    assert Workspace(folder).run("./a.out").stdout == "7"


def test_steps_one_by_one_give_no_warning(workspace):
    workspace.write("a.c", HELLO)
    workspace.write("word.h", '#define WORD "precompiled"\n')
    for step in ["word.h -o word.pch", "-include-pch word.pch -S a.c", "-c a.s", "a.o"]:
        assert workspace.run(command("thalweg-cc"), "-Werror", "-thalweg-always", *step.split()).stderr == ""
    assert workspace.run("./a.out").stdout == "precompiled\n"


def test_openmps_variables_are_not_for_the_compiler(workspace):
    words = [command("thalweg-cc"), "-O2", "-xc", "-c", "-"]
    assert workspace.run(*words, stdin=HELLO, OMP_NUM_THREADS="", OMP_DISPLAY_ENV="true").stderr == ""


def test_no_value_of_a_flag_that_clang_lists_is_taken_for_ours(workspace):
    listing = workspace.run(llvm_tool("clang"), "--help-hidden").stdout
    flags = re.findall(r"^  (-[-\w+]+) <", listing, re.M)
    assert len(flags) > 40
    words = [word for flag in flags for word in (flag, "-thalweg-value")]
    done = workspace.run(command("thalweg-cc"), *words, "-thalweg-last", status=1)
    assert done.stderr.startswith("thalweg-cc: error: '-thalweg-last'")


def test_our_flags_in_response_files(workspace):
    workspace.write("a file.c", HELLO)
    workspace.write("outer", "\ufeff-thalweg-noop @inner\r\n'a file.c' -o")
    workspace.write("inner", '"-DWORD=\\"it\'s \\\\\\\\ here\\"" -docc-tune=none\n@only')
    workspace.write("only", "-thalweg-always")
    workspace.run(command("thalweg-cc"), "-Werror", "@only", "@outer", "-thalweg-output")
    assert workspace.run("./-thalweg-output").stdout == "it's \\ here\n"

    workspace.write("only", "-thalweg-tune=etsoc")
    assert "no such target" in workspace.run(command("thalweg-cc"), "@outer", "x", status=1).stderr


def test_a_response_file_may_be_a_pipe_and_longer_than_a_command_line(workspace):
    workspace.write("a.c", HELLO)
    text = "-thalweg-noop a.c " + f"-L{'x' * 200} " * 20_000
    workspace.run(command("thalweg-cc"), "@/dev/stdin", "-E", "-w", "-o", "a.i", stdin=text)
    assert 'puts("hello")' in (workspace.folder / "a.i").read_text()


def test_a_signal_reaches_the_compiler_and_the_caller(workspace):
    with subprocess.Popen(
        [command("thalweg-cc"), "-v", "-E", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"clang version" in process.stderr.readline()
        process.kill()
        assert process.wait() == -signal.SIGKILL


def test_links_to_the_commands_work_and_copies_say_why_not(workspace):
    workspace.write("a.c", HELLO)
    (workspace.folder / "cc").symlink_to(command("thalweg-cc"))
    workspace.run("./cc", "-O2", "-flto", "a.c")
    assert workspace.run("./a.out").stdout == "hello\n"

    shutil.copy(command("thalweg-cc"), workspace.folder / "copy")
    assert "thalweg-llvm.so is missing" in workspace.run("./copy", "a.c", status=1).stderr


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("-thalweg-frob", "unknown flag"),
        ("-docc-", "unknown flag"),
        ("-docc-tune=etsoc", "choose none, sequential, openmp, cuda, rocm or opencl"),
        ("-thalweg-tune", "needs a value"),
        ("-thalweg-work-dir=", "needs a value"),
        ("-thalweg-noop=1", "takes no value"),
        ("-thalweg-func-blacklist=(", "regular expression"),
        ("-docc-transfer-tune", "not supported"),
        ("-docc-plugins=a.so,", "is empty"),
        ("-docc-instrument=ols", "not supported"),
        ("-docc-capture-args", "not supported"),
    ],
)
def test_refusals(workspace, flag, complaint):
    for name in ("thalweg-cc", "thalweg-ld"):
        message = workspace.run(command(name), flag, "--version", status=1).stderr
        assert message.startswith(f"{name}: error: '{flag}': ") and complaint in message


def test_the_manual_has_every_flag_in_the_help(workspace):
    flags = re.findall(r"^  (-thalweg-\S+)", workspace.run(command("thalweg-cc"), "-docc-help").stdout, re.M)
    manual = (Path(__file__).parents[2] / "docs/c.md").read_text(encoding="utf-8")
    assert len(flags) >= 10
    assert [flag for flag in flags if f"`{flag}`" not in manual] == []


def test_info_knows_of_the_drivers_and_they_of_its_targets(workspace):
    info = workspace.run(command("thalweg"), "info").stdout
    assert re.search("C and C.. +on: ", info)
    for target in re.search(r"targets +(.*) \(", info)[1].split(", "):
        workspace.run(command("thalweg-cc"), f"-thalweg-tune={target}", "--version")
