"""NVIDIA's bindings: kernels from NVRTC and nvJitLink, in each form that a program asks for."""

import sys
from typing import Any

import numpy as np
from cuda.bindings import driver, nvjitlink, nvrtc

COUNT, BLOCK = 65536, 256

KERNELS = b"""
extern __device__ float scale(float);
extern "C" __global__ void saxpy(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += scale(x[i]);
}
extern "C" __global__ void total(const float* y, float* sums) {
  __shared__ float part[256];
  part[threadIdx.x] = y[blockIdx.x * blockDim.x + threadIdx.x];
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
  }
  if (!threadIdx.x) sums[blockIdx.x] = part[0];
}
"""
SCALE = b"""
__device__ float factor = 3;
__device__ float scale(float x) { return factor * x; }
"""


def call(answer: tuple[Any, ...]) -> Any:
    """The result of a function of the bindings, which must have succeeded."""
    if answer[0]:
        sys.exit(f"a call gave {answer[0]!r}")
    return answer[-1]


def compiled(source: bytes, form: str, *options: str) -> bytes:
    program = call(nvrtc.nvrtcCreateProgram(source, b"test.cu", 0, [], []))
    call(nvrtc.nvrtcCompileProgram(program, len(options), [it.encode() for it in options]))
    assert call(nvrtc.nvrtcGetProgramLogSize(program)) <= 1, f"a warning with {options}"
    image = bytes(call(getattr(nvrtc, f"nvrtcGet{form}Size")(program)))
    call(getattr(nvrtc, f"nvrtcGet{form}")(program, image))
    return image


def linked(form: str, option: str, *link_options: str) -> bytes:
    link = nvjitlink.create(1 + len(link_options), ["-arch=sm_86", *link_options])
    for source in KERNELS, SCALE:
        part = compiled(source, form, "-arch=sm_86", option)
        nvjitlink.add_data(link, getattr(nvjitlink.InputType, form), part, len(part), "part")
    nvjitlink.complete(link)
    image = bytearray(nvjitlink.get_linked_cubin_size(link))
    nvjitlink.get_linked_cubin(link, image)
    return bytes(image)


def linked_by_the_driver() -> bytes:
    link = call(driver.cuLinkCreate(0, [], []))
    for source in KERNELS, SCALE:
        part = compiled(source, "CUBIN", "-arch=sm_86", "-rdc=true")
        kind = driver.CUjitInputType.CU_JIT_INPUT_CUBIN
        call(driver.cuLinkAddData(link, kind, part, len(part), b"part", 0, [], []))
    return driver.cuLinkComplete(link)[1]


def check(name: str, image: bytes) -> None:
    module = call(driver.cuModuleLoadData(image))
    random = np.random.default_rng(len(name))
    x, y = random.integers(-50, 50, (2, COUNT)).astype(np.float32)
    sums = np.empty(COUNT // BLOCK, np.float32)
    on_x, on_y, on_sums = (call(driver.cuMemAlloc(it.nbytes)) for it in (x, y, sums))
    call(driver.cuMemcpyHtoD(on_x, x, x.nbytes))
    call(driver.cuMemcpyHtoD(on_y, y, y.nbytes))
    for kernel, arguments in (b"saxpy", (on_x, on_y)), (b"total", (on_y, on_sums)):
        function = call(driver.cuModuleGetFunction(module, kernel))
        shape = len(sums), 1, 1, BLOCK, 1, 1
        call(driver.cuLaunchKernel(function, *shape, 0, 0, (arguments, (None, None)), 0))
    call(driver.cuMemcpyDtoH(sums, on_sums, sums.nbytes))
    np.testing.assert_array_equal(sums, (3 * x + y).reshape(-1, BLOCK).sum(axis=1), name)


call(driver.cuInit(0))
call(driver.cuCtxSetCurrent(call(driver.cuDevicePrimaryCtxRetain(0))))
images = {
    "PTX": compiled(SCALE + KERNELS, "PTX", "-arch=compute_86"),
    "a cubin": compiled(SCALE + KERNELS, "CUBIN", "-arch=sm_86"),
    "a cubin for debugging": compiled(SCALE + KERNELS, "CUBIN", "-arch=sm_86", "-G"),
    "linked PTX": linked("PTX", "-rdc=true"),
    "PTX linked for debugging": linked("PTX", "-rdc=true", "-g"),
    "linked cubins": linked("CUBIN", "-rdc=true"),
    "linked LTO IR": linked("LTOIR", "-dlto", "-lto"),
    "cubins that the driver links": linked_by_the_driver(),
}
for name, image in images.items():
    check(name, image)
print(f"{len(images)} kinds of image, all exact")
