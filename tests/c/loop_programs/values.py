"""Subscripts that stay inside their arrays, and expressions that cannot overflow or trap."""

from dataclasses import dataclass, replace

from .model import BOOL, DOUBLE, EXTENDED, FIELDS, FLOAT, INT, INTEGERS, LONG, Array, Index, Program, Type

UNARY = "sqrt sqrt sqrt fabs fabs floor ceil trunc round rint nearbyint exp exp2 expm1 log log2 log10 log1p"
UNARY += " cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc"
BINARY = "pow fmod atan2 hypot fmin fmax fmin fmax"
# Parsing <math.h> would take longer than a small program does.
MATH = "".join(
    f"{real} {name}{suffix}({', '.join([real] * count)});\n"
    for names, count in [(UNARY, 1), (BINARY + " copysign", 2), ("fma", 3)]
    for name in sorted(set(names.split()))
    for real, suffix in [("double", ""), ("float", "f")]
)


@dataclass(frozen=True)
class Scope:
    program: Program
    usual: Type  # of most arrays
    indices: tuple[Index, ...] = ()
    places: tuple[tuple[str, Type], ...] = ()  # variables, and elements behind pointers that walk
    own_arrays: tuple[Array, ...] = ()  # that the loops declare
    found: tuple[Index, ...] = ()  # that come from data, and so are only read at
    items: tuple[tuple[str, Type], ...] = ()  # elements behind pointers that come from data

    def with_index(self, index: Index) -> "Scope":
        return replace(self, indices=(*(i for i in self.indices if i.text != index.text), index))

    def with_place(self, text: str, element: Type) -> "Scope":
        return replace(self, places=(*self.places, (text, element)))


def any_type(program: Program) -> Type:
    return program.pick([DOUBLE] * 7 + [FLOAT] * 4 + INTEGERS + INTEGERS[:3])


def shifted(text: str, offset: int) -> str:
    return f"{text} {'+-'[offset < 0]} {abs(offset)}" if offset else text


def subscript(scope: Scope, size: str, taken: list[Index]) -> str:
    program = scope.program
    fitting = [index for index in scope.indices if index.size == size]
    if not fitting or program.chance(0.03):
        program.need(size, least=1)
        options = ["0", f"{size} - 1", f"{size} / 2"]
        return program.pick(options + [f"{index.text} % {size}" for index in scope.indices])
    unused = [index for index in fitting if index not in taken] or fitting
    index = unused[0] if program.chance(0.6) else program.pick(unused)
    taken.append(index)
    i, far = index.text, program.random.randint(1, 3)
    if program.chance(0.85):
        return shifted(i, program.pick([0, program.random.randint(-index.below, index.above)]))
    return program.pick([
        f"{size} - 1 - {i}",
        f"{size} - 1 - {i}",
        f"{i} / {far + 1}",
        f"{i} >> 1",
        f"{i} & {program.pick([1, 7, -2])}",
        f"{i} % {program.pick([2, 3, 16])}",
        f"({i} + {far}) % {size}",
        f"({i} + {size} - 1) % {size}",
        f"{i} + {far} < {size} ? {i} + {far} : {size} - 1",
        f"(int){i} - {far} < 0 ? 0 : {i} - {far}",
        f"{i} == 0 ? {size} - 1 : {i} - 1",
        f"{i} + 1 == {size} ? 0 : {i} + 1",
    ])  # fmt: skip


def array_for(scope: Scope, is_written: bool) -> Array:
    """An array whose axes have indices in scope."""
    program = scope.program
    sizes = [index.size for index in scope.indices] or ["n"]
    fitting = [a for a in program.arrays if set(a.shape) <= set(sizes)]
    if is_written and program.sources and program.chance(0.95):
        fitting = [a for a in fitting if a not in program.sources]
    if len(program.arrays) - len(program.sources) >= 6 or (
        fitting and program.chance(0.3 if is_written else 0.6)
    ):
        return program.pick(fitting or program.arrays)
    rank = min(3, len(sizes) if program.chance(0.6) else program.random.randint(1, len(sizes)))
    shape = [sizes[place] for place in sorted(program.random.sample(range(len(sizes)), rank))]
    if program.chance(0.2):
        program.random.shuffle(shape)
    element = scope.usual if program.chance(0.75) else BOOL if program.chance(0.1) else any_type(program)
    return program.array(element, *shape)


