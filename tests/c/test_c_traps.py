from pathlib import Path

import pytest

TRAPS = Path(__file__).parent / "traps.c"


@pytest.mark.parametrize("always", [[], ["-thalweg-always"]], ids=["default", "always"])
@pytest.mark.parametrize("flags", ["-O2", "-O3 -march=native"])
def test_traps_print_what_clangs_build_prints(workspace, flags, always):
    program = workspace.agree(TRAPS, *flags.split(), *always)
    lines = TRAPS.read_text().splitlines()
    taken = [lines[remark.line - 2] for remark in program.passed if remark.text == "loop taken over"]
    assert any("void multiply(" in line for line in taken)
    assert not [remark for remark in program.missed if "internal error" in remark.text]
