"""Writes docs/supported.md from the compiler's tables. With --check, only tells whether it is current."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from thalweg._core import aten_operators, defined_functions

PAGE = Path(__file__).parents[1] / "docs" / "supported.md"
HEAD = """# Supported functions

`tools/supported.py` writes this page from the compiler's tables. [numpy.md](numpy.md) covers the language,
indexing and attributes, and lists the differences from NumPy.

A function compiles with the parameters that are listed. One in brackets is optional, and those after a `*`
go by keyword. Some values of an argument may still be refused: `.explain()` then names the call.
"""
TITLES = {"builtins": "Python's builtins", "ndarray": "Methods of arrays", "number": "Methods of numbers"}


def is_ufunc(name: str) -> bool:
    module, _, rest = name.partition(".")
    return module == "numpy" and isinstance(vars(np).get(rest), np.ufunc)


def signature(parameters: str) -> str:
    return ", ".join(f"[{each[:-1]}]" if each.endswith("?") else each for each in parameters.split())


def place(name: str) -> tuple[str, str]:
    """The section that lists the function, and its name there."""
    owner, _, last = name.rpartition(".")
    if is_ufunc(name):
        return "`numpy`: ufuncs", last
    if is_ufunc(owner):
        return f"`numpy`: ufuncs with `.{last}`", owner.removeprefix("numpy.")
    return TITLES.get(owner, f"`{owner}`"), last


def page() -> str:
    sections: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, parameters in defined_functions().items():
        # The others are steps that the compiler calls itself.
        if all(part.isidentifier() for part in name.removesuffix("[]").split(".")):
            title, short = place(name)
            sections[title][signature(parameters)].append(short)
    lines = [HEAD]
    for title in sorted(sections, key=lambda text: text.replace("`", "")):
        lines += [f"## {title}\n", "| Names | Parameters |", "|---|---|"]
        for parameters, names in sections[title].items():
            lines.append(f"| `{' '.join(names)}` | {f'`{parameters}`' if parameters else ''} |")
        lines.append("")
    names = " ".join(name.removesuffix(".default") for name in aten_operators())
    return "\n".join(
        [*lines, "## ATen\n", "These are the operators for [PyTorch](pytorch.md).\n", f"`{names}`\n"]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        print(f"{PAGE} is out of date: run tools/supported.py")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
