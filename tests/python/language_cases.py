"""Python's own rules: control flow, types that vary, scopes and exceptions. Run with agree.py."""

import functools

import numpy as np

from agree import calls


def ramp(n):
    return np.arange(n) * 0.75 - 2


@calls(lambda: (ramp(0),), lambda: (ramp(9),), lambda: (np.arange(5, dtype=np.int8),))
def a_total_takes_the_type_of_what_is_added(a):
    total = 0
    for x in a:
        if x > 0:
            total += x
    return total, a + total


@calls(lambda: (ramp(6), 0), lambda: (ramp(6), 9), lambda: (ramp(6), 2.5))
def max_returns_one_of_its_operands(a, best):
    for x in a:
        best = max(best, x)
    return best


@calls(lambda: (ramp(6), 0.0), lambda: (ramp(6), 99.0))
def none_or_a_position(a, limit):
    found = None
    for i, x in enumerate(a):
        if found is None and x > limit:
            found = i
    return -1 if found is None else a[found], found


@calls(lambda: (ramp(6), 0.0), lambda: (ramp(6), 99.0))
def else_of_a_loop(a, limit):
    for i in range(len(a) - 1, -1, -1):
        if a[i] < -1:
            continue
        if a[i] > limit:
            break
    else:
        return "none", -1
    return "found", i


@calls(lambda: (27,), lambda: (1,))
def collatz(n):
    steps = 0
    while True:
        if n == 1:
            return steps
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1


@calls(lambda: (ramp(40),), lambda: (ramp(1),))
def an_array_shrinks_and_grows(a):
    kept = a[:0]
    while len(a) > 1:
        kept = np.concatenate((kept, a[:1]))
        a = a[1::2] + 1
    return a, kept


@calls(lambda: (np.arange(4), 0), lambda: (np.arange(4), 2))
def an_array_changes_type_and_rank(a, steps):
    for _ in range(steps):
        a = (a / 2).reshape(-1, 2)
    return a


@calls(lambda: (ramp(5), ramp(7), True), lambda: (ramp(5), ramp(7), False))
def a_write_goes_to_the_chosen_array(a, b, first):
    chosen = a[1:] if first else b[::-2]
    chosen *= 2
    return chosen


def scaled(x, /, factor=2.0, *more, shift=1):
    for each in more:
        factor *= each
    return x * factor + shift, factor


@calls(lambda: (ramp(5),))
def arguments_bind_as_in_python(a):
    pair = (3, 0.5)
    return scaled(a), scaled(a, shift=a), scaled(a, *pair), scaled(2, factor=a)


@calls(lambda: (ramp(5),))
def a_bad_call_raises_after_earlier_writes(a):
    a[0] = 9
    return scaled(a, 1, factor=2)


