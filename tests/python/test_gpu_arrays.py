"""Arrays that are on the device already: thalweg.DeviceArray, and other libraries' through DLPack."""

import contextlib
import gc

import numpy as np
import pytest

import thalweg
from on_device import TARGET, add_into, assert_equal, counted, doubled, identity, native, to_device
from producer import LOANS, Foreign, OldForeign, Unversioned, inside

VIEWS = {
    "whole": lambda m: m,
    "offset": lambda m: m[3:],
    "transposed": lambda m: m.T,
    "gaps": lambda m: m[1::2, 2:-1],
    "reversed": lambda m: m[::-1, ::-3],
    "empty": lambda m: m[4:4],
    "no axes": lambda m: m[2, 3, ...],
    "broadcast": lambda m: np.broadcast_to(m[1], m.shape),
}


def matrix():
    return np.arange(70.0).reshape(7, 10)


@pytest.fixture(autouse=True)
def nothing_leaks():
    def held():
        gc.collect()
        thalweg.synchronise(TARGET)
        return thalweg.device_counts().live_bytes, thalweg._core.live_blocks(), len(LOANS)

    before = held()
    yield
    assert held() == before


@pytest.mark.parametrize("dtype", "? i1 u2 i4 u8 f2 f4 f8 c8 c16".split())
@pytest.mark.parametrize("view", VIEWS.values(), ids=list(VIEWS))
def test_an_array_comes_back_as_it_went(view, dtype):
    array = view(matrix().astype(dtype))
    moved = to_device(array)
    assert (moved.shape, moved.dtype, moved.vendor) == (array.shape, array.dtype, TARGET)
    assert_equal(moved.numpy(), array)
    assert_equal(np.from_dlpack(moved, device="cpu"), array)


def test_what_cannot_go_to_a_device_is_refused():
    for array in (np.array(["a"]), np.zeros(3, ">f8"), np.ma.zeros(3), np.zeros((1,) * 17)):
        with pytest.raises(TypeError):
            to_device(array)
    with pytest.raises(ValueError, match="has no device"):
        thalweg.to_device(matrix(), "openmp")
    with pytest.raises(TypeError, match=r"\.numpy\(\)"):
        np.asarray(to_device(matrix()))


def test_data_stays_on_the_device_across_calls():
    x, total = to_device(matrix()), to_device(matrix())
    with counted() as counts:
        for _ in range(3):
            x = doubled(x)
            add_into(total, x)
    assert (counts.launches, counts.uploads, counts.downloads) == (6, 0, 0)
    assert_equal(total.numpy(), matrix() * 15)


def test_the_host_moves_only_the_elements_that_it_uses():
    def edit(a, same, parameters, out):
        a[0] = a[1]
        a[-1], a[-2] = a[-2], same[0]
        for i in range(3, 6):
            a[i] += same[i - 1]
        out *= parameters[2, 1]
        out[:6] += a[:6]
        a[7] = out[3]
        return a[0] + a[-2]

    arrays = [np.arange(9000.0), np.arange(9000.0).reshape(90, 100).T, np.arange(9000.0)]
    a, parameters, out = map(to_device, arrays)
    with counted() as counts:
        result = native(edit)(a, a, parameters, out)
    assert counts.downloaded_bytes + counts.uploaded_bytes < 300
    assert result == edit(arrays[0], *arrays)
    for got, want in zip((a, parameters, out), arrays, strict=True):
        assert_equal(got.numpy(), want)


def test_elements_go_back_without_a_launch_and_before_an_error_or_a_whole_copy():
    @native
    def edges(a, b, n):
        a[0] = a[1]
        a[-1] = a[-2]
        if n < 0:
            raise ValueError("negative")
        for i in range(1, n):
            b[i] = b[i - 1] * 0.5 + b[i]

    for n, most_bytes in [(-1, 48), (9000, 200_000)]:
        x, want = to_device(np.arange(9000.0)), np.arange(9000.0)
        want[[0, -1]] = want[[1, -2]]
        for i in range(1, n):
            want[i] += want[i - 1] * 0.5
        with counted() as counts, pytest.raises(ValueError) if n < 0 else contextlib.nullcontext():
            edges(x, x, n)
        assert (counts.launches, counts.downloaded_bytes + counts.uploaded_bytes <= most_bytes) == (0, True)
        assert_equal(x.numpy(), want)


