"""NVIDIA Warp steps particles on springs, on the GPU and on its own CPU back end.

Each argument is a setting to turn on.
"""

import sys
from typing import Any

import numpy as np
import warp as wp

COUNT, STEPS, STEP = 1024, 100, 0.01

for setting in sys.argv[1:]:
    setattr(wp.config, setting, True)


@wp.kernel
def step(places: wp.array[wp.vec3], speeds: wp.array[wp.vec3]) -> None:
    i = wp.tid()
    speeds[i] = speeds[i] - places[i] * STEP
    places[i] = places[i] + speeds[i] * STEP


@wp.kernel
def energy(places: wp.array[wp.vec3], speeds: wp.array[wp.vec3], total: wp.array[float]) -> None:
    i = wp.tid()
    wp.atomic_add(total, 0, 0.5 * (wp.length_sq(places[i]) + wp.length_sq(speeds[i])))


def simulate(device: str, start: Any) -> tuple[Any, Any]:
    with wp.ScopedDevice(device):
        places, speeds = (wp.array(it, dtype=wp.vec3) for it in start)
        total = wp.zeros(1, dtype=float)
        for _ in range(STEPS):
            wp.launch(step, COUNT, [places, speeds])
        wp.launch(energy, COUNT, [places, speeds, total])
        return places.numpy(), total.numpy()


random = np.random.default_rng(1)
start = random.uniform(-1, 1, (2, COUNT, 3)).astype(np.float32)
places, speeds = start.astype(np.float64)
for _ in range(STEPS):
    speeds -= places * STEP
    places += speeds * STEP
by_numpy = places, 0.5 * (places**2 + speeds**2).sum()

found = simulate("cuda:0", start)
# A rounding of f32 at each step, and at each term of the sum.
for expected in by_numpy, simulate("cpu", start):
    np.testing.assert_allclose(found[0], expected[0], rtol=0, atol=STEPS * 2**-23)
    np.testing.assert_allclose(found[1], expected[1], rtol=COUNT * 2**-24)

numbers = random.integers(0, 100, 10_000, dtype=np.int32)
sums = wp.empty(len(numbers), dtype=int, device="cuda:0")
wp.utils.array_scan(wp.array(numbers, device="cuda:0"), sums)
np.testing.assert_array_equal(sums.numpy(), numbers.cumsum())
print("within f32's rounding, and the scan exact")
