"""Inner loops and pointers that follow data: sparse rows, lists, trees, and the best element so far."""

from dataclasses import replace

from .model import INT, LONG, SIZE, UNSIGNED, Index, Program, Statement, Type, block
from .nests import assignment, loop_head, statement
from .values import (
    Scope,
    any_type,
    condition,
    converted,
    element_at,
    element_of,
    guide_entry,
    looked_up,
    place,
    pointer_to,
    source_array,
    subscript,
    value,
)

NODE = Type("struct node", 24, "u")


def steps_with(scope: Scope, item: tuple[str, Type]) -> list[Statement]:
    """The item goes into the innermost variable."""
    program = scope.program
    total, element = scope.places[-1]
    term = converted(scope, *item, element)
    if element.kind != "f":
        term = f"({element.unsigned}){term}"
    if program.chance(0.5):
        term += f" * {value(scope, element, 0)}"
    steps = [
        Statement(program.pick([f"{total} += {term};"] * 3 + [f"if ({term} > {total}) {total} = {term};"]))
    ]
    if program.chance(0.2):
        steps.append(Statement(f"if ({condition(scope)}) {program.pick(['break', 'continue'])};"))
    if program.chance(0.15):
        steps.append(statement(scope))
    program.random.shuffle(steps)
    return steps


def at_found(scope: Scope, index: Index) -> list[Statement]:
    inner = replace(scope, found=(*scope.found, index))
    is_direct = scope.program.chance(0.6)
    return steps_with(inner, element_at(inner, index if is_direct else looked_up(inner, "m")))


def at_item(scope: Scope, text: str, element: Type) -> list[Statement]:
    return steps_with(replace(scope, items=(*scope.items, (text, element))), (text, element))


def ends_of_row(scope: Scope, element: Type, content: str, size: str, target=None) -> tuple[str, str]:
    rows = scope.program.pick(scope.indices).size
    name = scope.program.guide(element, [rows], content, size, target=target).name
    row = subscript(scope, rows, [])
    return f"{name}[{row}]", f"{name}[({row}) + 1]"


def sparse_row(scope: Scope, size: str) -> Statement:
    program = scope.program
    element, k = program.pick([INT, INT, LONG, UNSIGNED, SIZE]), program.fresh("k")
    is_sorted = program.chance(0.3)
    begin, end = ends_of_row(scope, element, "sorted" if is_sorted else "climbing", size)
    relation = "!=" if is_sorted else "<"
    clauses = program.pick(
        [f"{k} = {begin}; {k} {relation} {end}; {k}++"] * 4
        + [f"{k} = {begin}; {k} < {end}; {k} += 2", f"{k} = {end}; {k}-- > {begin};"]
    )
    return block(f"for ({element.name} {clauses})", *at_found(scope, Index(k, size)))


def stretch(scope: Scope, size: str) -> Statement:
    """From a start that is looked up, for a length that is fixed or looked up too."""
    program = scope.program
    most, k = program.pick([3, 8, 20, 40]), program.fresh("k")
    start = guide_entry(scope, program.pick([INT, LONG, SIZE]), "any", size, margin=most - 1)
    length = program.pick([str(most), looked_up(scope, str(most + 1)).text])
    head = f"for ({program.pick([INT, LONG, SIZE]).name} {k} = 0; {k} < {length}; {k}++)"
    return block(head, *at_found(scope, Index(f"({start} + {k})", size)))


def up_to_hole(scope: Scope, size: str) -> Statement:
    """The count would lead past the end, but the last entry is a hole."""
    program = scope.program
    marks, k = program.guide(program.pick([INT, LONG]), [size], "forward", size).name, program.fresh("k")
    here = f"({guide_entry(scope, LONG, 'any', size)} + {k})"
    count = program.pick(["4", "40", "m"])
    head = f"for (long {k} = 0; {k} < (long){count}; {k}++) {{ if ({marks}[{here}] < 0) break;"
    return Statement(head, at_found(scope, Index(program.pick([here, f"{marks}[{here}]"]), size)), "}")


def ragged_row(scope: Scope, size: str) -> Statement:
    program = scope.program
    array, q = source_array(scope, size, is_flat=True), program.fresh("q")
    is_sorted = program.chance(0.5)
    begin, end = ends_of_row(scope, pointer_to(array), "sorted" if is_sorted else "climbing", size, array)
    head, item = program.pick([
        (f"{array.type.name} *{q} = {begin}; {q} {'!=' if is_sorted else '<'} {end}; {q}++", f"{q}[0]"),
        (f"{array.type.name} *{q} = {end}; {q} > {begin}; {q}--", f"{q}[-1]"),
        (f"{'unsigned ' * is_sorted}long {q} = 0; {q} < {end} - {begin}; {q}++", f"{begin}[{q}]"),
    ])  # fmt: skip
    return block(f"for ({head})", *at_item(scope, item, array.type))


