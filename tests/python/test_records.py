"""Structured arrays, compared with NumPy's in values, types, gaps and what is a view of what."""

import numpy as np
import pytest

import thalweg

FIELDS = [("x", "f8"), ("k", "i4"), ("v", "f4", (3,)), ("inner", [("z", "c16"), ("m", "i4", (2, 2))])]
LAYOUTS = {
    "packed": np.dtype(FIELDS),
    "odd": np.dtype([*FIELDS, ("on", "?"), ("name", "S4")]),
    "aligned": np.dtype([*FIELDS, ("on", "?"), ("small", "i2")], align=True),
    "uniform": np.dtype(
        [("x", "f8"), ("k", "f8"), ("v", "f8", 3), ("inner", [("z", "c16"), ("m", "f8", (2, 2))])]
    ),
}


def sample(dtype, shape=7, seed=0):
    random = np.random.default_rng(seed)
    records = np.frombuffer(bytearray(random.bytes(dtype.itemsize * int(np.prod(shape)))), dtype).reshape(
        shape
    )

    def fill(part):
        if part.dtype.names:
            for name in part.dtype.names:
                fill(part[name])
        elif part.dtype.kind != "S":
            part[...] = random.integers(-9, 9, part.shape) * (1 + 2j if part.dtype.kind == "c" else 1)

    fill(records)
    return records


def assert_same(got, want, ours=(), theirs=()):
    assert type(got) is type(want)
    if isinstance(want, tuple):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_same(*pair, ours, theirs)
        return
    np.testing.assert_array_equal(got, want, strict=True)
    if isinstance(want, np.ndarray | np.void):
        assert [np.shares_memory(got, each) for each in ours] == [
            np.shares_memory(want, each) for each in theirs
        ]
        assert [got is each for each in ours] == [want is each for each in theirs]


def agree(function, *makers, target="openmp"):
    compiled = thalweg.native(function, strict=True, target=target)
    for make in makers:
        ours, theirs = make(), make()
        assert_same(compiled(*ours), function(*theirs), ours, theirs)
        assert_same(ours, theirs)
    return compiled


def reads(a, b):
    x, last = a["x"], a[-1]
    total = 0.0
    for record in a:
        total += record["x"] * record["v"][1] + record["inner"]["m"][1, 0]
    return (
        (a, x, a["v"], a["inner"], a["inner"]["z"].imag, a["inner"]["m"][:, 1], a[1:]["k"], a[::-2]),
        (last, last["x"], last[1], last["v"], last["inner"], last["inner"]["z"], x[2], total),
        (len(a), a.shape, a.ndim, a.size, a.itemsize, a.dtype.names[1], x.shape, len(last)),
        (a[x > 0], a[np.argsort(a["k"], kind="stable")], x[b["k"] < 0], a[[0, 0, 3]]["v"], a.copy()),
        (
            x * b["k"] - 1,
            -x,
            np.hypot(x, 0),
            a["v"].sum(axis=0),
            x.max(),
            x.copy(),
            max(x),
            a[:6].reshape(2, -1).T,
        ),
    )


def writes(a, b):
    alias = a["x"]
    a["x"] += b["k"] * 2
    a["k"][1:] = a["k"][:-1]
    a["v"][a["x"] > 0] = 0.5
    a["inner"]["z"] *= 1j
    a["inner"]["m"][:, 0, 1] = 7
    for i in range(len(a)):
        record = a[i]
        record["x"] -= record["v"][2]
        a[i]["k"] += i
        if record["k"] > 3:
            record["v"][0] = alias[i]
    a[0] = b[3]
    a[1], a[2] = a[2], a[1]
    b[1:] = b[:-1]
    b[a["k"] > 2] = a[4]
    b[[5, 6]] = a[:2]
    b[3]["inner"] = (2 - 1j, 4)
    return alias[0]


