"""Device arrays on the simulator of CUDA, where memory has addresses and work has streams."""

import os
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


def test_libraries_are_found_in_nvidia_s_wheels(run_python, simulator, tmp_path):
    (tmp_path / "nvidia/cu13").mkdir(parents=True)
    (tmp_path / "nvidia/cu13/lib").symlink_to(simulator / "cuda")
    script = "from on_device import *; print(doubled(to_device([1, 2])).numpy(), *open('/proc/self/maps'))"
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    output = run_python("-c", script, THALWEG_TEST_TARGET="cuda", PYTHONPATH=path)
    assert output.startswith("[2 4]") and "libthalweg_simulator" in output and "libnvrtc" not in output
