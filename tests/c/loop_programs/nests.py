"""Loops of every form, with any statements in them."""

from dataclasses import replace

from .model import FLOAT, INT, LONG, SIZE, SIZES, UNSIGNED, Array, Index, Program, Statement, block
from .values import (
    Scope,
    any_type,
    array_for,
    condition,
    converted,
    element_at,
    element_of,
    guide_entry,
    literal,
    place,
    shifted,
    subscript,
    value,
)

JUMPS = ["continue"] * 3 + ["break", "break", "goto done"]


def counter_type(program: Program, size: str) -> str:
    if program.chance(0.05):
        # There is room for a step past the end.
        name, most = program.pick([("unsigned char", 240), ("short", 32000), ("signed char", 110)])
        program.need(size, most=most)
        return name
    return program.pick([program.size_type] * 8 + [INT, LONG, UNSIGNED, SIZE]).name


def related_loop(program: Program, i: str, outer: Index) -> tuple[str, Index]:
    """A triangle, a band or a tile."""
    size, o = outer.size, outer.text
    index = Index(i, size)
    return program.pick([
        (f"{i} = 0; {i} < {o}; {i}++", replace(index, above=outer.above + 1)),
        (f"{i} = 0; {i} <= {o}; {i}++", replace(index, above=outer.above)),
        (f"{i} = {o}; {i} < {size}; {i}++", replace(index, below=outer.below)),
        (f"{i} = {o} + 1; {i} != {size}; {i}++", replace(index, below=outer.below + 1)),
        (f"{i} = {o}; {i} > 0; {i}--", replace(index, below=1)),
        (f"{i} = {size} - 1; {i} > {o}; {i}--", replace(index, below=1)),
        (f"{i} = {o} > 2 ? {o} - 2 : 0; {i} < ({o} + 3 < {size} ? {o} + 3 : {size}); {i}++", index),
        (f"{i} = {o}; {i} < {o} + 4 && {i} < {size}; {i}++", index),
    ])  # fmt: skip


def plain_loop(program: Program, i: str, size: str, is_signed: bool) -> tuple[str, Index]:
    below, above = (program.pick([0, 0, 0, 1, 1, 2]) for _ in range(2))
    index, step = Index(i, size, below, above), program.pick([2, 2, 3, 5])
    end, last = shifted(size, -above), shifted(size, -above - 1)
    form = program.pick(["<"] * 8 + ["!=", "<=", "step", "down", "down", "down step", "first", "wrap down"])
    if form == "!=" or not is_signed:
        program.need(size, least=below + above + (form in ("<=", "down", "down step")))
    if form.startswith("down") and not is_signed:
        return f"{i} = {end}; {i}-- > {below};", index
    if form == "wrap down":
        program.need(size)
        return f"{i} = {size} - 1; (unsigned){i} < (unsigned){size}; {i}--", Index(i, size)
    return {
        "<": f"{i} = {below}; {i} < {end}; {i}++",
        "!=": f"{i} = {below}; {i} != {end}; {i}++",
        "<=": f"{i} = {below}; {i} <= {last}; {i}++",
        "step": f"{i} = {below}; {i} < {end}; {i} += {program.pick([step, step, 'steps + 1'])}",
        "down": f"{i} = {last}; {i} >= {below}; {i}--",
        "down step": f"{i} = {last}; {i} >= {below}; {i} -= {step}",
        "first": f"{i} = {shifted('first', below)}; {i} < {end}; {i}++",
    }[form], index


def wrapping_loop(program: Program, i: str, size: str) -> tuple[str, Index]:
    """Its counter may pass the end of its type."""
    if program.chance(0.3):
        return f"for (unsigned char {i} = base; {i} != (unsigned char)stop; {i}++)", Index(i, "256")
    name, most = program.pick(
        [("unsigned", 1 << 20)] * 2 + [("unsigned short", 65535), ("unsigned char", 255)]
    )
    program.need(size, most=most)
    head = f"for ({name} {i} = base; {i} != ({name})(base + {size}); {i}++)"
    return head, Index(f"(({name})({i} - base))", size)