def element_of(scope: Scope, array: Array) -> str:
    taken: list[Index] = []
    if scope.program.chance(0.4):
        array = replace(array, field=scope.program.pick(FIELDS))
    return array.at(*(subscript(scope, size, taken) for size in array.shape))


def source_type(program: Program, usual: Type) -> Type:
    if program.has_types_apart:
        return DOUBLE if usual == FLOAT else FLOAT
    return usual if program.chance(0.8) else any_type(program)


def source_array(scope: Scope, *shape: str, is_flat: bool = False) -> Array:
    """One to read at addresses that come from data."""
    program = scope.program
    known = program.arrays if program.chance(0.05) else program.sources
    fitting = [a for a in known if a.shape == shape and (a.layout == "flat" or not is_flat)]
    if fitting and program.chance(0.5):
        return program.pick(fitting)
    array = program.array(source_type(program, scope.usual), *shape)
    program.arrays[-1] = replace(array, layout="flat") if is_flat else array
    program.sources.append(program.arrays[-1])
    return program.sources[-1]


def pointer_to(array: Array) -> Type:
    return Type(f"{array.type.name} *", 8, "u")


def guide_entry(scope: Scope, element: Type, content: str, size: str, margin: int = 0, target=None) -> str:
    """Of a new guide, at indices in scope."""
    program = scope.program
    indices = scope.indices[-program.pick([1, 1, 2]) :]
    if scope.found and program.chance(0.6):
        indices = scope.found[-1:]
    if scope.indices and program.chance(0.15):
        indices = scope.indices[:1]
    guide = program.guide(element, [index.size for index in indices] or ["n"], content, size, margin, target)
    return element_of(replace(scope, indices=indices), guide)


def looked_up(scope: Scope, size: str) -> Index:
    program = scope.program
    if program.chance(0.12):
        scope = replace(scope, found=(looked_up(scope, program.pick("nm")),))
    element, margin = program.pick([INT] * 4 + INTEGERS + [FLOAT, DOUBLE] * 2), program.pick([0, 0, 1, 3])
    entry = guide_entry(scope, element, program.pick(["any", "dense"]), size, margin)
    if element.kind == "f":
        entry = f"({program.pick([INT, INT, LONG, INTEGERS[3]]).name}){entry}"
    return Index(entry, size, above=margin)


def element_at(scope: Scope, index: Index) -> tuple[str, Type]:
    """One subscript comes from data, and another may not."""
    program = scope.program
    own = replace(scope, indices=(index,))
    followed = (index.size, subscript(own, index.size, []))
    axes = [followed]
    if scope.indices and program.chance(0.3):
        size = scope.indices[-1].size
        axes.insert(program.pick([0, 1, 1]), (size, subscript(scope, size, [])))
    array = source_array(scope, *(size for size, _ in axes))
    first = array.at(*(text for _, text in axes))
    if program.chance(0.7):
        return first, array.type
    # Neighbours may be loaded together.
    offset = program.random.randint(0, index.above)
    near = [shifted(index.text, offset) if axis is followed else axis[1] for axis in axes]
    second = replace(array, field=program.pick(FIELDS)).at(*near)
    return f"({array.type.name})({first} {'+' if array.type.kind == 'f' else '^'} {second})", array.type


