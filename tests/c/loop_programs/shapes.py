"""Nests that the optimiser's strategies look for, and near misses of them."""

from .model import BYTE, DOUBLE, FLOAT, INT, SIZE, UNSIGNED, Index, Program, Statement, Type, block
from .nests import statement
from .values import Scope, looked_up, shifted, source_type


def up(i: str, begin: str, end: str, *body: Statement | str) -> Statement:
    inner = (Statement(each) if isinstance(each, str) else each for each in body)
    return block(f"for (int {i} = {begin}; {i} < (int)({end}); {i}++)", *inner)


def down(i: str, begin: str, end: str, *body: Statement | str) -> Statement:
    made = up(i, begin, end, *body)
    made.head = f"for (int {i} = (int)({end}) - 1; {i} >= {begin}; {i}--) {{"
    return made


def either_way(program: Program):
    return program.pick([up, up, up, down])


def noise(program: Program, element: Type, **sizes: str) -> list[Statement]:
    """Sometimes, one more statement."""
    scope = Scope(program, element, tuple(Index(*item) for item in sizes.items()))
    return [statement(scope)] if program.chance(0.15) else []


def matrix(program: Program, element: Type, rows: str, columns: str):
    """Gives its elements, and may be stored transposed."""
    if program.chance(0.3):
        transposed = program.array(element, columns, rows)
        return lambda i, j: transposed.at(j, i)
    return program.array(element, rows, columns).at


def operand(program: Program, element: Type, rows: str, columns: str):
    """A matrix that is only read, and whose rows or columns may be looked up."""
    if not program.is_irregular or program.chance(0.3):
        return matrix(program, element, rows, columns)
    is_apart = program.has_types_apart and element.kind == "f"
    at = matrix(program, source_type(program, element) if is_apart else element, rows, columns)

    def through(i: str, size: str) -> str:
        return looked_up(Scope(program, element, (Index(f"({i})", size),)), size).text

    if program.chance(0.7):
        return lambda i, j: at(through(i, rows), j)
    return lambda i, j: at(i, through(j, columns))


def product(program: Program, element: Type) -> list[Statement]:
    program.depth = 3
    is_square = program.chance(0.4)
    n, m, p = "nnn" if is_square else "nmp"
    c, a, b = matrix(program, element, n, m), operand(program, element, n, p), operand(program, element, p, m)
    if is_square and program.chance(0.4):
        b = program.pick([a, c, lambda k, j: a(j, k)])
    scale = program.pick(["", "", f"({element.name})alpha * "])
    term = f"{scale}{a('i', 'k')} * {b('k', 'j')}"
    columns = program.pick([("0", m), ("0", "i + 1"), ("i", m)]) if is_square else ("0", m)
    inner = program.pick([("0", p), ("0", "i"), ("i + 1", p)]) if is_square else ("0", p)
    update = f"{c('i', 'j')} {program.pick('++-')}= {term};"
    start = program.pick([f"{c('i', 'j')} = 0;", f"{c('i', 'j')} *= 3;", ";"])
    total = [f"{element.name} s = 0;", up("k", *inner, f"s += {term};"), f"{c('i', 'j')} += s;"]
    more = noise(program, element, i=n, j=m)
    row = program.pick([
        [up("j", *columns, start, either_way(program)("k", *inner, update), *more)],
        [up("j", *columns, start), up("k", *inner, up("j", *columns, update))],
        [up("j", *columns, fixed(*total))],
    ])  # fmt: skip
    return [up("i", "0", n, *row)]


def fixed(declaration: str, *body: Statement | str) -> Statement:
    """A block that keeps its variable when it is shrunk."""
    return Statement(f"{{ {declaration}", [Statement(s) if isinstance(s, str) else s for s in body], "}")


def matrix_vector(program: Program, element: Type) -> list[Statement]:
    a = operand(program, element, "n", "m")
    x, y, z = (program.array(element, size).at for size in "mnm")
    forward, back = f"{y('i')} += {a('i', 'j')} * {x('j')};", f"{z('j')} += {a('i', 'j')} * {y('i')};"
    return program.pick([
        [up("i", "0", "n", f"{y('i')} = 0;", up("j", "0", "m", forward), up("j", "0", "m", back))],
        [up("i", "0", "n", up("j", "0", "m", forward)), up("j", "0", "m", up("i", "0", "n", back))],
        [up("i", "0", "n", up("j", "0", "m", forward, back, *noise(program, element, i="n", j="m")))],
    ])  # fmt: skip


