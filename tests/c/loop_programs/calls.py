"""The sizes and memory that a program is called with."""

import math
import random
from dataclasses import dataclass

from .model import FIELDS, NUMBERS, SIZES, Array, Guide, Program, Type


@dataclass
class Buffer:
    type: Type
    count: int


@dataclass(frozen=True)
class Pointer:
    buffer: int
    offset: int
    rows: tuple[int, ...] | None  # if it points to a table of pointers, their further offsets


@dataclass(frozen=True)
class Call:
    numbers: list[int]  # NUMBERS, and then each array's pitch
    buffers: list[Buffer]
    pointers: list[Pointer]
    guides: list[list[int]]
    has_specials: bool  # NaN, infinities, zeros of both signs, and the ends of the integers
    data_seed: int

    def text(self) -> str:
        """As main.c reads it."""
        words = [self.data_seed, int(self.has_specials), len(self.numbers), *self.numbers, len(self.buffers)]
        for buffer in self.buffers:
            words += [ord(buffer.type.kind), buffer.type.size, buffer.count]
        words.append(len(self.pointers))
        for pointer in self.pointers:
            table = [-1] if pointer.rows is None else [len(pointer.rows), *pointer.rows]
            words += [pointer.buffer, pointer.offset, *table]
        words += [len(self.guides), *(word for guide in self.guides for word in guide)]
        return " ".join(map(str, words))


def shape_of(array: Array, sizes: dict[str, int]) -> list[int]:
    return [max(0, sizes[size]) if size in sizes else int(size) for size in array.shape]


def lay_out(array: Array, sizes: dict[str, int], source: random.Random, is_tangled: bool):
    """The number of elements that it spans, its pitch in those, and its table of rows."""
    shape = shape_of(array, sizes)
    if not array.has_pitch and array.layout != "rows":
        return math.prod(shape) * (len(FIELDS) if array.layout in ("records", "planes") else 1), 0, None
    rows, width = [*shape, 1][:2]
    pitch = max(0, width + source.choice([0, 0, 1, 5] + [-1, -width, -width // 2] * is_tangled))
    count = (rows - 1) * pitch + width if rows else 0
    if array.layout != "rows":
        return count, pitch, None
    starts = [row * pitch for row in range(rows)]
    if source.random() < 0.5:
        source.shuffle(starts)
    if is_tangled and rows:
        starts[source.randrange(rows)] = source.choice(starts)
    return count, 0, tuple(starts)


def words_for(guide: Guide, program: Program, sizes: dict[str, int]) -> list[int]:
    """As main.c reads them."""
    element = guide.array.type
    count = math.prod(shape_of(guide.array, sizes)) + (guide.content in ("sorted", "climbing"))
    limit = (sizes[guide.size] if guide.size in sizes else int(guide.size)) - guide.margin
    limit = min(limit, 2 ** (8 * element.size - (element.kind == "i")) - 1)
    target = [program.arrays.index(guide.target), guide.target.type.size] if guide.target else [-1, 0]
    return [ord(element.kind), element.size, count, ord(guide.content[0]), limit, *target]


def call_with(program: Program, source: random.Random, size_of, is_tangled=False, has_specials=False) -> Call:
    """If it is tangled, arrays and rows may overlap."""
    sizes = {size: program.clamp(size, size_of()) for size in SIZES} | program.constants
    base = source.choice([0, 5, 200, 65530, 2**31 - 3, 2**32 - 1, 2**32 - 9])
    others = [source.choice([0, 1, 2, 3, 5, 9]), source.choice([0, 0, 1, 3]), base, source.randrange(256)]
    numbers = [sizes[size] for size in SIZES] + others
    assert len(numbers) == len(NUMBERS)
    buffers, pointers = [], []
    for array in program.arrays:
        count, pitch, rows = lay_out(array, sizes, source, is_tangled)
        is_upside_down = program.size_type.kind == "i" and source.random() < 0.15
        rows_before = max(0, shape_of(array, sizes)[0] - 1) * is_upside_down
        numbers.append(
            pitch * (-1 if is_upside_down else 1) * (array.type.size if array.layout == "bytes" else 1)
        )
        alike = [place for place, buffer in enumerate(buffers) if buffer.type == array.type]
        # Records that overlap out of step would break the rules of aliasing.
        may_share = is_tangled and alike and not program.is_restricted and source.random() < 0.6
        if not may_share:
            buffers.append(Buffer(array.type, 0))
        place = source.choice(alike) if may_share else len(buffers) - 1
        end = buffers[place].count
        offset = source.choice([0, 0, 1, 3, end // 2, max(0, end - 1), end]) if may_share else 0
        offset -= offset % len(FIELDS) * (array.layout == "records")
        buffers[place].count = max(end, offset + count)
        middle = count // 2 * (array.layout == "centred")
        pointers.append(Pointer(place, offset + rows_before * pitch + middle, rows))
    guides = [words_for(guide, program, sizes) for guide in program.guides]
    return Call(numbers, buffers, pointers, guides, has_specials, source.randrange(2**31))


def calls_of(program: Program) -> list[Call]:
    source = random.Random(program.seed)
    large = program.large_size

    def between(low: float, high: float):
        return lambda: round(source.uniform(low, high))

    calls = [
        call_with(program, source, between(large * 0.6, large * 1.3)),
        call_with(program, source, between(4, 40), has_specials=True),
        call_with(program, source, between(4, 40), is_tangled=True),
    ]
    if len(program.constants) < len(SIZES):
        calls += [call_with(program, source, between(-1, 4), is_tangled=place == 0) for place in range(3)]
        calls.append(call_with(program, source, between(1, min(large, 90))))
    if program.is_irregular:
        # Kernels find these overlaps only as they run, and perhaps on another thread.
        calls += [
            call_with(program, source, between(low, low * 2), is_tangled=True) for low in (large / 2, 9)
        ]
    return calls
