"""Random C functions made of loop nests. Nothing that their calls do is undefined."""

import random

from .calls import Call, calls_of
from .irregular import write_irregular
from .model import Program
from .nests import write_nests
from .shapes import write_shape

__all__ = ["Call", "Program", "calls_of", "program_for"]


def program_for(seed: int, work: int) -> Program:
    """In the largest of its calls, an array has up to about `work` elements."""
    program = Program(seed, work, random.Random(seed))
    program.is_irregular = seed % 3 == 2
    program.has_types_apart = program.is_irregular and program.chance(0.45)
    if program.is_irregular and program.chance(0.45):
        write_irregular(program)
    else:
        (write_shape if program.chance(0.25) else write_nests)(program)
    program.choose_constants()
    return program
