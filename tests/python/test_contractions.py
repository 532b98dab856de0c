"""Contractions in the styles that people write them in: each is found, and agrees with NumPy."""

import numpy as np
import pytest

import thalweg
from agree import difference

# Rows, columns and depth: plain loops, one tile, streamed rows, and several blocks with edges.
SMALL = [(2, 3, 2), (9, 25, 13), (3, 70, 37), (41, 30, 17)]
LARGE = [*SMALL, (5, 0, 4), (70, 200, 420), (9, 30, 5000)]
CASES = {}


def case(*shapes, dtype=np.float64, sizes=LARGE, rtol=1e-12):
    """`shapes` are in m, n and k. With rtol 0 the order of operations must be kept."""

    def mark(function):
        CASES[function.__name__] = (function, shapes, dtype, sizes, rtol)
        return function

    return mark


@case("m, k", "k, n", "n", dtype=np.float32, rtol=1e-5)
def dense_layer(x, w, bias):
    return np.maximum(x @ w + bias, 0)


@case("k, m", "n, k", "m, n")
def transposed_update(a, b, c):
    c[:] = a.T @ b.T + 0.5 * c


@case("k, m")
def gram_matrix(x):
    product = x.T @ x
    return product, product - product.T == 0


@case("k, m", "k, n", sizes=[*SMALL, (20, 700, 420)])
def computed_operands(x, y):
    centred = x - x.mean(axis=0)
    return centred.T @ centred, (0.5 * x).T @ (y + 1), (x * x) @ (x.T @ y)


@case("3, m, k", "3, k, n", dtype=np.complex128)
def complex_batch(a, b):
    return a @ b


@case("m, k", "k, n", "m, n", sizes=SMALL, rtol=0)
def triple_loop(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += 1.5 * a[i, k] * b[k, j]
            c[i, j] = total - c[i, j]


@case("m, k", "m, m", sizes=SMALL, rtol=0)
def lower_triangle_by_slices(a, c):
    for i in range(a.shape[0]):
        c[i, : i + 1] *= 2.0
        for k in range(a.shape[1]):
            c[i, : i + 1] += a[i, k] * a[: i + 1, k]


@case("k, n")
def covariance_by_rows(x):
    n = x.shape[1]
    result = np.zeros((n, n))
    for i in range(n):
        result[i:, i] = result[i, i:] = x[:, i] @ x[:, i:] / 3.0
    return result


@case("m, m", "m, n")
def triangular_in_place(a, b):
    for i in range(b.shape[0]):
        for j in range(b.shape[1]):
            b[i, j] += np.dot(a[i + 1 :, i], b[i + 1 :, j])


@case("m, k", "k, n", dtype=np.int32, rtol=0)
def min_plus(a, b):
    return (a[:, :, None] + b[None]).min(axis=1)


@case("m, k", "k, n", dtype=np.bool_, rtol=0)
def reachable(a, b):
    return a @ b


@case("m, k", "n, k", sizes=[*SMALL, (300, 20, 150)])
def nearest_centre(points, centres):
    return ((points[:, None] - centres[None]) ** 2).sum(axis=2).argmin(axis=1)


@case("m, k", "k, n", sizes=SMALL, rtol=0)
def sum_of_outer_products(a, b):
    result = np.zeros((len(a), b.shape[1]))
    for k in range(len(b)):
        result += np.outer(a[:, k], b[k])
    return result


@case("m, k", sizes=SMALL)
def correlation_by_pairs(x):
    result = np.eye(len(x))
    for i in range(len(x)):
        for j in range(i):
            u, v = x[i] - x[i].mean(), x[j] - x[j].mean()
            result[i, j] = result[j, i] = u @ v / np.sqrt((u @ u) * (v @ v))
    return result


@case("m, k", "n, k", "n, k", sizes=[*SMALL, (300, 20, 30)])
def attention_by_rows(queries, keys, values):
    result = np.empty_like(queries)
    for i in range(len(queries)):
        scores = keys @ queries[i]
        weights = np.exp(scores - scores.max())
        result[i] = np.tanh(weights / weights.sum() @ values)
    return result


@case("2, 4, m + 2, k", "3, 3, k, n", "n", dtype=np.float32, sizes=[*SMALL, (9, 5, 50)], rtol=1e-5)
def convolution(image, weights, bias):
    size = weights.shape[0]
    height, width = image.shape[1] - size + 1, image.shape[2] - size + 1
    result = np.empty((len(image), height, width, weights.shape[3]), np.float32)
    for i in range(height):
        for j in range(width):
            window = image[:, i : i + size, j : j + size, :, None]
            result[:, i, j] = np.sum(window * weights, axis=(1, 2, 3))
    return result + bias


def arguments_for(shapes, dtype, m, n, k):
    random = np.random.default_rng(0)
    arrays = []
    for shape in shapes:
        real, imaginary = random.normal(size=(2, *eval(f"[{shape}]", {"m": m, "n": n, "k": k})))
        values = {"b": real > 1.5, "i": 50 * real, "f": real, "c": real + 1j * imaginary}
        arrays.append(values[np.dtype(dtype).kind].astype(dtype))
    return arrays


@pytest.mark.parametrize("name", CASES)
def test_is_found_and_agrees(name):
    function, shapes, dtype, sizes, rtol = CASES[name]
    compiled = thalweg.native(strict=True)(function)
    assert "contract(" in compiled.schedule(*arguments_for(shapes, dtype, *sizes[1]))
    for size in sizes:
        arguments, expected = (arguments_for(shapes, dtype, *size) for _ in range(2))
        assert difference(compiled(*arguments), function(*expected), rtol) is None, size
        assert difference(arguments, expected, rtol) is None, size


def test_a_long_product_is_as_accurate_as_numpy():
    random = np.random.default_rng(0)
    a, b = random.random((40, 50_000), np.float32), random.random((50_000, 50), np.float32)
    exact = a.astype(float) @ b.astype(float)
    product = thalweg.native(strict=True)(lambda x, y: x @ y)
    for rows in (4, 40):
        ours, theirs = (np.abs(c - exact[:rows]).mean() for c in (product(a[:rows], b), a[:rows] @ b))
        assert ours < 2 * theirs


def test_a_sum_that_is_asked_for_in_double_precision_stays_so():
    def sums(a, b):
        return np.sum(a[:, :, None] * b, axis=1, dtype=np.float64).astype(np.float32)

    a, b = np.ones((20, 30), np.float32), np.ones((30, 40), np.float32)
    b[0], b[-1] = 2.0**30, -(2.0**30)
    assert (thalweg.native(strict=True)(sums)(a, b) == 28).all()


def test_threads_that_add_products_to_one_matrix_lose_none():
    def chosen_products(a, w, chosen):
        total = np.zeros((a.shape[1], w.shape[1]), np.int64)
        for member in range(a.shape[0]):
            if chosen[member]:
                for i in range(a.shape[1]):
                    for j in range(w.shape[1]):
                        for k in range(a.shape[2]):
                            total[i, j] += a[member, i, k] * w[k, j]
        return total

    a, w = arguments_for(["64, m, k", "k, n"], np.int64, 30, 30, 30)
    chosen = np.arange(64) % 5 != 0
    got = thalweg.native(strict=True)(chosen_products)(a, w, chosen)
    np.testing.assert_array_equal(got, a[chosen].sum(axis=0) @ w)