def gathered(scope: Scope) -> tuple[str, Type]:
    """A value from an address that comes from data."""
    program = scope.program
    size, roll = program.pick("nmp"), program.random.random()
    if scope.items and program.chance(0.7):
        return program.pick(scope.items)
    if scope.found and program.chance(0.6):
        return element_at(scope, program.pick(scope.found))
    if program.has_types_apart:
        roll *= 0.82
    if roll < 0.65:
        return element_at(scope, looked_up(scope, size))
    if roll < 0.8:
        entry = guide_entry(scope, program.pick([INT, INT, LONG, FLOAT]), "holes", size)
        text, element = element_at(scope, Index(f"(long){entry}", size))
        return f"({element.name})({entry} >= 0 ? {text} : 1)", element
    array, margin = source_array(scope, size, is_flat=True), program.pick([0, 0, 2])
    entry = guide_entry(scope, pointer_to(array), "holes" if roll < 0.9 else "any", size, margin, array)
    text = f"{entry}[{program.pick([margin, 0])}]"
    return f"({array.type.name})({entry} ? {text} : 1)" if roll < 0.9 else text, array.type


def place(scope: Scope, is_written: bool = False) -> tuple[str, Type]:
    program = scope.program
    has_room = len(program.guides) < 8 and len(program.sources) < 8
    if program.is_irregular and has_room and not is_written and program.chance(0.3):
        return gathered(scope)
    if scope.places and program.chance(0.25):
        return program.pick(scope.places)
    if program.chance(0.02) and len(program.arrays) < 6:
        datum = converted(scope, *place(scope), INTEGERS[2])
        table = program.array(scope.usual, "256")
        return table.at(datum), table.type
    if scope.own_arrays and program.chance(0.4):
        array = program.pick(scope.own_arrays)
        return element_of(scope, array), array.type
    array = array_for(scope, is_written)
    twins = program.twins_of(array)
    if len(twins) > 1 and program.chance(0.1):
        test = program.pick([condition(scope, 0)] + [f"{index.text} & 1" for index in scope.indices])
        array = replace(array, name=f"({test} ? {array.name} : {program.pick(twins).name})")
    return element_of(scope, array), array.type


def converted(scope: Scope, text: str, source: Type, target: Type) -> str:
    if source == target:
        return text
    if source.kind == "f" and target.kind in "iu":
        high = 2.0 ** (8 * target.size - (target.kind == "i")) * 0.99
        scaled = f"{text} * {scope.program.pick([100.0, high])!r}"
        low = -high if target.kind == "i" else -0.9
        rounding = scope.program.pick([""] * 6 + ["__builtin_lrint", "__builtin_lround"] * (target.size < 8))
        fitted = f"(v > {low!r} && v < {high!r} ? v : 1)"
        return f"({{ double v = {scaled}; ({target.name}){rounding}{fitted}; }})"
    return f"({target.name}){text}"


def literal(program: Program, element: Type) -> str:
    if element.kind == "f":
        number = program.pick(["0.5", "0.3", "2.0", "1.0", "0.1", "0.25", "3.0", "0.0", "-0.0", "-0.7"])
        return f"({number}{'f' * (element == FLOAT)})"
    numbers = [0, 1, 2, 3, 7, 100, -1, -5, 255, 2**31 - 1, 2**31, 0x9E3779B97F4A7C15]
    return f"({element.name}){program.pick(numbers) % 2**64:#x}"


def leaf(scope: Scope, element: Type) -> str:
    program = scope.program
    roll = program.random.random()
    if roll < 0.1:
        return literal(program, element)
    if roll < 0.17:
        names = ["alpha", "beta"] if element.kind == "f" else ["n", "steps", "base"]
        return f"({element.name}){program.pick(names)}"
    if roll < 0.25 and scope.indices:
        return f"({element.name}){program.pick(scope.indices).text}"
    return converted(scope, *place(scope), element)