def test_an_array_that_is_read_at_many_places_comes_whole():
    @native
    def steps(x, sizes):
        for t in range(len(sizes)):
            x += sizes[t]

    x, sizes = to_device(np.zeros(100_000)), to_device(np.arange(200.0))
    with counted() as counts:
        steps(x, sizes)
    assert counts.downloads < 50
    assert_equal(x.numpy(), np.full(100_000, 199.0 * 100))


def test_repeated_calls_take_their_memory_from_the_pool():
    x = to_device(matrix())
    doubled(x)
    with counted() as counts:
        for _ in range(5):
            doubled(x)
    assert counts.allocations == 0


def test_results_are_new_arrays_views_or_the_arguments_themselves():
    @native
    def parts(x, host):
        new = x + host
        return x, x[::-2, 1], new, new, new.T, host, host[1:], x[:0], x[2, 3]

    x, host = to_device(matrix()), matrix()
    same, view, new, again, turned, same_host, host_view, empty, number = parts(x, host)
    assert same is x and again is new and same_host is host and np.shares_memory(host_view, host)
    assert (empty.shape, number, type(number)) == ((0, 10), 23, np.float64)
    add_into(x, x)
    add_into(new, new)
    del x, same, new, again
    assert_equal(view.numpy(), 2 * matrix()[::-2, 1])
    assert_equal(turned.numpy(), 4 * matrix().T)


def test_a_host_argument_is_written_beside_a_device_array():
    host = matrix()
    add_into(host, to_device(matrix()))
    assert_equal(host, 2 * matrix())


def test_serial_code_reads_and_writes_a_device_array():
    @native
    def chase(links):
        seen, at = [], 0
        while links[at] >= 0:
            seen.append(links[at])
            links[at], at = -1, links[at]
        return seen

    links = to_device(np.array([2, 9, 3, 0]))
    assert chase(links) == [2, 3, 0]
    assert links.numpy().tolist() == [-1, 9, -1, -1]


def test_device_arrays_may_be_keywords_items_and_outer_variables():
    outer = Foreign(matrix())

    @native
    def combine(items, last):
        return items[0] + items[1] + last + outer

    result = combine([to_device(matrix()), Foreign(matrix())], last=OldForeign(matrix()))
    assert_equal(result.numpy(), 4 * matrix())


def test_a_call_with_device_arrays_never_runs_under_cpython():
    @thalweg.native(target=TARGET)
    def unsupported(x):
        return print(end="") or x

    x = to_device(matrix())
    with pytest.raises(thalweg.UnsupportedError, match="device arrays"):
        unsupported(x)
    with pytest.warns(thalweg.FallbackWarning):
        assert_equal(unsupported(matrix()), matrix())
    with pytest.raises(thalweg.UnsupportedError, match="device arrays"):
        unsupported(x)
    with np.errstate(all="raise"), pytest.raises(thalweg.UnsupportedError, match="device arrays"):
        thalweg.native(target=TARGET)(doubled)(x)


def test_a_target_without_a_device_refuses_device_arrays():
    with pytest.raises(thalweg.UnsupportedError, match="DeviceArray"):
        thalweg.native(strict=True)(doubled)(to_device(matrix()))


@pytest.mark.parametrize("kind", [Foreign, OldForeign])
@pytest.mark.parametrize("view", [view for name, view in VIEWS.items() if name != "no axes"])
def test_another_library_s_array_is_read_in_place(kind, view):
    whole = matrix()
    x = kind(whole, view(whole))
    with counted() as counts:
        result = doubled(x)
    assert (counts.uploads, counts.downloads) == (0, 0)
    assert_equal(result.numpy(), view(whole) * 2)
    assert identity(x) is x


@pytest.mark.parametrize("dtype", "? i1 u2 i4 u8 f2 f4 f8 c8 c16".split())
def test_dtypes_cross_dlpack_both_ways(dtype):
    whole = matrix().astype(dtype)
    view = native(lambda x: x[1:])(Foreign(whole))
    assert_equal(view.numpy(), whole[1:])
    theirs, ours = whole.__dlpack__(max_version=(1, 0)), view.__dlpack__(max_version=(1, 0))
    for field in ("code", "bits", "lanes"):
        assert getattr(inside(ours).tensor, field) == getattr(inside(theirs).tensor, field)


