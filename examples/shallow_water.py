"""A drop falls into a square tank: the shallow-water equations, by the Lax-Friedrichs scheme.

`simulate` is plain NumPy. It runs once as it is and once through `thalweg.native`.
"""

import sys
import time

import numpy as np

import thalweg

GRAVITY = 9.81


def reflect(field, north_south, east_west):
    """Mirrors the cells beside each wall. A sign of -1 turns a flow back."""
    field[0, :] = north_south * field[1, :]
    field[-1, :] = north_south * field[-2, :]
    field[:, 0] = east_west * field[:, 1]
    field[:, -1] = east_west * field[:, -2]


def advanced(field, flux_east, flux_south, ratio):
    average = 0.25 * (field[1:-1, 2:] + field[1:-1, :-2] + field[2:, 1:-1] + field[:-2, 1:-1])
    outflow = flux_east[1:-1, 2:] - flux_east[1:-1, :-2] + flux_south[2:, 1:-1] - flux_south[:-2, 1:-1]
    return average - 0.5 * ratio * outflow


def simulate(depth, cell_size, duration):
    """Advances `depth` in place, by steps as long as the fastest wave allows. Returns their number."""
    east = np.zeros_like(depth)
    south = np.zeros_like(depth)
    clock = 0.0
    steps = 0
    while clock < duration:
        reflect(depth, 1.0, 1.0)
        reflect(east, 1.0, -1.0)
        reflect(south, -1.0, 1.0)
        u = east / depth
        v = south / depth
        ratio = 0.45 / np.max(np.maximum(np.abs(u), np.abs(v)) + np.sqrt(GRAVITY * depth))
        pressure = 0.5 * GRAVITY * depth**2
        new_depth = advanced(depth, east, south, ratio)
        new_east = advanced(east, east * u + pressure, east * v, ratio)
        new_south = advanced(south, south * u, south * v + pressure, ratio)
        depth[1:-1, 1:-1] = new_depth
        east[1:-1, 1:-1] = new_east
        south[1:-1, 1:-1] = new_south
        clock += ratio * cell_size
        steps += 1
    return steps


def tank_with_a_drop(cells):
    position = np.linspace(0.0, 1.0, cells)
    return 1.0 + 0.6 * np.exp(-300.0 * ((position - 0.4) ** 2 + (position[:, np.newaxis] - 0.35) ** 2))


def picture(depth):
    sample = depth[:: len(depth) // 20, :: len(depth) // 50]
    shades = np.rint(9 * (sample - sample.min()) / np.ptp(sample)).astype(int)
    return "\n".join("".join(" .:-=+*#%@"[shade] for shade in row) for row in shades)


def timed(function, cells, duration):
    depth = tank_with_a_drop(cells)
    start = time.perf_counter()
    steps = function(depth, 1.0 / cells, duration)
    return time.perf_counter() - start, steps, depth


def main():
    cells, duration = 400, 0.12
    compiled = thalweg.native(simulate, strict=True)
    first_call, _, _ = timed(compiled, 20, duration)  # sizes are symbolic, so any tank will do
    numpy_time, numpy_steps, expected = timed(simulate, cells, duration)
    our_time, steps, depth = timed(compiled, cells, duration)

    print(picture(depth))
    print(f"\nShallow water: {cells} x {cells} cells, {steps} steps")
    print(f"NumPy    {numpy_time:6.3f} s")
    print(
        f"Thalweg  {our_time:6.3f} s   {numpy_time / our_time:.1f}x; its first call took {first_call:.2f} s"
    )
    if steps != numpy_steps or not np.array_equal(depth, expected):
        sys.exit(f"The results differ, by up to {np.abs(depth - expected).max():.3g}.")
    print("Every cell is exactly equal to NumPy's.")


if __name__ == "__main__":
    main()
