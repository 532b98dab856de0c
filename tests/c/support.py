"""Builds C and C++ programs with Clang and with Thalweg, runs them, and compares what they print.

The commands are those on PATH, or in the folder that THALWEG_BIN names.
"""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

REMARKS = ["-Rpass=thalweg", "-Rpass-missed=thalweg"]
THREADS = (1, 2, 5)


@functools.cache
def command(name):
    found = shutil.which(name, path=os.environ.get("THALWEG_BIN"))
    assert found, f"{name} is missing: run `make build`, or set THALWEG_BIN to a build tree"
    return str(Path(found).absolute())


@functools.cache
def llvm_tool(name):
    """A program of the LLVM that the drivers run, such as "clang++" or "llvm-nm"."""
    version = subprocess.check_output([command("thalweg-cc"), "--version"], text=True)
    return str(Path(re.search("InstalledDir: (.*)", version)[1]) / name)


def plugin():
    folder = Path(command("thalweg-cc")).resolve().parent
    in_build_tree = folder / "thalweg-llvm.so"
    return in_build_tree if in_build_tree.exists() else folder.parent / "lib/thalweg/thalweg-llvm.so"


@dataclass(frozen=True)
class Remark:
    file: str  # empty if the remark has no location
    line: int
    missed: bool  # the linker's remarks do not say, and are all taken as not missed
    text: str


def read_remarks(messages):
    """The remarks among the messages of Clang, or of the linker, which prints them on standard output."""
    by_clang = re.findall(r"^(?:(.*?):(\d+):\d+: )?remark: (.*) \[-Rpass(-\w+)?=thalweg\]$", messages, re.M)
    by_linker = re.findall(r"^(.*?):(\d+):\d+: (?!remark:|warning:|error:|note:)(.*)()$", messages, re.M)
    return [Remark(file, int(line or 0), kind != "", text) for file, line, text, kind in by_clang + by_linker]


@dataclass(frozen=True)
class Program:
    workspace: "Workspace"
    path: Path
    remarks: list[Remark]

    def output(self, *arguments, threads=2, **variables):
        return self.workspace.run(self.path, *arguments, OMP_NUM_THREADS=str(threads), **variables).stdout

    @property
    def passed(self):
        return [remark for remark in self.remarks if not remark.missed]

    @property
    def missed(self):
        return [remark for remark in self.remarks if remark.missed]


class Workspace:
    """A folder in which commands run."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.built = 0

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *words, status=0, stdin="", timeout=300, **variables):
        """Runs a command with more environment variables. It must end with `status`, unless that is None."""
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=os.environ | {"THALWEG_VERIFY": "1"} | variables,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert status in (None, done.returncode), f"{words} ended with {done.returncode}:\n{done.stderr}"
        return done

    def build(self, source, *flags, language="c", thalweg=True):
        """Makes a program with Thalweg, or with Clang alone, which is not given Thalweg's flags.

        `source` is a Path, whose suffix says whether it is C++, or the text of a program in `language`.
        """
        if not isinstance(source, Path):
            source = self.write("main.c" if language == "c" else "main.cpp", source)
        is_c = source.suffix == ".c"
        if thalweg:
            words = [command("thalweg-cc" if is_c else "thalweg-c++"), *REMARKS, *flags]
        else:
            shared = [flag for flag in flags if not str(flag).startswith(("-thalweg-", "-docc-"))]
            words = [llvm_tool("clang" if is_c else "clang++"), *shared]
        self.built += 1
        path = self.folder / f"{'thalweg' if thalweg else 'clang'}{self.built}"
        done = self.run(*words, source, "-lm", "-o", path)
        return Program(self, path, read_remarks(done.stdout + done.stderr))

    def agree(self, source, *flags, language="c", threads=THREADS, arguments=()):
        """Checks that Thalweg's program prints what Clang's does, with each thread count. Returns it."""
        expected = self.build(source, *flags, language=language, thalweg=False).output(*arguments)
        assert expected, "the program prints nothing"
        program = self.build(source, *flags, language=language)
        for count in threads:
            assert program.output(*arguments, threads=count) == expected, f"with {count} threads"
        return program
