// The network's own kernels, for floats and halves. Their blocks are often no multiple of a warp.
#pragma once

#include <cuda_fp16.h>

#include "model.h"

// Where the elements of one image lie: NCHW or NHWC.
struct Layout {
  int channels;
  bool channels_last;
  __device__ int index(int image, int channel, int point) const {
    return image * channels * POINTS + (channels_last ? point * channels + channel : channel * POINTS + point);
  }
};

__device__ inline float multiply_add(float x, float scale, float bias) { return fmaf(x, scale, bias); }
__device__ inline float add(float a, float b) { return a + b; }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 530
__device__ inline __half multiply_add(__half x, __half scale, __half bias) { return __hfma(x, scale, bias); }
__device__ inline __half add(__half a, __half b) { return __hadd(a, b); }
#else  // These targets have no arithmetic on halves.
__device__ inline __half multiply_add(__half x, __half scale, __half bias) { return fmaf(x, scale, bias); }
__device__ inline __half add(__half a, __half b) { return float(a) + float(b); }
#endif

template <class From, class To>
__global__ void convert(const From* in, To* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = To(float(in[i]));
}

// One block for each image: copies feature 0 of the NHWC input, and counts the board's points.
template <class T>
__global__ void extract_mask(const T* spatial, T* mask, float* areas) {
  __shared__ float marks[POINTS];
  int at = blockIdx.x * POINTS + threadIdx.x;
  mask[at] = spatial[at * FEATURES];
  marks[threadIdx.x] = float(spatial[at * FEATURES]);
  __syncthreads();
  if (threadIdx.x != 0) return;
  float area = 0;
  for (int point = 0; point < POINTS; point++) area += marks[point];
  areas[blockIdx.x] = area;
}

// Threads are points by channels; the grid is channel groups by images.
template <class T, Function function>
__global__ void activate(const T* in, T* out, const T* scale, const T* bias, const T* mask, Layout layout) {
  int point = threadIdx.x, channel = blockIdx.x * blockDim.y + threadIdx.y, image = blockIdx.y;
  if (channel >= layout.channels) return;
  int at = layout.index(image, channel, point);
  float x = float(multiply_add(in[at], scale[channel], bias[channel]));
  x = function == Function::relu ? fmaxf(x, 0.0f) : x * tanhf(x < 20.0f ? log1pf(expf(x)) : x);
  out[at] = T(x * float(mask[image * POINTS + point]));
}

// Launched like `activate`.
template <class T>
__global__ void shift(T* values, const T* shifts, Layout layout) {
  int channel = blockIdx.x * blockDim.y + threadIdx.y, image = blockIdx.y;
  if (channel >= layout.channels) return;
  int at = layout.index(image, channel, threadIdx.x);
  values[at] = add(values[at], shifts[image * layout.channels + channel]);
}

// Each channel's mean and maximum over the board. `blockDim.x` is a power of two, and the dynamic
// shared memory holds two floats for each thread.
template <class T>
__global__ void pool(const T* in, T* out, const T* mask, const float* areas, Layout layout) {
  extern __shared__ float partial[];
  float* sums = partial + threadIdx.y * blockDim.x;
  float* maxima = sums + blockDim.x * blockDim.y;
  int lane = threadIdx.x, channel = blockIdx.x * blockDim.y + threadIdx.y, image = blockIdx.y;
  float sum = 0, largest = -1e30f;
  for (int point = lane; channel < layout.channels && point < POINTS; point += blockDim.x) {
    if (float(mask[image * POINTS + point]) == 0) continue;
    float value = float(in[layout.index(image, channel, point)]);
    sum += value;
    largest = fmaxf(largest, value);
  }
  sums[lane] = sum;
  maxima[lane] = largest;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (lane >= half) continue;
    sums[lane] += sums[lane + half];
    maxima[lane] = fmaxf(maxima[lane], maxima[lane + half]);
  }
  if (lane != 0 || channel >= layout.channels) return;
  out[image * 2 * layout.channels + channel] = T(sums[0] / areas[image]);
  out[(image * 2 + 1) * layout.channels + channel] = T(maxima[0]);
}

__global__ void rectify(float* values) { values[threadIdx.x] = fmaxf(values[threadIdx.x], 0.0f); }