def stencil(program: Program, element: Type) -> list[Statement]:
    sizes = program.pick(["n", "nm", "nm", "nm", "nmp"])
    indices = "ijk"[: len(sizes)]
    a = program.array(element, *sizes)
    b = program.twin(a)
    reach = program.pick([1, 1, 1, 2])

    def sweep(target, source) -> Statement:
        def neighbour() -> str:
            return source.at(*(shifted(i, program.random.randint(-reach, reach)) for i in indices))

        terms = " + ".join(neighbour() for _ in range(program.random.randint(2, 4)))
        body = [f"{target.at(*indices)} = ({terms}) / 4;"]
        body += noise(program, element, **dict(zip(indices, sizes, strict=True)))
        for i, size in reversed(list(zip(indices, sizes, strict=True))):
            body = [either_way(program)(i, str(reach), f"{size} - {reach}", *body)]
        return body[0]

    kinds = ["back and forth", "in place", "once"] + ["swap"] * (not a.has_pitch)
    kind = program.pick(kinds)
    if kind == "swap":
        program.is_restricted = False
        swap = f"{{ void *held = {a.name}; {a.name} = {b.name}; {b.name} = held; }}"
        return [up("t", "0", "steps", sweep(b, a), swap)]
    if kind == "once":
        return [sweep(b, a), sweep(program.twin(a), b)]
    return [up("t", "0", "steps", *([sweep(a, a)] if kind == "in place" else [sweep(b, a), sweep(a, b)]))]


def recurrence(program: Program, element: Type) -> list[Statement]:
    a, b = matrix(program, element, "n", "m"), matrix(program, element, "n", "m")
    forward = up("j", "1", "m", f"{a('i', 'j')} = {a('i', 'j - 1')} / 2 + {b('i', 'j')};")
    back = down("j", "0", "m - 1", f"{b('i', 'j')} = {a('i', 'j')} - {b('i', 'j + 1')} / 3;")
    carried = fixed(
        f"{element.name} s = 1;", up("j", "0", "m", f"{b('i', 'j')} = s = s / 2 + {a('i', 'j')};")
    )
    sweeps = program.random.sample([forward, back, carried], program.pick([1, 2]))
    return [up("i", "0", "n", *sweeps, *noise(program, element, i="n"))]


def factorisation(program: Program, element: Type) -> list[Statement]:
    element = element if element.kind == "f" else DOUBLE
    program.depth = 3
    a = matrix(program, element, "n", "n")
    # A large pivot keeps the results finite.
    boost = program.pick(["", " + 40"])
    divide = f"{a('i', 'j')} /= {a('j', 'j')}{boost};"

    def subtract(end: str, right: str) -> Statement:
        if program.chance(0.7):
            return up("k", "0", end, f"{a('i', 'j')} -= {a('i', 'k')} * {right};")
        terms = up("k", "0", end, f"s -= {a('i', 'k')} * {right};")
        return fixed(f"{element.name} s = {a('i', 'j')};", terms, f"{a('i', 'j')} = s;")

    kind = program.pick(["lu", "cholesky", "eliminate", "solve"])
    if kind == "lu":
        lower = up("j", "0", "i", subtract("j", a("k", "j")), divide)
        return [up("i", "0", "n", lower, up("j", "i", "n", subtract("i", a("k", "j"))))]
    if kind == "cholesky":
        squares = up("k", "0", "i", f"{a('i', 'i')} -= {a('i', 'k')} * {a('i', 'k')};")
        root = f"{a('i', 'i')} = sqrt({a('i', 'i')} + {program.pick(['9', '0.9'])});"
        return [up("i", "0", "n", up("j", "0", "i", subtract("j", a("j", "k")), divide), squares, root)]
    if kind == "eliminate":
        update = up("k", "j + 1", "n", f"{a('i', 'k')} -= {a('i', 'j')} * {a('j', 'k')};")
        return [up("j", "0", "n", up("i", "j + 1", "n", divide, update))]
    program.depth = 2
    x = program.array(element, "n").at
    loop, known = program.pick([(up, ("0", "i")), (down, ("i + 1", "n"))])
    update = up("j", *known, f"{x('i')} -= {a('i', 'j')} * {x('j')};")
    return [
        loop("i", "0", "n", update, f"{x('i')} /= {a('i', 'i')}{boost};", *noise(program, element, i="n"))
    ]