@calls(lambda: (ramp(12).reshape(4, 3), ramp(3)))
def loops_over_rows_tuples_and_steps(m, v):
    for row, weight in zip(reversed(m), v):
        row += weight
    for di, dj in ((0, 1), (1, 0), (1, 1)):
        if di == dj:
            break
        m[di, dj] = -1
    for i in range(1, m.size, len(v) + 1):
        m[i // 3, i % 3] = i
    x, y, z = v
    return x < y <= z, [x, (y, None)]


@calls(lambda: (ramp(4), 2), lambda: (ramp(4), 0))
def a_variable_is_set_on_one_path(a, n):
    if n > 1:
        b = a * n
    a[0] = 5
    return b


@calls(lambda: (np.zeros(6, np.uint8), 50), lambda: (np.zeros(6, np.uint8), 90))
def an_error_keeps_the_writes_before_it(a, step):
    for i in range(len(a)):
        a[i] = i * step


@calls(lambda: (ramp(8), 7), lambda: (ramp(8), 11))
def a_loop_runs_off_the_end(a, n):
    for i in range(n):
        a[i] += 1


@calls(lambda: (2, 3), lambda: (2, -2), lambda: (0, -1), lambda: (-3, 39), lambda: (-2, 63))
def integer_powers(base, exponent):
    return base**exponent


@calls(lambda: (ramp(5), 0), lambda: (ramp(5), 3), lambda: (ramp(5), 9))
def conditions_stop_early(a, i):
    assert i != 0, "zero"
    return i < len(a) and a[i] > 0 or i


@calls(lambda: (ramp(12).reshape(3, 4), 0), lambda: (ramp(12).reshape(3, 4), -1))
def an_axis_is_an_argument(m, axis):
    return m.max(axis=axis)


@calls(
    lambda: (ramp(12).reshape(3, 4),),
    lambda: (ramp(24).reshape(3, 8)[:, ::2],),
    lambda: (ramp(12).reshape(4, 3).T,),
)
def reshape_copies_only_when_it_must(m):
    m.reshape(-1)[1] = 50
    m.reshape(3, 2, 2)[1, 1, 1] = 60
    m.ravel()[2] = 70


@calls(lambda: (ramp(9), np.array([2, 2, -1, 0])), lambda: (ramp(9), np.array([2, 9, 1, 0])))
def scatters_and_masks(a, where):
    a[a < 0] = 0
    a[a > 2] *= -1
    a[(a < 1) & (a > -3)] = a[(a < 1) & (a > -3)] + 4
    a[a < 1] = a[a > 99].sum() - a[a < 1]
    a[where] = a[:4]
    where[where % 4] = where[::-1]


@calls(lambda: (np.ones((2, 3, 4)),), lambda: (np.ones(3),))
def starred_targets(a):
    *batch, n = a.shape
    first, *middle, last = a.shape
    return batch, n, first, middle, last


MIXER = 0x9E3779B97F4A7C15


@calls(lambda: (np.arange(5, dtype=np.uint64), ramp(5), 2.5))
def constants_beyond_64_bits(seeds, a, x):
    a *= 10**20
    hashed = (seeds * MIXER + np.uint64(0xBF58476D1CE4E5B9)) & (2**64 - 1)
    return hashed / 2**64, x / (1 << 70), x < 2**64, 2**64 // 2**60, -(2**63), min(float("inf"), x)


@calls(lambda: (np.zeros((3, 4)), ramp(5)))
def diagonals_are_filled_from_sequences(m, v):
    np.fill_diagonal(m, [1, 2])
    np.fill_diagonal(m[:, 1:], v)


@calls(lambda: (ramp(40), np.array([3, 39, 1, 17])), lambda: (ramp(4), np.array([1, 0])))
def slices_at_positions_read_from_data(best, weights):
    for weight in weights:
        best[weight:] = np.maximum(best[weight:], best[:-weight] + 1.5)


@calls(lambda: (np.arange(4), True), lambda: (np.arange(4), False))
def a_loop_over_an_array_whose_type_varies(a, halve):
    if halve:
        a = a / 2
    total = 0
    for x in a:
        total += x
    for i, (x, y) in enumerate(zip(a, reversed(a))):
        if x > y:
            break
    return total, i, y


@calls(lambda: (np.ones((2, 3)), np.ones(0, bool)), lambda: (np.ones((2, 3)), np.ones(1, bool)))
def an_empty_mask_matches_any_length(m, mask):
    m[mask] = 5
    return m[mask], m[:, mask]


@calls(lambda: (ramp(6), 3), lambda: (ramp(2), 0))
def nested_functions_read_variables_when_called(a, steps):
    def slope(x, damping=-0.5, *, twice=False):
        return (2 if twice else 1) * (gain * x + damping)

    gain = 1.0
    shifted = lambda x: slope(x, twice=True) + a[0]  # noqa: E731
    for step in range(steps):
        a = a + shifted(a)
        if step == 1:
            gain = 0.25
    return a, slope(2.0)


@calls(lambda: (ramp(12).reshape(4, 3), 3), lambda: (ramp(12).reshape(4, 3), 5))
def comprehensions_keep_their_variable(m, n):
    i = 7
    rows = np.array([m[i] * i for i in range(n)])
    parts = [m[0] + i for i in (1, 2.5)]
    total = sum(x * y for x, y in zip(m[0], m[1]))
    return rows, parts, total, max([m[i, 0] for i in range(n)]), np.stack([row[::-1] for row in m]), i


@calls(lambda: (ramp(3), 4), strict=False)
def a_comprehension_may_hold_one_array_many_times(a, n):
    def step():
        a[0] += 1
        return a

    return np.array([step() for _ in range(n)])


@calls(lambda: (2, 6), lambda: (5, 6))
def a_new_shape_leaves_views_alone(rows, size):
    a = np.arange(size)
    tail = a[1:]
    a.shape = rows, -1
    a[1, 0] = -9
    return a, tail


@calls(lambda: (ramp(6), True), lambda: (ramp(6), False), strict=False)
def a_new_shape_shows_through_every_name(a, own):
    b = a * 2
    c = b if own else a
    b.shape = 2, 3
    a.shape = 3, 2
    return b, c


@calls(lambda: (ramp(4), np.array([1, -1, 1, 3])), lambda: (ramp(4), np.array([1, 4, 0, 0])))
def updates_count_each_repeat(a, places):
    counts = np.zeros((2, 4), np.int32)
    np.add.at(counts, (places % 2, places), 1)
    np.subtract.at(a, places, a)
    np.maximum.at(a, places[:2], 0.5)
    return counts


@calls(lambda: (ramp(9), ramp(9) * 2), lambda: (ramp(9), ramp(1)))
def arrays_that_are_filtered_together(a, b):
    c = a + 1
    for step in range(3):
        keep = a + b < 9 - 4 * step
        a, c = a[keep], c[keep]
        b = b[keep] if len(b) > 1 else b
        c = c + a
    return a, b, c


@calls(lambda: (ramp(6), 3), lambda: (ramp(6), 1))
def a_reshaped_transpose_is_a_view_for_some_sizes(a, rows):
    total = 0.0
    for power in range(2):
        turned = a.reshape(int(a[0] * 0) + rows**power, -1).T
        total += (turned.reshape(6) * a).sum()
        flat = turned.reshape(6)
        a[1] += 1
        total += flat[1]
    return total


@calls(lambda: (ramp(40), 1.5), lambda: (ramp(0), 1.5), lambda: (ramp(3), 2))
def lists_grow_with_items_of_their_own_types(a, start):
    levels, rises = [start], []
    for i, x in enumerate(a):
        levels.append(levels[-1] * 0.5 + x)
        if len(levels) > 2 and levels[-1] > levels[-2]:
            rises.append(i)
    return levels, rises, np.array(levels), np.array(rises), levels[0], sum(rises)


@calls(lambda: (ramp(3), 5), lambda: (ramp(3), 0))
def a_list_of_copies_keeps_each_state(a, steps):
    states = [a.copy()]
    while len(states) <= steps:
        a += states[-1]
        states.append(a.copy())
    return np.array(states), states


@calls(lambda: (ramp(3), True), lambda: (ramp(3), False), strict=False)
def an_append_shows_through_every_name(a, shares):
    first = [0.5]
    second = first
    states = []
    for x in range(3):
        a += 1
        if shares:
            first.append(x)
        else:
            states.append(a)
    return second, states


@calls(lambda: (ramp(3),), strict=False)
def an_item_stays_itself_while_its_list_grows(a):
    states = [a.copy()]
    first = states[0]
    for _ in range(2):
        states.append(states[-1] + 1)
    first += 5
    return np.array(states)


@calls(lambda: (ramp(42).reshape(6, 7) % 5 > 1,), lambda: (np.ones((30, 30), bool),))
def a_list_of_tuples_is_a_stack(mask):
    seen = np.zeros(mask.shape, np.int32)
    order = []
    for i, j in np.argwhere(mask):
        stack = [(i, j)]
        while stack:
            r, c = stack.pop()
            if 0 <= r < mask.shape[0] and 0 <= c < mask.shape[1] and mask[r, c] and not seen[r, c]:
                seen[r, c] = len(order) + 1
                order.append((r, c))
                stack.extend([(r + 1, c), (r, c - 1), (0, c + 1)])
    return seen, order, np.array(order), order[::-1]


@calls(lambda: (200, 3), lambda: (5, -2), lambda: (5, 9), lambda: (0, 0))
def a_list_is_a_queue(n, position):
    queue, order = [0], []
    while len(queue) > 0 and len(order) < n:
        node = queue.pop(0)
        order.append(node)
        for child in range(2 * node + 1, 2 * node + 3):
            if child not in queue:
                queue.append(child)
    order.insert(position, -1)
    order.reverse()
    order.append(order.pop(position) + max(queue))
    queue.clear()
    return order, queue, np.array(order, np.int32)


@calls(lambda: (ramp(9), 12), lambda: (ramp(2), 0), lambda: (ramp(2), -1))
def lists_are_rows_of_a_table(a, n):
    old, new = [0] * (n + 1), [0] * (n + 1)
    for x in a:
        for j in range(1, n + 1):
            new[j] = max(new[j - 1], old[j - 1] + x)
        part = new[:2]
        new[-1] += 1
        old, new = new, old
    return old, part, np.array(old)


@calls(lambda: (6,), lambda: (0,))
def a_list_is_handed_over(n):
    level = [1]
    for _ in range(n):
        following = []
        for x in level:
            following.append(2 * x)
            following.append(x + 1)
        level = following
    return level, [(x, y) for x in level if x % 3 for y in range(x % 4)], sum(1 for x in level if x > 4)


@calls(lambda: (3,), lambda: (4,), strict=False)
def a_list_changes_while_in_use(n):
    first, second, third = [1, 2], [1, 0, 1], [1, 2, 3]
    if n == 3:
        for x in first:
            if x < 5:
                first.append(x + 3)
    else:
        third.append(n > 9 and third.pop())
    return first, second[second.pop() - 2], third


@calls(lambda: (5,), strict=False)
def a_list_is_handed_over_while_a_loop_reads_it(n):
    first, second, total = [1, 2, 3], [4, 5, 6], 0
    for x in first:
        first, second = second, first
        second[2] = n
        total = 3 * total + x
    return total


@calls(lambda: (5,), strict=False)
def sum_may_return_its_start(n):
    start = [1, 2]
    same = sum((), start)
    start.append(n)
    return same


@calls(lambda: (5,), strict=False)
def a_builtins_name_may_hide_a_function_that_keeps_a_list(n):
    def min(items):
        return items

    first = [1, 2]
    same = min(first)
    first.append(n)
    return same


@calls(lambda: (3, 0, 1), lambda: (0, 3, -1), lambda: (1, 0, 2), lambda: (3, 0, -1), lambda: (0, 1, -2))
def grids_run_backward(start, stop, step):
    return np.mgrid[start:stop:step, :2]


@calls(lambda: (3, 0, 1), lambda: (0, 3, -1))
def open_grids_run_backward(start, stop, step):
    return np.ogrid[start:stop:step, :2]


def multiples(step, end):
    found = [0]
    while found[-1] < end:
        found.append(found[-1] + step)
    return found


@calls(lambda: (ramp(60), 3), lambda: (ramp(60), 40))
def each_new_list_is_its_own(a, width):
    totals, kept = [], multiples(1, 2)
    for i in range(len(a)):
        window = []
        for x in a[i : i + width]:
            window.append(x)
        fresh = multiples(i + 1, 30)
        totals.append(np.array(window).sum() + window.pop() + kept[1] + len(fresh))
        kept = fresh
    return totals, kept


@calls(lambda: (ramp(30) * 7 % 11,), lambda: (ramp(1),))
def a_list_is_sorted_by_swaps(a):
    pairs, shape = [(x, i) for i, x in enumerate(a) if x != 3], list(a.shape)
    shape[0] = 2
    for i in range(1, len(pairs)):
        while i > 0 and pairs[i - 1][0] > pairs[i][0]:
            pairs[i - 1], pairs[i] = pairs[i], pairs[i - 1]
            i -= 1
    return pairs, np.zeros(shape)


def grid(rows, columns):
    return (np.arange(rows * columns) * 7919 % 251).astype(np.uint8).reshape(rows, columns)


@calls(lambda: (grid(900, 1),), lambda: (grid(700, 999),), lambda: (grid(5, 3).T,), lambda: (grid(1, 1),))
def narrow_and_wide_matrices(m):
    x = m * 0.5
    doubled = np.repeat(x.ravel(), 2)
    return m.argmax(), m[::-1].argmin(), x.sum(0), x - x.max(0), doubled, x[..., None] * np.array([1, 2, 3])


@calls(lambda: (ramp(9), 1), lambda: (ramp(9), 2), lambda: (ramp(9), -1), lambda: (ramp(30), 1))
def a_step_may_be_one(a, step):
    return a[: len(a) // step * step : step] * step, a[::step]


def spike(size, at):
    return (np.arange(size) == at,)


@calls(*(functools.partial(spike, 10**7, at) for at in (0, 31, 32, 10**7 - 1, -1)))
def a_long_search_ends_anywhere(flags):
    return flags.any(), (~flags).all()


@calls(lambda: (np.array([-128, 96, -40, 0, 12], np.int8),), lambda: (np.array([-(2**63), 0, 6, -9]),))
def chains_of_integers(a):
    powers = np.power.accumulate(np.array([0, 0, 5, 3]) + a[0] * 0)
    return np.gcd.accumulate(a), np.lcm.accumulate(a[::-1]), np.lcm.reduce(a[:3]), powers, a.tolist()