def loop_head(scope: Scope, size: str) -> tuple[str, Index]:
    program = scope.program
    i = program.fresh("i")
    if program.chance(0.07):
        return wrapping_loop(program, i, size)
    if program.chance(0.04):
        program.need(size)
        datum = f"(int)({converted(scope, *place(scope), UNSIGNED)} % ({size} + 1))"
        begin, end = program.pick([("0", datum), (datum, size)])
        return f"for (int {i} = {begin}; {i} < {end}; {i}++)", Index(i, size)
    name = counter_type(program, size)
    outer = [index for index in scope.indices if index.size == size]
    if outer and program.chance(0.5):
        clauses, index = related_loop(program, i, program.pick(outer))
    else:
        is_signed = not name.startswith("unsigned") and program.size_type.kind == "i"
        clauses, index = plain_loop(program, i, size, is_signed)
    if program.chance(0.15):
        program.declarations.append(f"{name} {i} = 77;")
        program.keep(i)
        return f"for ({clauses})", index
    return f"for ({name} {clauses})", index


def walk(scope: Scope, size: str, depth: int) -> Statement:
    """A pointer goes along a row, and is live afterwards."""
    program = scope.program
    program.need(size)
    outer = [index.size for index in scope.indices][-1:]
    array = replace(program.array(scope.usual, *outer, size), layout="flat")
    program.arrays[-1] = array
    row = f"({subscript(scope, outer[0], [])}) * {size}" if outer else "0"
    w, i = program.fresh("w"), program.fresh("i")
    program.declarations.append(f"{array.type.name} *{w} = {array.name};")
    if program.chance(0.5):
        program.keep(f"{w} - {array.name}")
    start, end = f"{array.name} + {row}", f"{array.name} + {row} + {size}"
    inner = scope.with_place(f"{w}[0]", array.type).with_index(Index(i, size))
    head = program.pick([
        f"{w} = {start}; for (int {i} = 0; {i} < {size}; {i}++, {w}++)",
        f"{w} = {start}; for (int {i} = 0; {w} {program.pick(['<', '!='])} {end}; {i}++, {w}++)",
        f"{w} = {end}; for (int {i} = 0; {w} != {start} && ({w}--, 1); {i}++)",
    ])  # fmt: skip
    return block(head, assignment(inner, (f"{w}[0]", array.type)), *statements(inner, depth - 1, least=0))


def flat_loop(scope: Scope, depth: int) -> Statement:
    """One counter goes over rows and columns."""
    program = scope.program
    k, i, j = (program.fresh("i") for _ in range(3))
    rows, columns = program.pick(["nm", "nm", "mn", "nn"])
    program.need(rows)
    program.need(columns)
    program.depth = max(program.depth, len(scope.indices) + 2)
    name = program.pick([program.size_type] * 3 + [INT, UNSIGNED, SIZE]).name
    head = f"for ({name} {k} = {program.pick(['0', '0', '0', 'first'])}; {k} < {rows} * {columns}; {k}++) {{"
    column = program.pick([f"{k} % {columns}", f"{k} - {i} * {columns}"])
    inner = scope.with_index(Index(i, rows)).with_index(Index(j, columns))
    return Statement(
        f"{head} {name} {i} = {k} / {columns}, {j} = {column};", statements(inner, depth - 2), "}"
    )


def loop(scope: Scope, depth: int) -> Statement:
    program = scope.program
    size = program.pick(SIZES[: len(scope.indices) + 1])
    program.depth = max(program.depth, len(scope.indices) + 1)
    roll = program.random.random()
    if roll > 0.9 and depth > 1:
        return flat_loop(scope, depth)
    if roll < 0.08:
        return walk(scope, size, depth)
    if roll < 0.14:
        i, step = program.fresh("i"), program.pick(["1", "1", "2"])
        inner = scope.with_index(Index(i, size))
        # It steps first, so that `continue` is safe.
        more = f" && {condition(scope)}" if program.chance(0.3) else ""
        head = (
            f"long {i}_next = 0; while ({i}_next < {size}{more}) {{ long {i} = {i}_next; {i}_next += {step};"
        )
        return Statement(head, statements(inner, depth - 1), "}")
    if roll < 0.17:
        i = program.fresh("i")
        program.need(size, least=1)
        inner = scope.with_index(Index(i, size))
        return Statement(f"int {i} = 0; do {{", statements(inner, depth - 1), f"}} while (++{i} < {size});")
    head, index = loop_head(scope, size)
    return block(head, *statements(scope.with_index(index), depth - 1))


def assignment(scope: Scope, target=None) -> Statement:
    program = scope.program
    text, element = target or place(scope, is_written=True)
    right = value(scope, element, program.pick([1, 1, 2]))
    if element.kind == "b" or program.chance(0.5):
        return Statement(f"{text} = {right};")
    if element.kind == "f":
        return Statement(f"{text} {program.pick(['+=', '+=', '-=', '*=', f'= {text} * 0.5f +'])} {right};")
    return Statement(f"{text} {program.pick('++-*^|&')}= ({element.unsigned}){right};")