def best_of(a, b):
    best = a[0]
    for record in b:
        if record["x"] > best["x"]:
            best = record
    made = np.zeros(3, dtype=a.dtype)
    made[1] = best
    made["k"] = 4
    like = np.empty_like(b)
    like[:] = b
    return best, made, like, np.zeros((2, 1), LAYOUTS["odd"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("function", [reads, writes, best_of])
def test_each_layout(function, layout):
    dtype = LAYOUTS[layout]
    agree(function, lambda: (sample(dtype), sample(dtype, seed=1)))


def test_strided_and_overlapping_arguments():
    def overlapping():
        whole = sample(LAYOUTS["packed"], 16)
        return whole[::2][:7], whole[8:1:-1]

    agree(writes, overlapping)


def scale(a):
    a["x"] = a["x"] * a["k"] + a["v"][..., 1]
    a["on"] = a["x"] > 0
    return a[a["on"]], a[1], a[..., 0]["x"]


def test_packed_fields_on_a_device(monkeypatch):
    monkeypatch.setenv("THALWEG_OFFLOAD", "always")
    try:
        before = thalweg.device_counts()
        agree(scale, lambda: (sample(LAYOUTS["odd"], (5, 300)),), target="opencl")
    except thalweg.DeviceError as error:
        pytest.skip(str(error))
    assert (thalweg.device_counts() - before).launches > 0


def test_several_axes_in_any_order():
    agree(scale, lambda: (sample(LAYOUTS["aligned"], (4, 3)).T,))


POINT = np.dtype([("x", "f8"), ("id", "i2")])
ORIGIN = np.array([(0.5, 1), (1.5, 2)], POINT)


def makes(n, point):
    made = np.ones(n, [("a", "i1"), ("b", "f4")])
    made[0] = (3, 2.5)
    made[1:3] = point
    made[3:] = (point["id"], ORIGIN[1]["x"])
    point["x"] = 9
    x, number = point
    return made, np.array([(x, number), (1, 2)], dtype=POINT), np.concatenate((ORIGIN, ORIGIN[:1]))


def test_making_and_casting_records_and_passing_one():
    agree(makes, lambda: (5, ORIGIN.copy()[1]))


def by_attribute(r):
    r.x[1] = r[0].k + r.inner.m[0, 1, 1]
    return r, r.x, r[1:], r[2], r[2].x, r.inner, r[r.k > 0], r.size, r.copy(), np.zeros_like(r)


def test_a_recarray():
    agree(by_attribute, lambda: (sample(LAYOUTS["packed"]).view(np.recarray),))


def test_equal_dtypes_share_a_version_and_a_renamed_one_does_not():
    compiled = thalweg.native(lambda a: a["p"][0], strict=True)
    for _ in range(3):
        a = np.array([(1, 2)], [("p", "i4"), ("q", "f8")])
        assert compiled(a) == 1
    assert compiled._version_count() == 1
    a.dtype.names = ("q", "p")
    assert compiled(a) == 2


def store(a, i, value):
    a[i]["id"] = value
    return a["missing"]


def test_errors_are_numpy_s():
    compiled = thalweg.native(store, strict=True)
    a = ORIGIN.copy()
    for arguments, error in [((2, 1), IndexError), ((0, 1 << 20), OverflowError), ((1, 5), ValueError)]:
        with pytest.raises(error):
            compiled(a, *arguments)
    assert a["id"].tolist() == [1, 5]
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        compiled(a, 0, 3)


def sorts_a_field(a):
    a["x"].sort()


def views_a_field(a):
    flipped = np.flip(a["x"])
    a["x"] = 0
    return flipped


@pytest.mark.parametrize("function", [sorts_a_field, views_a_field, lambda a: a == a, lambda a: a["name"]])
def test_what_would_differ_is_refused(function):
    with pytest.raises(thalweg.UnsupportedError):
        thalweg.native(function, strict=True)(sample(LAYOUTS["odd"]))