@pytest.mark.parametrize(
    "views",
    [
        lambda v: (v[5:], v[:-5]),
        lambda v: (v[:-1], v[1:]),
        lambda v: (v[:], v[::-1]),
        lambda v: (v[::2], v[1::2]),
        lambda v: (v[:20], v[40:60]),
    ],
)
def test_overlapping_views_behave_as_numpy_s(views):
    whole, expected = np.arange(3000.0), np.arange(3000.0)
    x = Foreign(whole)
    add_into(*map(x.part, views(whole)))
    add_into.__wrapped__(*views(expected))
    assert_equal(x.numpy(), expected)


def test_a_view_that_joins_two_others_overlaps_both():
    @native
    def smear(low, high, middle):
        for i in range(len(middle)):
            middle[i] = low[i] + high[i] + middle[i - 1]

    whole, expected = np.arange(30.0), np.arange(30.0)
    x = Foreign(whole)
    smear(x.part(whole[:14]), x.part(whole[16:]), x.part(whole[8:22]))
    smear.__wrapped__(expected[:14], expected[16:], expected[8:22])
    assert_equal(x.numpy(), expected)


@pytest.mark.parametrize("flags", [1, 2], ids=["read-only", "a copy"])
def test_an_array_that_must_not_be_written_is_not(flags):
    x = Foreign(matrix(), flags=flags)
    with pytest.raises(ValueError, match="read-only"):
        add_into(x, to_device(matrix()))
    assert_equal(x.numpy(), matrix())
    view = native(lambda x: x[1:])(x)
    capsule = view.__dlpack__(max_version=(1, 2))
    assert inside(capsule).flags == 1
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()


def test_a_view_keeps_its_loan_and_a_finished_call_does_not():
    x = Foreign(matrix())
    doubled(x)
    assert not LOANS
    view = native(lambda x: x[1:])(x)
    del x
    assert len(LOANS) == 1
    assert_equal(doubled(view).numpy(), 2 * matrix()[1:])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"device_id": 7}, thalweg.DeviceError, f"on {TARGET} device 7, but"),
        ({"device_type": 8}, thalweg.DeviceError, "on DLPack's type 8 device"),
        ({"device_type": 2 if TARGET == "rocm" else 10}, thalweg.DeviceError, "is on (rocm|cuda) device"),
        ({"device_type": 1}, thalweg.UnsupportedError, "Foreign object"),
        ({"major": 2}, BufferError, "too new"),
        ({"code": 4, "bits": 16}, TypeError, "no dtype"),
        ({"lanes": 4}, TypeError, "no dtype"),
        ({"byte_offset": 4}, BufferError, "aligned"),
        ({"ndim": 17}, TypeError, "16 axes"),
    ],
)
def test_an_array_that_cannot_be_used_is_refused(fields, error, message):
    bad, good = Foreign(matrix(), **fields), Foreign(matrix())
    with pytest.raises(error, match=message):
        add_into(good, bad)
    with pytest.raises(error, match=message):
        native(lambda x: x + bad)(good)
    assert_equal(good.numpy(), matrix())


def test_a_capsule_describes_a_view_and_keeps_its_memory():
    x = to_device(matrix())
    whole, view = x.__dlpack__(), native(lambda x: x[::-1, 2::3])(x).__dlpack__()
    start, tensor = inside(whole, Unversioned).tensor, inside(view, Unversioned).tensor
    assert (tensor.shape[:2], tensor.strides[:2], tensor.ndim) == ([7, 3], [-10, 3], 2)
    assert (tensor.device_type, tensor.device_id) == x.__dlpack_device__()
    assert tensor.data + tensor.byte_offset - start.data == 62 * 8
    with counted() as counts:
        del x
        thalweg.synchronise(TARGET)
    assert counts.live_bytes == 0


@pytest.mark.parametrize(
    "request_", [{"copy": True}, {"dl_device": (8, 0)}, {"dl_device": (1, 0), "copy": False}]
)
def test_a_loan_that_cannot_be_made_is_refused(request_):
    with pytest.raises(BufferError):
        to_device(matrix()).__dlpack__(**request_)
