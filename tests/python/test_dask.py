"""Calls with Dask arrays, and compiled functions inside Dask's own tasks."""

import inspect
import os
import signal
import time
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
import xarray
from dask.base import tokenize
from distributed import Client, LocalCluster, wait

import block_cases
import random_blocks
import thalweg
from agree import difference

VALUES = np.random.default_rng(0)
U, V = VALUES.normal(size=(2, 23, 19))
W = VALUES.normal(size=19)
UNEVEN = ((7, 1, 0, 9, 6), (1, 10, 8))


def strict(function):
    return thalweg.native(function, strict=True)


@pytest.mark.parametrize("case", block_cases.CASES, ids=lambda case: case.__name__)
def test_agrees_with_numpy(case):
    compiled = strict(case)
    for chunks, other in ((8, -1), (8, -1)), (UNEVEN, (5, 7)):
        lazy = compiled(da.from_array(U, chunks), da.from_array(V, other), W)
        (got,) = dask.compute(lazy, scheduler="sync")
        assert type(got) is type(case(U, V, W))
        assert difference(got, case(U, V, W), 1e-13) is None


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(seed, tmp_path):
    random_blocks.check(seed, tmp_path)


def test_one_lazy_task_a_block_that_reads_only_halos():
    def never(block):
        raise AssertionError("it was computed")

    u = da.ones((10**6, 10**5), chunks=(10**5, 10**5 // 2)).map_blocks(never, meta=np.empty((0, 0)))
    compiled = strict(block_cases.borders)
    field, total = compiled(u, u, np.ones(10**5))
    assert (field.chunks, field.dtype, total.shape) == (u.chunks, u.dtype, ())
    tasks = [task for key, task in total.dask.items() if "-phase" in key[0]]
    assert len(tasks) == u.npartitions
    assert {sum(key[0] == u.name for key in task.dependencies) for task in tasks} == {1}
    assert "phase 1: 20 tasks" in compiled.explain(u, u, np.ones(10**5))


def test_names_follow_the_program_and_its_inputs():
    scale = 2.0

    @strict
    def scaled(u, w):
        return u * scale + w

    u, w = da.from_array(U, 8), W.copy()
    first = scaled(u, w)
    assert scaled(u, w).name == first.name
    w += 1
    second = scaled(u, w)
    scale = 3.0
    third = scaled(u, w)
    for got, want in zip(dask.compute(first, second, third), [U * 2 + W, U * 2 + w, U * 3 + w]):
        np.testing.assert_array_equal(got, want)


def test_blocks_of_any_layout_and_of_the_wrong_type():
    compiled = strict(block_cases.shrinking)
    odd = da.from_array(U, 8).map_blocks(lambda block: np.asfortranarray(block[::-1])[::-1], meta=U[:0])
    np.testing.assert_array_equal(compiled(odd, V, W).compute(), block_cases.shrinking(U, V, W))
    mislabelled = da.from_array(U, 8).map_blocks(lambda block: block.astype("f4"), meta=U[:0])
    with pytest.raises(ValueError, match="dtype float64, but got one .* dtype float32"):
        compiled(mislabelled, V, W).compute()


def along_rows(u):
    return np.cumsum(u, axis=1)


def looked_up(u):
    return u[(u[:, 0] > 0).astype(int) * 20]


def selected(u):
    return u[u > 0]


def converging(u):
    while u.max() > 1:
        u = u / 2
    return u


def in_place(u):
    u[1:] = 0


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (along_rows, "must keep their order along axis 1"),
        (looked_up, "positions that depend on data along axis 0 of 'u'"),
        (selected, "size depends on the contents"),
        (converging, "a value computed from arrays"),
        (in_place, "a write to the argument or global 'u'"),
    ],
)
def test_refusals_give_the_reason_and_the_line(case, reason):
    line = case.__code__.co_firstlineno + 1
    with pytest.raises(thalweg.UnsupportedError, match=f"test_dask.py:{line}: .*{reason}"):
        strict(case)(da.from_array(U, 8))
    assert reason in strict(case).explain(da.from_array(U, 8))


