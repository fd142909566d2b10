"""CuPy against NumPy. The arguments name the groups to run. Floats hold small integers wherever
that makes the answer exact."""

import sys
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

random = np.random.default_rng(1)
X, Y = random.integers(-99, 100, (2, 100_000)).astype(np.float32)
A, B = random.integers(-3, 4, (2, 128, 128)).astype(np.float32)
checked = 0


def same(compute: Callable[..., Any], *arrays: Any, within: float = 0) -> None:
    """`compute` gets the module, and then the arrays."""
    global checked
    found = compute(cupy, *map(cupy.asarray, arrays)).get()
    np.testing.assert_allclose(found, compute(np, *arrays), rtol=within, strict=True)
    checked += 1


def arrays() -> None:
    same(lambda _, x, y: 3 * x - y, X, Y)
    same(lambda xp, x: xp.sqrt(xp.abs(x)), X)
    same(lambda xp, x: xp.exp(x / 10), X.astype(np.float64), within=1e-15)
    same(lambda _, x, y: x // (y | 1), X.astype(np.int64), Y.astype(np.int64))
    same(lambda _, x, at: x[at][::-3], X, random.integers(0, len(X), 5000))
    same(lambda _, x: x[x > 50], X)
    same(lambda _, x: x.reshape(100, -1).T.sum(axis=1), X)


def raw() -> None:
    source = """template <class T> __global__ void reverse(const T* in, T* out) {
      extern __shared__ T part[];
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      part[threadIdx.x] = in[i];
      __syncthreads();
      out[i] = part[blockDim.x - 1 - threadIdx.x];
    }"""
    module = cupy.RawModule(code=source, name_expressions=["reverse<float>"])
    square = cupy.RawKernel(
        'extern "C" __global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }',
        "square",
    )

    def both(xp: Any, x: Any) -> Any:
        if xp is np:
            out = x.reshape(-1, 100)[:, ::-1].flatten()
            out[:500] **= 2
            return out
        out = cupy.empty_like(x)
        module.get_function("reverse<float>")((1000,), (100,), (x, out), shared_mem=400)
        square((1,), (500,), (out,))
        return out

    same(both, X)


def products() -> None:
    for dtype in np.float32, np.float64, np.float16:
        same(lambda _, a, b: a @ b, A.astype(dtype), B.astype(dtype))
    same(lambda _, a, b: a.T @ b[:, 0], A, B)
    same(lambda _, a, b: a.reshape(4, 32, 128) @ b.reshape(4, 128, 32), A, B)
    same(lambda _, a, b: a.reshape(2, 1, 64, 128) @ b.reshape(1, 4, 128, 32), A, B)
    same(lambda _, x, y: x[:999] @ y[:999], X, Y)
    same(lambda xp, a: xp.asfortranarray(a[:50]), A)


def complex_product() -> None:
    same(lambda _, a, b: a @ b, A + 1j * B, B - 1j * A)


def reductions() -> None:
    same(lambda _, x: x.sum(), X)
    same(lambda _, x: x.argmax(), X)
    same(lambda _, x: x.reshape(100, -1).max(axis=1), X)
    for dtype in np.float32, np.int16:
        same(lambda _, x: x[3:].cumsum(dtype=x.dtype), X.astype(dtype))
    same(lambda xp, x: xp.bincount(x), np.abs(X).astype(np.int64))


def sorts() -> None:
    for count in 300, 20_000:
        same(lambda xp, x: xp.sort(x), X[:count])
        same(lambda xp, x: xp.argsort(x, kind="stable"), X[:count].astype(np.int32))
    same(lambda xp, a: xp.sort(a, axis=1), A)


for group in sys.argv[1:]:
    globals()[group]()
print(f"{checked} {'result' if checked == 1 else 'results'} as NumPy's")
