"""Grows a random program one statement at a time, keeping those with which it still runs."""

import ast
import random
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .audit import Approximate, Undefined, audit
from .compare import Case
from .expressions import Expressions, Stuck, is_array, is_number, is_scalar
from .inputs import evaluate, signature_and_calls


class Probe:
    """`probe.look`, as a statement, records the variables there."""

    def __init__(self) -> None:
        self.seen: list[dict[str, Any]] = []

    @property
    def look(self) -> None:
        self.seen.append(dict(sys._getframe(1).f_locals))


class Writer:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        parameters, self.calls = signature_and_calls(self.rng)
        self.lines = [f"def program({', '.join(parameters)}):"]
        self.helpers: list[str] = []
        self.visible = list(parameters)
        self.blocks: list[str] = []  # "loop" or "branch", for each that is open
        self.names = 0
        # Some programs must also survive the tiny or empty call, on which most others raise.
        self.trial_calls = self.calls[: self.pick(2, 2, 3)]
        self.write = self.run()

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def fresh(self, prefix: str) -> str:
        self.names += 1
        self.visible.append(f"{prefix}{self.names}")
        return self.visible[-1]

    def emit(self, *lines: str) -> None:
        self.lines += ["    " * (len(self.blocks) + 1) + line for line in lines]

    def run(self) -> Expressions:
        """Runs the trial calls, to see the variables where the next statement will go."""
        self.emit("probe.look")
        source = "\n".join(self.helpers + self.lines)
        self.lines.pop()
        scopes = []
        for call in self.trial_calls:
            probe = Probe()
            try:
                audit(source, evaluate(call), probe=probe)
            except (Exception, Undefined):
                raise Stuck from None
            scopes += [{n: seen[n] for n in self.visible if n in seen} for seen in probe.seen[-1:]]
        if not scopes:
            raise Stuck
        return Expressions(self.rng, scopes)

    def keep_if_it_runs(self, make: Callable[[], None], tries: int) -> bool:
        for _ in range(tries):
            before = list(self.lines), list(self.visible), list(self.blocks), self.helpers, self.write
            try:
                make()
                self.write = self.run()
                return True
            except (Stuck, Undefined):
                self.lines, self.visible, self.blocks, self.helpers, self.write = before
        return False

    def grow(self, count: int) -> None:
        for _ in range(count):
            simple = [self.define] * 5 + [self.store] * 4 + [self.update] * 3 + [self.reassign] * 2
            simple += [self.scatter, self.swap, self.call_helper]
            if "loop" in self.blocks:
                simple += [self.store_element] * 5 + [self.accumulate] * 3 + [self.leave] * 2
            else:
                simple += [self.define_inexact] * 2 + [self.pick(self.leave, self.store_element)]
            compound = [self.for_loop] * 3 + [self.branch] * 2 + [self.while_loop]
            self.keep_if_it_runs(self.pick(*simple, *compound * (len(self.blocks) < 2)), 4)

    def block(self, role: str, header: str, *first_lines: str, counter: str | None = None) -> None:
        self.emit(header)
        outside = list(self.visible)
        self.visible += [counter] if counter else []
        self.blocks.append(role)
        self.emit(*first_lines)
        self.write = self.run()
        length = len(self.lines)
        self.grow(self.rng.randint(1, 3))
        if len(self.lines) == length:
            raise Stuck
        self.blocks.pop()
        if self.rng.random() < 0.85:  # else later code may read a name that was never bound
            self.visible = outside

    def define(self) -> None:
        self.emit(f"{self.fresh('v')} = {self.write.any(self.rng.randint(1, 3))}")

    def define_inexact(self) -> None:
        self.emit(f"{self.fresh('v')} = {self.write.inexact()}")

    def assignable(self, test: Callable[[Any], bool]) -> str:
        name = self.write.variable(test)
        if name[0] in "ijnk":  # these stay small integers
            raise Stuck
        return name

    def reassign(self) -> None:
        """The size or the type may change, but not the rank."""
        name = self.assignable(is_number)
        old = self.write.value(name)
        if not is_array(old):
            self.emit(f"{name} = {self.write.scalar(2)}")
            return
        same_dtype = self.rng.random() < 0.8
        make = self.pick(
            lambda: self.write.arithmetic(name, 1),
            lambda: self.write.array(2),
            lambda: self.write.subscript(name),
            lambda: self.write.selection(name),
            lambda: f"np.concatenate(({name}, {name}[:2]))",
        )
        text = self.write.attempt(
            make,
            lambda new: is_array(new) and new.ndim == old.ndim and (new.dtype == old.dtype or not same_dtype),
        )
        self.emit(f"{name} = {text}")

    def swap(self) -> None:
        first = self.assignable(is_number)
        old = self.write.value(first)
        second = self.assignable(
            lambda new: is_number(new) and new is not old and np.ndim(new) == np.ndim(old)
        )
        self.emit(f"{first}, {second} = {second}, {first}")

    def assign(self, target: str, in_place: bool) -> None:
        def fitting() -> str:
            value = self.write.partner(target, self.rng.randint(0, 2))
            self.write.value(f"np.broadcast_to({value}, np.shape({target}))")
            return value

        self.emit(f"{target} {self.write.operator(target) * in_place}= {self.write.attempt(fitting)}")

    def place(self) -> str:
        base = self.write.variable(is_array)
        return self.pick(
            f"{base}[:]", f"{base}[...]", *[self.write.attempt(lambda: self.write.subscript(base))] * 4
        )

    def store(self) -> None:
        self.assign(self.place(), in_place=False)

    def update(self) -> None:
        self.assign(self.pick(self.place, lambda: self.assignable(is_number))(), in_place=True)

    def scatter(self) -> None:
        target = self.write.attempt(lambda: self.write.selection(self.write.variable(is_array)))
        if self.rng.random() < 0.3:
            self.emit(f"{target} = {self.write.arithmetic(target, 0)}")
        else:
            self.assign(target, in_place=self.rng.random() < 0.3)

    def store_element(self) -> None:
        target = self.write.attempt(self.write.element)
        self.emit(f"{target} {self.pick('', '', '+', '-', '*')}= {self.write.scalar(2)}")

    def accumulate(self) -> None:
        term = self.write.arithmetic(self.write.attempt(self.write.element), 1)
        self.emit(f"{self.assignable(is_scalar)} {self.pick(*'+++-*')}= {term}")

    def leave(self) -> None:
        exits = [f"return {self.results()}"] + ["break", "continue"] * 2 * ("loop" in self.blocks)
        self.emit(f"if {self.write.condition()}:", f"    {self.pick(*exits)}")

    def branch(self) -> None:
        """Each side is grown while it is the one taken; the condition comes last."""
        before, header = self.write, len(self.lines)
        self.block("branch", "if True:")
        if self.rng.random() < 0.5:
            self.lines[header] = self.lines[header].replace("True", "False")
            self.block("branch", "else:")
        self.lines[header] = self.lines[header].partition("if")[0] + f"if {before.condition()}:"

    def for_loop(self) -> None:
        if self.rng.random() < 0.5:
            self.emit(f"{self.fresh('v')} = {self.pick('0', '0', '0.0', '1')}")
        array = self.write.variable(is_array)
        extent = self.pick("n", "k", "3", *[f"len({array})", f"{array}.shape[-1]"] * 2, self.write.integer())
        bounds = self.pick(
            extent, extent, f"1, {extent}", f"1, {extent} - 1", f"{extent} - 1, -1, -1", f"0, {extent}, 2"
        )
        over_items = self.rng.random() < 0.12
        counter = self.fresh("v" if over_items else "i")
        self.visible.pop()
        self.block(
            "loop", f"for {counter} in {array if over_items else f'range({bounds})'}:", counter=counter
        )

    def while_loop(self) -> None:
        also = self.pick("", f" and ({self.write.condition()})")
        counter = self.fresh("j")
        self.emit(f"{counter} = 0")
        self.block("loop", f"while {counter} < {self.pick('k', '3', 'n - 1')}{also}:", f"{counter} += 1")

    def call_helper(self) -> None:
        arguments = {"p": self.write.array(1), "q": self.write.any(0), "n": "n", "k": self.pick("k", "2")}
        scopes = [
            {name: eval(text, {"np": np}, s) for name, text in arguments.items()} for s in self.write.scopes
        ]
        inside = Expressions(self.rng, scopes)
        pair = self.rng.random() < 0.3
        body = []
        if self.rng.random() < 0.3:
            body.append(f"{inside.attempt(lambda: inside.subscript('p'))} += {inside.constant()}")
        result = inside.any(2) + (f", {inside.any(1)}" if pair else "")
        if not pair and self.rng.random() < 0.4:
            body += [f"if {inside.condition()}:", f"    return {inside.arithmetic(result, 0)}"]
        name = f"helper{self.names}"
        self.helpers = self.helpers + [
            f"def {name}(p, q, n, k=2):",
            *("    " + line for line in [*body, f"return {result}"]),
        ]
        rest = self.pick("{q}, n, {k}", "{q}, k={k}, n=n", "n=n, q={q}").format(**arguments)
        targets = ", ".join(self.fresh("v") for _ in range(1 + pair))
        self.emit(f"{targets} = {name}({arguments['p']}, {rest})")

    def fail_sometimes(self) -> None:
        """A statement that is not tried out first."""
        first, second = self.write.array(0), self.write.array(1)
        lines = self.pick(
            [f"if {self.write.condition()}:", f"    raise {self.pick('ValueError', 'RuntimeError')}('stop')"],
            [f"assert {self.write.condition()}"],
            [
                f"{self.fresh('v')} = "
                + self.pick(f"{first} + {second}", f"{first}[n + k - 2]", "n // (k - 2)")
            ],
        )
        self.emit(*lines)

    def results(self) -> str:
        scope = self.write.scopes[0]
        made = [name for name in self.visible if name in scope and name[0] in "vj"]
        others = [name for name in scope if name not in made and not isinstance(scope[name], Approximate)]
        chosen = [name for name in made[-5:] if self.rng.random() < 0.8] or made[-1:]
        return ", ".join(chosen + self.rng.sample(others, self.rng.random() < 0.4))


def generate(seed: int) -> Case:
    with warnings.catch_warnings(action="ignore"):
        writer = Writer(seed)
        writer.grow(writer.rng.randint(3, 8))
        results = writer.results()
        if writer.rng.random() < 0.1:
            try:
                writer.fail_sometimes()
            except Stuck:
                pass
        writer.emit(f"return {results}")
    return Case(ast.unparse(ast.parse("\n".join(writer.helpers + writer.lines))), tuple(writer.calls))