def condition(scope: Scope, depth: int = 1) -> str:
    program = scope.program
    relation = program.pick(["<", "<", ">", ">", "<=", ">=", "==", "!="])
    if depth > 0 and program.chance(0.2):
        return f"({condition(scope, 0)} {program.pick(['&&', '||', '&', '^'])} {condition(scope, 0)})"
    if scope.indices and program.chance(0.45):
        i, j = program.pick(scope.indices), program.pick(scope.indices)
        left = program.pick(
            [i.text, i.text, f"{i.text} + {j.text}", f"{i.text} % 3", f"(unsigned){i.text} - 2"]
        )
        right = program.pick([j.text, "1", "2", "first", f"{i.size} - 2", f"{i.size} / 2", "m"])
        return f"({left} {relation} {right})"
    if program.chance(0.1):
        return f"({program.pick(['steps', 'first', 'alpha', 'n % 2', 'm'])} {relation} 1)"
    text, element = place(scope)
    return f"{program.pick(['', '', '!'])}({text} {relation} {leaf(scope, element)})"


def real(scope: Scope, element: Type, depth: int) -> str:
    program = scope.program
    suffix = "f" * (element == FLOAT)

    def part() -> str:
        return value(scope, element, depth - 1)

    roll = program.random.random()
    if roll < 0.68:
        return f"({part()} {program.pick('+++--***/')} {part()})"
    if roll < 0.72:
        return f"(-{part()})"
    if roll < 0.88:
        scale = program.pick(["", "", "", " * 800"])
        return f"{program.pick(UNARY.split())}{suffix}({part()}{scale})"
    if roll < 0.96:
        return f"{program.pick(BINARY.split())}{suffix}({part()}, {part()})"
    if roll < 0.98:
        return f"fma{suffix}({part()}, {part()}, {part()})"
    # The sign of a NaN is not defined.
    return f"copysign{suffix}({part()}, ({{ {element.name} s = {part()}; s == s ? s : 1; }}))"


def whole(scope: Scope, element: Type, depth: int) -> str:
    program = scope.program
    a, b = value(scope, element, depth - 1), value(scope, element, depth - 1)
    wide, bits = f"({element.unsigned})", 8 * element.size
    sign = program.pick("++-*")
    divisor = program.pick(["3", "8", "10", "-7", f"(({b} & 63) + 1)", f"(-2 - ({b} & 63))"])
    count = program.pick(["1", "3", str(bits - 1), f"({b} & {bits - 1})"])
    bit_count = program.pick(["popcount", "clz", "ctz"]) + "l" * (bits == 64)
    u, w = program.fresh("u"), program.fresh("u")
    both = f"{element.name} {u} = {a}, {w} = {b};"
    options = [f"{wide}{a} {sign} {wide}{b}"] * 5 + [
        f"({a} >> {bits // 2 + 1}) {sign} ({b} % 100)",
        f"{a} {program.pick('&|^')} {b}",
        f"~{a}",
        f"{a} {program.pick('/%')} {divisor}",
        f"{a} >> {count}",
        f"{wide}{a} << {count}",
        f"({{ {both} {u} < {w} ? {u} : {w}; }})",
        f"({{ {both} {u} > {w} ? {wide}{u} - {w} : {program.pick(['0', f'{wide}{w} - {u}'])}; }})",
        f"({{ {both} {u} < 0 ? -{wide}{u} : {u}; }})",
        f"__builtin_rotate{program.pick(['left', 'right'])}{bits}({a}, {count})",
        f"__builtin_{bit_count}({a} | {program.pick('18')})",
        f"__builtin_bswap{max(16, bits)}({a})",
    ]
    return f"({element.name})({program.pick(options)})"


def value(scope: Scope, element: Type, depth: int) -> str:
    program = scope.program
    if element == BOOL:
        return condition(scope)
    if depth <= 0 or program.chance(0.2):
        return leaf(scope, element)
    roll = program.random.random()
    if roll < 0.1:
        return f"({condition(scope)} ? {value(scope, element, depth - 1)} : {leaf(scope, element)})"
    if roll < 0.12:
        return f"({element.name}){condition(scope)}"
    if roll < 0.2:
        other = EXTENDED if program.chance(0.03) else any_type(program)
        return converted(scope, value(scope, other, depth - 1), other, element)
    return (real if element.kind == "f" else whole)(scope, element, depth)