def in_place_product(program: Program, element: Type) -> list[Statement]:
    """With a triangle, a symmetric matrix, or the columns that came before."""
    program.depth = 3
    a, b, c = (
        matrix(program, element, "n", "n"),
        matrix(program, element, "n", "m"),
        matrix(program, element, "n", "m"),
    )
    others = program.pick([("0", "i"), ("i + 1", "n")])
    kind = program.pick(["triangle", "symmetric", "orthogonal"])
    if kind == "orthogonal":
        dot = up("j", "0", "m", f"{a('i', 'k')} += {c('i', 'j')} * {b('k', 'j')};")
        rest = up("j", "0", "m", f"{b('k', 'j')} -= {c('i', 'j')} * {a('i', 'k')};")
        scale = up("j", "0", "m", f"{c('i', 'j')} = {b('i', 'j')} / 9;")
        return [up("i", "0", "n", scale, up("k", "i + 1", "n", f"{a('i', 'k')} = 0;", dot, rest))]
    if kind == "triangle":
        terms = up("k", *others, f"{b('i', 'j')} += {a('k', 'i')} * {b('k', 'j')};")
        return [either_way(program)("i", "0", "n", up("j", "0", "m", terms, f"{b('i', 'j')} /= 3;"))]
    both = up(
        "k",
        *others,
        f"{c('k', 'j')} += {b('i', 'j')} * {a('i', 'k')};",
        f"s += {b('k', 'j')} * {a('i', 'k')};",
    )
    last = f"{c('i', 'j')} = {c('i', 'j')} * 3 + {b('i', 'j')} * {a('i', 'i')} + s;"
    return [up("i", "0", "n", up("j", "0", "m", fixed(f"{element.name} s = 0;", both, last)))]


def table(program: Program, element: Type) -> list[Statement]:
    def better(target: str, other: str) -> Statement:
        relation = program.pick("<>")
        kept = program.pick(
            [f"if (v {relation} {target}) {target} = v;", f"{target} = {target} {relation} v ? {target} : v;"]
        )
        return Statement(f"{{ {element.name} v = {other}; {kept} }}")

    kind = program.pick(["paths", "intervals", "alignment"])
    if kind == "alignment":
        d, s, t = (
            program.array(element, "n", "m").at,
            program.array(BYTE, "n").at,
            program.array(BYTE, "m").at,
        )
        match = f"{d('i', 'j')} = {d('i - 1', 'j - 1')} + ({s('i')} % 4 == {t('j')} % 4);"
        sides = [better(d("i", "j"), d("i - 1", "j")), better(d("i", "j"), d("i", "j - 1"))]
        return [up("i", "1", "n", up("j", "1", "m", match, *sides, *noise(program, element, i="n", j="m")))]
    program.depth = 3
    d = program.array(element, "n", "n").at
    if kind == "paths":
        return [
            up(
                "k",
                "0",
                "n",
                up("i", "0", "n", up("j", "0", "n", better(d("i", "j"), f"{d('i', 'k')} + {d('k', 'j')}"))),
            )
        ]
    split = up("k", "i", "j", better(d("i", "j"), f"{d('i', 'k')} + {d('k + 1', 'j')}"))
    return [down("i", "0", "n", up("j", "i + 1", "n", split))]


def convolution(program: Program, element: Type) -> list[Statement]:
    width = program.pick([3, 3, 5])
    out, image = program.array(element, "n", "m").at, operand(program, element, "n", "m")
    weights = program.array(element, str(width), str(width)).at
    term = f"s += {weights('u', 'v')} * {image('y', 'x')};"
    edge = program.pick([
        "if (y < 0 || x < 0 || y >= (int)n || x >= (int)m) continue;",
        "y = y < 0 ? 0 : y >= (int)n ? n - 1 : y; x = x < 0 ? 0 : x >= (int)m ? m - 1 : x;",
    ])  # fmt: skip
    taps = up(
        "u", "0", str(width), up("v", "0", str(width), f"int y = i + u - 1, x = j + v - 1; {edge} {term}")
    )
    return [
        up("i", "0", "n", up("j", "0", "m", fixed(f"{element.name} s = 0;", taps, f"{out('i', 'j')} = s;")))
    ]


def copies(program: Program, element: Type) -> list[Statement]:
    """Clang makes memset and memcpy of these."""
    a, b = (matrix(program, program.pick([element, element, INT]), "n", "m") for _ in range(2))
    c = program.twin(program.arrays[-1])
    rows = [
        up("j", "0", "m", f"{a('i', 'j')} = {program.pick(['0', '-1'])};"),
        up("j", "1", "m", f"{b('i', 'j')} = {a('i', 'j')} > 0;"),
        up("j", "0", "m", f"{c.at('i', 'j')} = {program.arrays[-2].at('i', 'j')};")
        if c.shape == ("n", "m")
        else ";",
    ]
    return [up("i", "0", "n", *program.random.sample(rows, 3))]


SHAPES = [
    product,
    product,
    in_place_product,
    matrix_vector,
    stencil,
    stencil,
    recurrence,
    factorisation,
    table,
    convolution,
    copies,
]


def write_shape(program: Program) -> None:
    element = program.pick([DOUBLE] * 4 + [FLOAT, FLOAT, UNSIGNED, SIZE, BYTE])
    shapes = [product, product, matrix_vector, convolution] if program.is_irregular else SHAPES
    program.body = program.pick(shapes)(program, element)
