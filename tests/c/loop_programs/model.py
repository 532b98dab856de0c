"""A program: its sizes, arrays and statements, and its text."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Type:
    name: str
    size: int
    kind: str  # "f" for float, "i" for signed, "u" for unsigned, "b" for _Bool

    @property
    def unsigned(self) -> str:
        """What its arithmetic can wrap in."""
        return "unsigned long" if self.size == 8 else "unsigned"


FLOAT, DOUBLE = Type("float", 4, "f"), Type("double", 8, "f")
INT, LONG, BYTE = Type("int", 4, "i"), Type("long", 8, "i"), Type("unsigned char", 1, "u")
UNSIGNED, SIZE = Type("unsigned", 4, "u"), Type("unsigned long", 8, "u")
INTEGERS = [INT, LONG, BYTE, UNSIGNED, SIZE, Type("signed char", 1, "i"), Type("short", 2, "i")]
INTEGERS += [Type("unsigned short", 2, "u")]
BOOL, EXTENDED = Type("_Bool", 1, "b"), Type("long double", 16, "f")

SIZES = ("n", "m", "p")
# Besides the sizes: a count of time steps, a first index, and two words near where a counter wraps.
NUMBERS = (*SIZES, "steps", "first", "base", "stop")
FIELDS = "xyz"
MOST_LIVE = 16


@dataclass(frozen=True)
class Index:
    """An expression that lies from `below` to `size - 1 - above`."""

    text: str
    size: str
    below: int = 0
    above: int = 0


@dataclass(frozen=True)
class Array:
    name: str
    type: Type
    shape: tuple[str, ...]  # sizes or numerals
    # "flat", "nested", "rows", "pitched", "bytes" (a pitch in bytes), "strided" (a vector with a pitch),
    # "records", "planes" (three arrays, one after another), or "centred" (a vector, from its middle)
    layout: str
    field: str  # of records, or which plane
    counter: str  # the type of its pitch, which may be negative

    @property
    def has_pitch(self) -> bool:
        return self.layout in ("pitched", "bytes", "strided")

    def declarator(self, qualifier: str = "") -> str:
        if self.layout == "nested":
            return f"{self.type.name} (*{qualifier}{self.name})" + "".join(f"[{s}]" for s in self.shape[1:])
        if self.layout == "records":
            return f"struct {self.type.name.replace(' ', '_')}_record *{qualifier}{self.name}"
        return f"{self.type.name} *{'*' * (self.layout == 'rows')}{qualifier}{self.name}"

    def at(self, *subscripts: str) -> str:
        *outer, last = (s if s.isalnum() else f"({s})" for s in subscripts)
        if self.layout in ("nested", "rows"):
            return self.name + "".join(f"[{s}]" for s in subscripts)
        if self.layout == "bytes":
            row = f"(char *){self.name} + (long){outer[0]} * {self.name}_pitch"
            return f"(({self.type.name} *)({row}))[{last}]"
        if self.layout == "pitched":
            return f"{self.name}[({self.counter}){outer[0]} * {self.name}_pitch + ({self.counter}){last}]"
        if self.layout == "strided":
            return f"{self.name}[({self.counter}){last} * {self.name}_pitch]"
        if self.layout == "centred":
            return f"{self.name}[(long){last} - (long)({self.shape[0]} / 2)]"
        flat = subscripts[0]
        if self.layout == "planes":
            flat = f"{FIELDS.index(self.field)} * {self.shape[0]} + {[*outer, last][0]}"
        for size, subscript in zip(self.shape[1:], [*outer, last][1:], strict=True):
            flat = f"{flat if flat.isalnum() else f'({flat})'} * {size} + {subscript}"
        return f"{self.name}[{flat}]" + (f".{self.field}" if self.layout == "records" else "")


@dataclass(frozen=True)
class Guide:
    """A table that the loops only read, whose entries are places from 0 to `size - 1 - margin`."""

    array: Array
    # "any", "dense" (each at or just after the last), "holes" (some are negative or null), "late holes",
    # "forward" (with holes, each beyond its own place), "sorted" or "climbing" (with one more entry, which
    # may be the size too), or "nodes" (two forward links, and any)
    content: str
    size: str
    margin: int = 0
    target: Array | None = None  # if the entries are pointers into that


@dataclass(eq=False)
class Statement:
    """It can be taken out, with all that is in it, and the program stays defined."""

    head: str
    body: list["Statement"] = field(default_factory=list)
    tail: str = ""

    def lines(self, without: Sequence["Statement"]) -> Iterator[str]:
        if self in without:
            return
        yield self.head
        for inner in self.body:
            yield from ("    " + line for line in inner.lines(without))
        if self.tail:
            yield self.tail

    def walk(self, without: Sequence["Statement"]) -> Iterator["Statement"]:
        if self not in without:
            yield self
            for inner in self.body:
                yield from inner.walk(without)


def block(head: str, *body: Statement) -> Statement:
    return Statement(head + " {", list(body), "}")


PRELUDE = "struct node { struct node *links[2]; void *item; };\n" + "".join(
    f"struct {t.name.replace(' ', '_')}_record {{ {t.name} {', '.join(FIELDS)}; }};\n"
    for t in [FLOAT, DOUBLE, BOOL, *INTEGERS]
)


class Program:
    def __init__(self, seed: int, work: int, source: random.Random):
        self.seed, self.work, self.random = seed, work, source
        self.size_type = self.pick([INT] * 6 + [LONG, UNSIGNED, SIZE])
        self.is_restricted = self.chance(0.15)
        self.is_in_struct = not self.is_restricted and self.chance(0.15)
        self.least = dict.fromkeys(SIZES, -2 if self.size_type.kind == "i" else 0)
        self.most = dict.fromkeys(SIZES, 1 << 20)
        self.constants: dict[str, int] = {}
        self.depth = 1  # of its loops over sizes, and of its arrays
        self.arrays: list[Array] = []
        self.is_irregular = False  # whether addresses come from data
        self.has_types_apart = False  # whether their types spare most such reads a check
        self.guides: list[Guide] = []
        self.sources: list[Array] = []  # arrays that guides lead to, which are seldom written
        self.declarations: list[str] = []
        self.body: list[Statement] = []
        self.live: list[tuple[str, bool]] = []  # expressions to report at the end, and which are floats
        self.dropped: list[Statement] = []
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, options):
        return self.random.choice(options)

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def need(self, size: str, least: int = 0, most: int = 1 << 20) -> None:
        if size in SIZES:
            self.least[size] = max(self.least[size], least)
            self.most[size] = min(self.most[size], most)

    def keep(self, text: str, is_float: bool = False) -> None:
        if len(self.live) < MOST_LIVE:
            self.live.append((text, is_float))

    def variable(self, element: Type, start: str) -> str:
        """One that is live afterwards."""
        name = self.fresh("r")
        self.declarations.append(f"{element.name} {name} = {start};")
        self.keep(name, element.kind == "f")
        return name

    def array(self, element: Type, *shape: str) -> Array:
        layouts = ["flat"] * 8 + ["records", "planes"] + ["strided"] * (len(shape) == 1)
        layouts += ["centred", "centred", "records"] * (len(shape) == 1 and self.is_irregular)
        if len(shape) > 1 and not self.is_in_struct:
            layouts += ["nested"] * 4
        if len(shape) == 2:
            layouts += ["pitched", "pitched", "bytes", "rows", "rows", "rows"]
        layout = self.pick(layouts)
        for size in shape[1:] if layout == "nested" else ():
            self.need(size, least=1)
        self.depth = max(self.depth, len(shape))
        self.arrays.append(
            Array(self.fresh("a"), element, shape, layout, self.pick(FIELDS), self.size_type.name)
        )
        return self.arrays[-1]

    def guide(
        self, element: Type, shape: Sequence[str], content: str, size: str, margin=0, target=None
    ) -> Array:
        self.need(size, least=margin + 1)
        self.is_restricted &= target is None
        array = Array(self.fresh("g"), element, tuple(shape), "flat", "x", "int")
        self.guides.append(Guide(array, content, size, margin, target))
        return array

    def twins_of(self, array: Array) -> list[Array]:
        """The arrays whose pointers may stand for its own, itself too."""
        kind = (array.type, array.shape, array.layout)
        alike = [other for other in self.arrays if (other.type, other.shape, other.layout) == kind]
        return [array] if array.has_pitch else alike

    def twin(self, array: Array) -> Array:
        self.arrays.append(replace(array, name=self.fresh("a")))
        return self.arrays[-1]

    @property
    def large_size(self) -> float:
        """Its arrays then have about `work` elements, unless its loops would take over ten times as long."""
        rank = max((len(a.shape) for a in self.arrays + [guide.array for guide in self.guides]), default=1)
        return min(self.work ** (1 / rank), (10 * self.work) ** (1 / self.depth))

    def clamp(self, size: str, value: int) -> int:
        return max(self.least[size], min(self.most[size], value))

    def choose_constants(self) -> None:
        share = self.pick([0, 0, 0, 0.5, 1])
        for size in SIZES:
            if self.chance(share):
                large = round(self.large_size * self.random.uniform(0.6, 1.3))
                value = self.pick([large, large, self.random.randint(2, 40)])
                self.constants[size] = self.clamp(size, value)

    def statements(self) -> list[Statement]:
        return [inner for outer in self.body for inner in outer.walk(self.dropped)]

    def parameters(self) -> list[tuple[str, str, str]]:
        """The declaration, name and argument of each."""
        types = dict.fromkeys(NUMBERS, self.size_type.name) | {"base": "unsigned", "stop": "unsigned"}
        found = [
            (f"{types[name]} {name}", name, f"numbers[{place}]")
            for place, name in enumerate(NUMBERS)
            if name not in self.constants
        ]
        found += [("double alpha", "alpha", "0.75"), ("float beta", "beta", "-0.3f")]
        for place, array in enumerate(self.arrays):
            if array.has_pitch:
                pitch = f"{array.name}_pitch"
                found.append((f"{self.size_type.name} {pitch}", pitch, f"numbers[{len(NUMBERS) + place}]"))
            found.append((array.declarator("restrict " * self.is_restricted), array.name, f"arrays[{place}]"))
        for place, guide in enumerate(self.guides, len(self.arrays)):
            found.append((guide.array.declarator(), guide.array.name, f"arrays[{place}]"))
        return found

    def text(self, tag: str) -> str:
        """Defines NAME(tag), as main.c calls it."""
        declarations, names, arguments = zip(*self.parameters(), strict=True)
        macros = {name: f"(({self.size_type.name}){value})" for name, value in self.constants.items()}
        lines, given = [], ", ".join(arguments)
        if self.is_in_struct:
            lines.append(f"struct given_{tag} {{ {'; '.join(declarations)}; }};")
            macros |= {name: f"given->{name}" for name in names}
            declarations, given = (f"struct given_{tag} *given",), f"&(struct given_{tag}){{{given}}}"
        lines += [f"#define {name} {value}" for name, value in macros.items()]
        signature = f"NAME(loops_{tag})({', '.join(declarations)}, double *reals, long *wholes)"
        lines.append(f"__attribute__((noinline)) void {signature} {{")
        inner = self.declarations + [line for each in self.body for line in each.lines(self.dropped)]
        inner.append("done:;")
        for place, (live, is_float) in enumerate(self.live):
            inner.append(f"{'reals' if is_float else 'wholes'}[{place}] = {live};")
        lines += ["    " + line for line in inner] + ["}"] + [f"#undef {name}" for name in macros]
        lines.append(f"void NAME({tag})(long *numbers, void **arrays, double *reals, long *wholes) {{")
        return "\n".join([*lines, f"    NAME(loops_{tag})({given}, reals, wholes);", "}", ""])