def chain(scope: Scope, size: str) -> Statement:
    program = scope.program
    element, k = program.pick([INT, LONG]), program.fresh("k")
    following = program.guide(element, [size], "forward", size).name
    start = guide_entry(scope, element, "holes", size)
    head = f"for ({element.name} {k} = {start}; {k} >= 0; {k} = {following}[{k}])"
    return block(head, *at_found(scope, Index(k, size)))


def descent(scope: Scope, size: str) -> Statement:
    """Along a list, or down a tree."""
    program = scope.program
    array, q = source_array(scope, size, is_flat=True), program.fresh("q")
    start = guide_entry(scope, NODE, "nodes", size, target=array)
    item = f"(({array.type.name} *){q}->item)[0]"
    test = f"{item} < {value(scope, array.type, 0)}"
    step = program.pick([f"{q}->links[0]", f"{q}->links[{test}]", f"{test} ? {q}->links[0] : {q}->links[1]"])
    start = program.pick([f"&{start}", f"{start}.links[1]"])
    return block(f"for (struct node *{q} = {start}; {q}; {q} = {step})", *at_item(scope, item, array.type))


def chosen(scope: Scope, size: str) -> Statement:
    """One of two pointers, of which either may be null."""
    program = scope.program
    array, q = source_array(scope, size, is_flat=True), program.fresh("q")

    def pointer() -> str:
        roll = program.random.random()
        if roll < 0.3:
            return guide_entry(scope, pointer_to(array), "holes", size, target=array)
        own = replace(scope, indices=(looked_up(scope, size),)) if roll < 0.6 else scope
        return f"&{element_of(own, program.pick(program.twins_of(array)))}" if roll < 0.9 else "(void *)0"

    head = f"for ({array.type.name} *{q} = {condition(scope)} ? {pointer()} : {pointer()}; {q}; {q} = 0)"
    return block(head, *at_item(scope, f"{q}[0]", array.type))


def best_so_far(scope: Scope, size: str) -> Statement:
    """The pointer is live afterwards, and may be carried through the loops around."""
    program = scope.program
    array, best, k = source_array(scope, size, is_flat=True), program.fresh("best"), program.fresh("k")
    program.need(size, least=1)
    start = program.pick(["0", array.name])
    program.declarations.append(f"{array.type.name} *{best} = {start};")
    program.keep(f"{best} ? {best} - {array.name} : -1")
    own = replace(scope, indices=(Index(k, program.pick(["5", "40"])),))
    other = f"&{array.at(program.pick([looked_up(own, size).text, f'{k} % {size}']))}"
    test = f"!{best} || " * (start == "0") + f"*{other} {program.pick(['<', '>', '<='])} *{best}"
    search = block(
        f"for (int {k} = 0; {k} < {own.indices[0].size}; {k}++)", Statement(f"if ({test}) {best} = {other};")
    )
    use = block(
        f"if ({best}) for (int once = 0; once < 1; once++)", *at_item(scope, f"{best}[0]", array.type)
    )
    return Statement("{" + f" {best} = {start};" * program.chance(0.7), [search, use], "}")


WALKS = [sparse_row, sparse_row, sparse_row, stretch, stretch, up_to_hole, chain]
POINTER_WALKS = [ragged_row, descent, descent, chosen, best_so_far]


def visit(scope: Scope) -> Statement:
    """Gathers a value, and stores it."""
    program = scope.program
    t = program.fresh("t")
    inner = scope.with_place(t, scope.usual)
    target, element = place(scope, is_written=True)
    kinds = WALKS if program.has_types_apart else WALKS + POINTER_WALKS * 2
    walks = [program.pick(kinds)(inner, program.pick("nmmp")) for _ in range(program.pick([1, 1, 1, 2]))]
    if program.chance(0.15):
        walks = [block(f"if ({condition(scope)})", *walks)]
    store = Statement(f"{target} = {converted(scope, t, scope.usual, element)};")
    if program.chance(0.3):
        store = block(f"if ({condition(inner)})", store)
    more = [assignment(inner)] if program.chance(0.2) else []
    return Statement(
        f"{{ {scope.usual.name} {t} = {value(scope, scope.usual, 0) if program.chance(0.3) else 0};",
        [*walks, store, *more],
        "}",
    )


def write_irregular(program: Program) -> None:
    # The inner loops are not counted in the depth.
    program.work //= 2
    scope, heads = Scope(program, any_type(program)), []
    for size in program.pick(["n", "n", "n", "nm"]):
        head, index = loop_head(scope, size)
        scope, heads = scope.with_index(index), [*heads, head]
    program.depth = max(program.depth, len(heads))
    body = visit(scope)
    for head in reversed(heads):
        body = block(head, body)
    program.body = [block("for (int t = 0; t < steps; t++)", body) if program.chance(0.1) else body]
