"""Numba's kernels, by the built-in numba.cuda or by numba-cuda, as the argument demands."""

import math
import sys
from typing import Any

import numpy as np
from numba import cuda, float32

SIDE, TILE = 128, 16


@cuda.jit
def product(a: Any, b: Any, c: Any) -> None:
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, SIDE, TILE):
        tile_a[y, x] = a[row, start + x]
        tile_b[y, x] = b[start + y, column]
        cuda.syncthreads()
        for i in range(TILE):
            total += tile_a[y, i] * tile_b[i, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def histogram(values: Any, bins: Any) -> None:
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, values[i], 1)


@cuda.jit
def damped(values: Any) -> None:
    i = cuda.grid(1)
    values[i] = math.exp(-values[i]) * math.sin(values[i])


assert ("numba_cuda" in cuda.__file__) == (sys.argv[1] == "numba-cuda"), cuda.__file__
random = np.random.default_rng(1)

a, b = random.integers(-9, 10, (2, SIDE, SIDE)).astype(np.float32)
c = cuda.device_array_like(a)
product[(SIDE // TILE,) * 2, (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
np.testing.assert_array_equal(c.copy_to_host(), a @ b)

values = random.integers(0, 97, 50000)
bins = cuda.to_device(np.zeros(97, np.int32))
histogram[128, 64](cuda.to_device(values), bins)
np.testing.assert_array_equal(bins.copy_to_host(), np.bincount(values))

angles = random.uniform(0, 20, 128 * 32)
on_device = cuda.to_device(angles)
damped[128, 32](on_device)
# CUDA allows exp one ulp and sin two, and NumPy's have their own.
np.testing.assert_array_max_ulp(on_device.copy_to_host(), np.exp(-angles) * np.sin(angles), 8)

total = cuda.reduce(lambda left, right: left + right)
assert total(cuda.to_device(values)) == values.sum()
print("exact, and exp and sin within 8 ulp")