def reduction(scope: Scope) -> Statement:
    program = scope.program
    element = program.pick([scope.usual, any_type(program)])
    r = program.variable(element, literal(program, element))
    if program.chance(0.6):
        return assignment(scope, (r, element))
    v, relation = program.fresh("v"), program.pick(["<", ">", "<=", ">="])
    start = f"{element.name} {v} = {value(scope, element, 1)};"
    if program.chance(0.6) or not scope.indices:
        return Statement(f"{start} {r} = {v} {relation} {r} ? {v} : {r};")
    where = program.variable(LONG, "-1")
    return Statement(f"{start} if ({v} {relation} {r}) {r} = {v}, {where} = {scope.indices[-1].text};")


def branch(scope: Scope) -> Statement:
    program = scope.program
    roll = program.random.random()
    if roll < 0.3 and scope.indices:
        i = program.pick(scope.indices)
        test, index = program.pick([
            (f"{i.text} > 0", replace(i, below=max(1, i.below))),
            (f"{i.text} + 2 < {i.size}", replace(i, above=max(2, i.above))),
            (f"{i.text} != 0 && {i.text} != {i.size} - 1", replace(i, below=1, above=1)),
        ])  # fmt: skip
        return block(f"if ({test})", assignment(scope.with_index(index)))
    if roll < 0.45:
        subject = program.pick([value(scope, INT, 0)] + [index.text for index in scope.indices])
        labels = program.random.sample(["case 0:", "case 1: case 4:", "case 2:", "case -1:", "default:"], 3)
        ends = ["} break;", "} break;", "}"]
        cases = [Statement(f"{label} {{", [assignment(scope)], program.pick(ends)) for label in labels]
        return block(f"switch ({subject} % 5)", *cases)
    then = block(f"if ({condition(scope)})", statement(scope))
    if program.chance(0.4):
        return Statement(then.head, [*then.body, Statement("} else {"), assignment(scope)], "}")
    return then


def transfer(scope: Scope) -> Statement:
    """Copies a record, or moves or fills most of a row."""
    program = scope.program
    target = array_for(scope, is_written=True)
    source = program.pick(program.twins_of(target))
    if target.layout == "records":
        return Statement(f"{element_of(scope, target)[:-2]} = {element_of(scope, source)[:-2]};")
    if target.layout == "strided" or target.type.kind == "b":
        return assignment(scope)
    *outer, size = target.shape
    program.need(size, least=2)
    program.depth = max(program.depth, len(scope.indices) + 1)
    to, start = (
        f"&{a.at(*(subscript(scope, s, []) for s in outer), program.pick('01'))}" for a in (target, source)
    )
    name, middle = program.pick(
        [("memmove", start), ("memmove", start), ("memset", program.pick(["0", "60"]))]
    )
    return Statement(f"__builtin_{name}({to}, {middle}, ({size} - 1) * sizeof({target.type.name}));")


def statement(scope: Scope) -> Statement:
    program = scope.program
    roll = program.random.random()
    if roll > 0.97 and len(scope.indices) < 3:
        return transfer(scope)
    if roll < 0.17:
        return branch(scope)
    if roll < 0.32:
        return reduction(scope)
    if roll < 0.39 and scope.indices:
        return Statement(f"if ({condition(scope)}) {program.pick(JUMPS)};")
    if roll < 0.41 and scope.indices:
        i = program.pick(scope.indices)
        return Statement(f"if ((unsigned long){i.text} >= {i.size} + (unsigned long)stop) __builtin_abort();")
    return assignment(scope)


def past_holes(scope: Scope, depth: int) -> Statement:
    """Only a test of data keeps the statements from a wild subscript."""
    program = scope.program
    k, size, jump = program.fresh("k"), program.pick("nmp"), program.pick(JUMPS + [""] * 3)
    content = "holes" if jump in ("continue", "") else "late holes"
    entry = guide_entry(scope, program.pick([INT, LONG, FLOAT]), content, size)
    inner = replace(scope, found=(*scope.found, Index(k, size)))
    target = place(scope, is_written=True)
    if program.chance(0.5):
        target = program.variable(scope.usual, "0"), scope.usual
    term = converted(inner, *element_at(inner, inner.found[-1]), target[1])
    if target[1].kind == "f":
        term = f"{program.pick(['', '', 'exp', 'cos'])}({term})"
        use = program.pick([f"{target[0]} += {term};", f"if ({term} < {target[0]}) {target[0]} = {term};"])
    else:
        use = f"{target[0]} ^= {term};"
    body = [Statement(use), *(statements(inner, depth) if depth > 0 or program.chance(0.3) else [])]
    test = f"if ({entry} < 0) {jump};" if jump else f"if ({entry} >= 0)"
    return Statement(f"{test} {{ long {k} = {entry};", body, "}")


