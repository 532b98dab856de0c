import scipy.fft  # noqa: F401

from catalogue import Calls


def both(*names):
    return " ".join(f"{module}.fft.{name}" for module in ("numpy", "scipy") for name in names)


def near(text):
    return Calls(text, rtol=1e-15)


ONE_AXIS = """F(m, 7, 0); F(t, 3, 1, "ortho"); F(fortran, norm="forward"); F(single); F(j); F(e); F(z)
F(a, -1); F(m, axis=2); F(m, 2, 2); F(a, norm="other"); F(s)"""
SEVERAL_AXES = """F(t, (5, -1), (0, 2), "ortho"); F(fortran, axes=(1, 0)); F(single, norm="forward"); F(z)
F(t, (2, 2), (0, 1, 2)); F(m, axes=(0, 2))"""

INPUTS = {"wave": lambda d: d.laid_out(d.reals(d.size) + 1j * d.reals(d.size))}

CASES = {
    both("fft", "ifft", "irfft", "hfft"): near("F(wave); F(a); " + ONE_AXIS),
    both("rfft", "ihfft"): near("F(a); " + ONE_AXIS),
    both("fft2", "ifft2", "fftn", "ifftn", "irfft2", "irfftn"): near("F(z); F(t); " + SEVERAL_AXES),
    both("rfft2", "rfftn"): near("F(m); F(t); " + SEVERAL_AXES),
    "scipy.fft.hfft2 scipy.fft.hfftn": near("F(z); F(t, (3, 5), norm='ortho')"),
    "scipy.fft.ihfft2 scipy.fft.ihfftn": near("F(m); F(t, (3, 5), workers=-1)"),
    "numpy.fft.fft numpy.fft.ifft numpy.fft.fftn": near("F(z, out=z); F(m, out=z);  F(a, out=z)"),
    "numpy.fft.fft numpy.fft.rfft": "F(a, 0); F(m, 10, out=z); F(m, 10, out=p)",
    both("fftfreq", "rfftfreq"): "F(size); F(n, x); F(n, s); F(1, d=2); F(0); F(-n); F(x)",
    both("fftshift", "ifftshift"): "F(a); F(t); F(t, 1); F(fortran, (0, 0, 1)); F(v); F(e); F(m, 2)",
}
