"""Device arrays on the simulator of CUDA, where memory has addresses and work has streams."""

import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "simulator"
pytestmark = pytest.mark.skipif(not SOURCE.exists(), reason="a bundle has no simulator")


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulator")
    subprocess.run(["cmake", "-S", SOURCE, "-B", folder, "-G", "Ninja"], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


@pytest.mark.parametrize(
    ("vendor", "tests"),
    [
        ("cuda", ["simulated_streams.py"]),
        ("cuda", ["test_gpu_arrays.py", "-k", "not dtypes"]),
        # Generated HIP does not run there.
        ("rocm", ["test_gpu_arrays.py", "-k", "comes_back or cannot_be_made"]),
    ],
)
def test_device_arrays(run_python, simulator, vendor, tests):
    variables = {"THALWEG_TEST_TARGET": vendor, "THALWEG_DRIVER_PATH": str(simulator / vendor)}
    assert " passed" in run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, **variables)