def statements(scope: Scope, depth: int, least: int = 1) -> list[Statement]:
    program = scope.program
    if program.is_irregular and scope.indices and len(program.guides) < 8 and program.chance(0.25):
        return [past_holes(scope, depth)]
    if depth == 0:
        return [statement(scope) for _ in range(least - 1 + program.pick([1, 1, 1, 2, 2, 3]))]
    if program.chance(0.2):
        t = program.fresh("t")
        head = f"{{ {scope.usual.name} {t} = {value(scope, scope.usual, 0)};"
        inner = scope.with_place(t, scope.usual)
        target, element = place(scope, is_written=True)
        last = Statement(f"{target} = {converted(scope, t, scope.usual, element)};")
        return [Statement(head, [loop(inner, depth), last], "}")]
    if program.chance(0.08):
        size = program.pick(["3", "20", *SIZES[:2]])
        program.need(size, most=90)
        own = Array(program.fresh("own"), scope.usual, (size,), "flat", "x", "int")
        head = f"{{ {own.type.name} {own.name}[{90 if size in SIZES else size}] = {{{program.pick('01')}}};"
        inner = replace(scope, own_arrays=(*scope.own_arrays, own))
        after = loop(inner, 1) if program.chance(0.5) else assignment(inner)
        return [Statement(head, [loop(inner, depth), after], "}")]
    before, after = ([statement(scope)] * program.chance(0.15) for _ in range(2))
    return [*before, *(loop(scope, depth) for _ in range(program.pick([1, 1, 1, 1, 2]))), *after]


def exchange(scope: Scope, arrays: list[Array]) -> Statement:
    """Each pointer takes the next one's value."""
    program = scope.program
    program.is_restricted = False
    names = [array.name for array in arrays]
    program.declarations.append(f"void *at_first = {names[0]};")
    program.keep(f"at_first == {program.pick(names)}")
    moves = " ".join(f"{name} = {other};" for name, other in zip(names, [*names[1:], "held"]))
    test = program.pick(["", "", "", "", "if (steps > 2) ", "if (n & 1) "])
    return Statement(f"{test}{{ void *held = {names[0]}; {moves} }}")


def write_turns(scope: Scope) -> None:
    """Pointers change places, after each step or after each row."""
    program = scope.program
    shape = program.pick(["n", "m", "nm", "nn"])
    first = program.array(scope.usual, *shape)
    if first.has_pitch:
        first = program.arrays[0] = replace(first, layout="flat")
    arrays = [first, *(program.twin(first) for _ in range(program.pick([1, 1, 2])))]
    inner = scope.with_index(Index("i", shape[0]))
    if len(shape) > 1:
        inner = inner.with_index(Index("j", shape[1]))
    target = element_of(inner, arrays[0])
    step = Statement(f"{target} = {element_of(inner, arrays[-1])} / 2 + {element_of(inner, arrays[1])} / 4;")
    sweep = [step, *statements(inner, 0, least=0)]
    for index in reversed(inner.indices):
        sweep = [block(f"for (int {index.text} = 0; {index.text} < {index.size}; {index.text}++)", *sweep)]
    body = [*sweep, exchange(scope, arrays)]
    if program.chance(0.3):
        body.append(loop(scope, 1))
    program.random.shuffle(body)
    count = program.pick(["steps", "steps", "5", "p"])
    program.depth = max(program.depth, len(shape)) + (count == "p")
    program.body = [block(f"for (int t = 0; t < {count}; t++)", *body)]
    if program.chance(0.3):
        program.body.append(loop(scope, 1))


def write_nests(program: Program) -> None:
    scope = Scope(program, any_type(program))
    if program.chance(0.12):
        return write_turns(scope)
    if program.chance(0.2):
        scope = scope.with_place(program.variable(scope.usual, "1"), scope.usual)
    depth = program.pick([1, 1, 2, 2, 2, 2, 3])
    program.body = [loop(scope, depth)]
    if program.chance(0.2):
        program.body.append(loop(scope, program.pick([1, min(depth, 2)])))
    if program.chance(0.1):
        program.body = [block("for (int t = 0; t < steps; t++)", *program.body)]
