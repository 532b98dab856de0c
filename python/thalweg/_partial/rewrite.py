"""Writes a function again, around the regions found so far. Whatever is interpreted stays in its one frame.

A region is called directly, with its own steps behind it for the calls that it declines:

    _tresult = _tregion0(a, b)
    if _tresult is None: ...
    else: (y,) = _tresult

A step that nothing is known of asks the plan, which may run it and later ones. Each of those then collects
what it would have assigned:

    if _tdone is None and _topen[7]: _tdone = _tenter(7, 12, _tlocals())
    if _tdone is None: y = a * b
    else: ...
"""

import __future__

import ast
import itertools
import types
from collections.abc import Callable
from dataclasses import dataclass

from thalweg._partial.outline import UNCHANGED, Exit, receipt
from thalweg._partial.region import Region, Restart
from thalweg._partial.steps import Block, Step, join
from thalweg._partial.subject import Subject
from thalweg._partial.syntax import Body, bodies, branch, changed, parse, with_bodies


class Findings:
    """What is known of each step, by its number. Running functions read `open` and `plain`."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.regions: list[list[Region]] = [[] for _ in steps]  # that start there
        self.all_regions: list[Region] = []
        self.settled: set[int] = set()  # interpreted, unless a region takes them
        self.reasons: dict[int, str] = {}  # the first that each was refused for
        self.adopting = {step.number for step in steps if isinstance(step.value, ast.Call)}
        self.open = [True] * len(steps)  # the plan must be asked
        self.plain = [False] * len(steps)  # neither `open` nor adopting, from there to its statement's end

    def add(self, region: Region) -> None:
        self.regions[region.outline.steps[0].number].append(region)
        self.all_regions.append(region)

    def settle(self, step: Step) -> None:
        self.settled.add(step.number)
        self.open[step.number] = bool(self.regions[step.number])
        self._update(step)

    def stop_adopting(self, step: Step) -> bool:
        was_adopting = step.number in self.adopting
        self.adopting.discard(step.number)
        self._update(step)
        return was_adopting

    def _update(self, step: Step) -> None:
        first = step.number - (step.position - step.span.start)
        last = first + len(step.span) - 1
        last -= bool(self.steps[last].blocks)
        number = min(step.number, last)
        while number >= first and not self.open[number] and number not in self.adopting:
            if number < last and not self.plain[number + 1]:
                break
            self.plain[number] = True
            number -= 1


@dataclass
class Rewriting:
    code: types.CodeType
    cells: dict[str, types.CellType]  # of the variables that were added

    def bind(self, function: types.FunctionType) -> types.FunctionType:
        cells = self.cells | dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        closure = tuple([cells[name] for name in self.code.co_freevars])
        made = types.FunctionType(self.code, function.__globals__, None, function.__defaults__, closure)
        made.__kwdefaults__ = function.__kwdefaults__
        return made


class _Writer:
    def __init__(self, subject: Subject, findings: Findings) -> None:
        self.subject, self.findings = subject, findings
        self.prefix = subject.scope.prefix
        self.cells: dict[str, types.CellType] = {}
        self.is_needed = False

    def parse(self, text: str, at: ast.AST) -> Body:
        """A `$` marks the names that are added."""
        self.is_needed = True
        return parse(text.replace("$", self.prefix), at)

    def branch(self, test: str, then: Body, otherwise: Body, at: ast.AST) -> ast.stmt:
        return branch(test.replace("$", self.prefix), then, otherwise, at)

    def expression(self, text: str, at: ast.AST) -> ast.expr:
        (statement,) = self.parse(text, at)
        assert isinstance(statement, ast.Expr)
        return statement.value

    def stretch(self, block: Block, start: int, limit: int, around: tuple[Region, ...] = ()) -> Body:
        body: Body = []
        plain: list[Step] = []
        while start < limit:
            step = block.steps[start]
            known = self.findings.regions[step.number]
            regions = [x for x in known if x.end <= limit and x not in around and not x.is_given_up]
            if not regions and step.number in self.findings.settled:
                plain.append(step)
                start += 1
                continue
            body += self.interpreted(plain)
            plain = []
            if not regions or regions[0].outline.unbound:
                end = regions[0].end if regions else self.end_of_unknown(block, start, limit)
                body += self.unknown(block.steps[start:end])
            else:
                end = regions[0].end
                body += self.call(regions[0], self.stretch(block, start, end, (*around, regions[0])))
            start = end
        return body + self.interpreted(plain)

    def end_of_unknown(self, block: Block, start: int, limit: int) -> int:
        """A region that starts at an unknown step may run on up to the next one that is known."""
        for step in block.steps[start + 1 : limit]:
            if any(each.compiled and each.end <= limit for each in self.findings.regions[step.number]):
                return step.position
        return limit

    def interpreted(self, steps: list[Step], may_adopt: bool = True) -> Body:
        body: Body = []
        for _, group in itertools.groupby(steps, lambda step: step.span):
            parts = list(group)
            last = parts[-1]
            if may_adopt and any(step.number in self.findings.adopting for step in parts):
                statements = join([self.adopting(step) for step in parts], self.take, keeps_steps=True)
            else:
                statements = join(parts, self.take)
            if last.blocks:
                statements[-1] = self.compound(last, statements[-1])
            body += statements
            if last.frees and statements != [last.statement]:
                body += self.parse(" = ".join(last.frees) + " = None", last.node)
        return body

    def take(self, name: ast.Name) -> ast.expr:
        """Leaves no reference behind, so that NumPy may reuse the array, or free it."""
        return self.expression(f"({name.id}, {name.id} := None)[0]", name)

    def adopting(self, step: Step) -> Step:
        call = step.value
        if step.number not in self.findings.adopting or not isinstance(call, ast.Call):
            return step
        adopt = self.expression(f"$adopt({step.number})", call.func)
        assert isinstance(adopt, ast.Call)
        adopt.args.append(call.func)
        return changed(step, node=changed(step.node, value=changed(call, func=adopt)))

    def compound(self, step: Step, header: ast.stmt) -> ast.stmt:
        blocks = [self.stretch(block, 0, len(block.steps)) for block in step.blocks]
        # A KeyboardInterrupt may come while steps are collecting.
        for block in blocks[1:] if isinstance(header, ast.Try | ast.TryStar) else ():
            block[:0] = parse(f"{self.prefix}done = None", block[0]) if block else []
        if isinstance(header, ast.With | ast.AsyncWith):
            (guard,) = parse(f"try: pass\nfinally: {self.prefix}done = None", header)
            blocks = [[with_bodies(guard, [blocks[0], *bodies(guard)[1:]])]]
        return with_bodies(step.shell if isinstance(step.shell, ast.While) else header, blocks)

    def unknown(self, steps: list[Step]) -> Body:
        body: Body = []
        limit = steps[-1].position + 1
        for _, group in itertools.groupby(steps, lambda step: (step.span, bool(step.blocks))):
            parts = list(group)
            first, last = parts[0], parts[-1]
            asking = [statement for step in parts for statement in self.asking(step, limit)]
            if not last.blocks:
                test = f"$done is None and $plain[{first.number}]"
                asking = [self.branch(test, self.interpreted(parts, may_adopt=False), asking, first.node)]
            body += asking
        return body

    def asking(self, step: Step, limit: int) -> Body:
        number = step.number
        ask = f"if $done is None and $open[{number}]: $done = $enter({number}, {limit}, $locals())"
        spent = step.flow.reads.difference(step.live) | set(step.frees)
        lines = [f"{name} = None" for name in sorted(spent) if self.subject.scope.is_temporary(name)]
        for name in sorted(step.flow.assigns - self.subject.scope.declared):
            lines.append(f"if {receipt(step, name)!r} in $done: {name} = $done.pop({receipt(step, name)!r})")
        lines.append(f"if $done['last'] == {number}:")
        if ast.Return in step.flow.exits:
            lines.append(" if $done['exit'] == 'Return': return $done['value']")
        for kind in (each for each in (ast.Break, ast.Continue) if each in step.flow.exits):
            lines.append(f" if $done['exit'] == '{kind.__name__}': $done = None; {kind.__name__.lower()}")
        collect = self.parse("\n".join([*lines, " $done = None"]), step.node)
        return [
            *self.parse(ask, step.node),
            self.branch("$done is None", self.interpreted([step]), collect, step.node),
        ]

    def call(self, region: Region, otherwise: Body) -> Body:
        outline = region.outline
        at = outline.steps[0].node
        name = f"{self.prefix}region{len(self.cells)}"
        self.cells[name] = region.entry
        text = f"try: $result = {name}({', '.join(outline.inputs)})\nexcept $Restart: $result = None"
        is_temporary = self.subject.scope.is_temporary
        if unsure := [x for x in outline.needs if x not in outline.steps[0].bound and not is_temporary(x)]:
            inner = text.replace("\n", "\n ")
            text = f"try: {'; '.join(unsure)}\nexcept $NameError: $result = None\nelse:\n {inner}"
        lines = [
            f"{each} = None" for each in outline.inputs if is_temporary(each) and self.is_spent(region, each)
        ]
        for number, taken in enumerate(outline.exits):
            leaving = self.leaving(region, taken)
            if len(outline.exits) > 1:
                lines.append(f"{'elif' if number else 'if'} $result[0] == {number}:")
                leaving = [f" {line}" for line in leaving]
            lines += leaving
        collect = self.parse("\n".join(lines), at)
        return [*self.parse(text, at), self.branch("$result is None", otherwise, collect, at)]

    @staticmethod
    def is_spent(region: Region, temporary: str) -> bool:
        return temporary not in region.outline.steps[-1].live

    @staticmethod
    def leaving(region: Region, taken: Exit) -> list[str]:
        optional = region.outline.optional
        targets = ["$value"] * ((len(region.outline.exits) > 1) + (taken.kind is ast.Return))
        targets += [f"$new_{name}" if name in optional else name for name in taken.results]
        lines = [f"[{', '.join(targets)}] = $result", " = ".join(["$result", *taken.dead, "None"])]
        for name in (each for each in taken.results if each in optional):
            lines.append(
                f"if $new_{name}.__class__ is not $str or $new_{name} != $unchanged: {name} = $new_{name}"
            )
            lines.append(f"$new_{name} = None")
        if taken.kind is not None:
            lines.append("return $value" if taken.kind is ast.Return else taken.kind.__name__.lower())
        return lines


def _renamed(code: types.CodeType, old: str, new: str) -> types.CodeType:
    """Gives what is defined inside the function its usual qualified name."""

    def rename(each: object) -> object:
        if isinstance(each, str) and each.startswith(old):
            return new + each.removeprefix(old)
        return _renamed(each, old, new) if isinstance(each, types.CodeType) else each

    return code.replace(
        co_qualname=str(rename(code.co_qualname)), co_consts=tuple(map(rename, code.co_consts))
    )


def _compile(subject: Subject, body: Body, free: list[str]) -> types.CodeType:
    code, prefix = subject.code, subject.scope.prefix
    at = ast.Pass(lineno=code.co_firstlineno, end_lineno=code.co_firstlineno, col_offset=0, end_col_offset=0)
    text = f"def {prefix}outer({', '.join(free)}):\n {'async ' * subject.is_async}def {prefix}inner(): pass"
    (outer,) = parse(text, at)
    assert isinstance(outer, ast.FunctionDef)
    bare = changed(subject.parameters, defaults=[], kw_defaults=[None] * len(subject.parameters.kwonlyargs))
    body = [*subject.declarations, *parse(f"{prefix}done = None", at), *body]
    outer.body = [changed(outer.body[0], args=bare, body=body)]
    flags = code.co_flags & __future__.annotations.compiler_flag
    made = compile(ast.Module([outer], []), code.co_filename, "exec", flags, dont_inherit=True)
    for name in ("outer", "inner"):
        made = next(x for x in made.co_consts if isinstance(x, types.CodeType) and x.co_name == prefix + name)
    return _renamed(made, made.co_qualname, code.co_qualname).replace(co_name=code.co_name)


def rewrite(
    subject: Subject, findings: Findings, enter: Callable[..., object], adopt: Callable[..., object]
) -> Rewriting | None:
    """None if the function may as well run as it is."""
    writer = _Writer(subject, findings)
    added = {"enter": enter, "adopt": adopt, "open": findings.open, "plain": findings.plain}
    added |= {"unchanged": UNCHANGED} | {each.__name__: each for each in (locals, str, Restart, NameError)}
    try:
        body = writer.stretch(subject.block, 0, len(subject.block.steps))
        cells = writer.cells | {writer.prefix + name: types.CellType(each) for name, each in added.items()}
        if not writer.is_needed:
            return None
        return Rewriting(_compile(subject, body, [*subject.code.co_freevars, *cells]), cells)
    except (RecursionError, SyntaxError):  # CPython limits the nesting of blocks
        return None