def test_a_refused_call_runs_on_dask_itself():
    compiled = thalweg.native(along_rows)
    with warnings.catch_warnings(action="error"):
        whole_rows = compiled(da.from_array(U, (8, -1)))
    with pytest.warns(thalweg.FallbackWarning, match="axis 1"):
        parts = compiled(da.from_array(U, 8))
    np.testing.assert_array_equal(whole_rows.compute(), along_rows(U))
    np.testing.assert_allclose(parts.compute(), along_rows(U))
    with pytest.raises(thalweg.UnsupportedError, match="chunk sizes are unknown"):
        strict(along_rows)(parts[parts[:, 0] > 0])


def test_errors_are_raised_by_the_call_or_by_every_result():
    @strict
    def checked(u, limit):
        if limit < 0:
            raise KeyError(f"bad limit {limit}")
        for i in range(u.shape[0]):
            if u[i, 0] > limit:
                raise ValueError(f"row {i} is too large")
        return u * 2, u.sum()

    @strict
    def only_checks(u):
        if u.min() < 0:
            raise ArithmeticError

    u = da.from_array(U, 8)
    with pytest.raises(KeyError, match="bad limit -1"):
        checked(u, -1)
    np.testing.assert_array_equal(checked(u, 9)[0].compute(), U * 2)
    spoilt = U.copy()
    spoilt[17, 0] = 10
    for result in checked(da.from_array(spoilt, 8), 9):
        with pytest.raises(ValueError, match="row 17 is too large"):
            result.compute()
    with pytest.raises(ArithmeticError):
        only_checks(u)
    with pytest.raises(ValueError, match="broadcast"):
        strict(block_cases.shrinking)(u, u[1:], W)


def smoother():
    def smooth(u, weight=0.25):
        out = u.copy()
        out[1:-1] += weight * (u[2:] + u[:-2])
        return out

    return strict(smooth)


def test_dask_sees_a_plain_function():
    assert tokenize(smoother()) == tokenize(smoother()) != tokenize(strict(along_rows))
    used = smoother()
    used(U)
    assert tokenize(used) == tokenize(smoother())
    assert list(inspect.signature(used).parameters) == ["u", "weight"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two worker processes, whose C compiler notes each source that it is given."""
    folder = tmp_path_factory.mktemp("cluster")
    compiler = folder / "cc"
    compiler.write_text(
        f'#!/bin/sh\nfor word; do case $word in *.c) cksum < "$word" >> {folder}/log;; esac; done\n'
        f'exec {os.environ.get("CC", "cc")} "$@"\n'
    )
    compiler.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", str(compiler))
        patch.delenv("OMP_NUM_THREADS", raising=False)
        options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
            yield client, folder / "log"


def test_tasks_on_a_cluster_compile_once_a_host(cluster):
    client, log = cluster
    smooth = smoother()
    u = da.from_array(U, (6, -1))
    columns = u.rechunk((-1, 4))
    labelled = xarray.DataArray(columns, dims=("y", "x"))
    results = [
        columns.map_blocks(smooth),
        u.map_overlap(smooth, depth={0: 1}, boundary="none"),
        xarray.apply_ufunc(smooth, labelled, dask="parallelized").data,
        xarray.apply_ufunc(smooth, labelled.chunk(5), dask="allowed").data,
    ]
    for got in dask.compute(*results):
        np.testing.assert_array_equal(got, smooth.__wrapped__(U))
    sources = log.read_text().splitlines()
    assert len(sources) == len(set(sources)) > 0
    assert set(client.run(lambda: os.environ["OMP_NUM_THREADS"]).values()) == {"1"}


def test_a_killed_worker_loses_nothing(cluster):
    client, _ = cluster

    def slowly(block):
        time.sleep(0.05)
        return block

    u = da.from_array(U, (1, -1)).map_blocks(slowly, meta=U[:0])
    result = client.persist(strict(block_cases.phases)(u, V, W))
    deadline = time.monotonic() + 60
    while not all(len(keys) > 3 for keys in client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.01)
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    wait(result, timeout=120)
    np.testing.assert_allclose(result.compute(), block_cases.phases(U, V, W), atol=1e-13)
