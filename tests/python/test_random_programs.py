"""A quick share of the random programs, and proof that their checker can fail."""

import numpy as np
import pytest

from random_programs.audit import Undefined, audit
from random_programs.compare import Case, check
from random_programs.shrink import shrink
from random_programs.statements import generate


@pytest.mark.parametrize(("compiler", "threads", "seeds"), [("gcc", "2", "0:80"), ("clang", "3", "80:120")])
def test_random_programs_agree_with_numpy(run_python, compiler, threads, seeds):
    output = run_python("-m", "random_programs", seeds, CC=compiler, OMP_NUM_THREADS=threads)
    assert "agree" in output


def test_a_seed_always_gives_the_same_program():
    assert generate(7) == generate(7) != generate(8)


def case_of(*lines):
    source = "def program(a):\n" + "".join(f"    {line}\n" for line in lines)
    return Case(source, ("array(1, 'float64', (9,), 'strided', 'noise'),",))


def spoiling(spoil):
    """A stand-in for the compiler that passes each result through `spoil`."""
    return lambda function: lambda *arguments: spoil(function(*arguments))


@pytest.mark.parametrize(
    ("line", "spoil", "complaint"),
    [
        ("return a * 3", lambda result: np.nextafter(result, np.inf), "values"),
        ("return a * 0", np.abs, "values"),
        ("return np.exp(a)", lambda result: result * (1 + 1e-13), "values"),
        ("return a.sum()", lambda result: result + 1e-9, "values"),
        ("return a.max()", float, "type"),
        ("return a > 0", lambda result: result.astype(np.int8), "int8"),
        ("return a[1:]", np.copy, "memory"),
        ("return a", lambda result: result.base.fill(0) or result, "argument"),
        ("return a", lambda result: result[99], "IndexError"),
    ],
)
def test_a_wrong_result_is_noticed(line, spoil, complaint):
    assert check(case_of(line), spoiling(lambda result: result)).kind == "agree"
    assert complaint in check(case_of(line), spoiling(spoil)).detail


def test_the_last_bit_of_an_elementary_function_is_free():
    verdict = check(case_of("return np.exp(a)"), spoiling(lambda result: np.nextafter(result, np.inf)))
    assert verdict.kind == "agree"


@pytest.mark.parametrize("expression", ["np.exp(a) > 1", "np.floor(a.sum())", "(a * 1e30).astype(np.int32)"])
def test_a_program_without_one_right_answer_is_left_out(expression):
    case = case_of(f"return {expression}")
    with pytest.raises(Undefined):
        audit(case.source, [np.linspace(0.1, 0.9, 7)])


def test_shrinking_keeps_only_what_the_failure_needs():
    case = case_of("b = a + 1", "for i in range(3):", "    a[i] = 0", "    c = a * 2", "return b, c")
    shrunk = shrink(case, lambda smaller: "a * 2" in smaller.source)
    assert shrunk.source.split("\n")[1:] == ["    c = a * 2"]
