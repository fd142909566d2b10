// What lets one source be both a CUDA and a HIP program.
#pragma once
#include <cstdint>
#ifdef __HIP__
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#define API(name) hip##name
#define SHUFFLE(value, lane) __shfl(value, lane)
#define SHUFFLE_XOR(value, mask) __shfl_xor(value, mask)
#define SHUFFLE_UP(value, by) __shfl_up(value, by)
#define SHUFFLE_DOWN(value, by) __shfl_down(value, by)
#define BALLOT(predicate) unsigned(__ballot(predicate))
#ifdef __GFX10__
#define DOT4(a, b, sum) __builtin_amdgcn_sdot4(a, b, sum, false)
#else
#define DOT4(a, b, sum) __builtin_amdgcn_sudot4(true, a, true, b, sum, false)
#endif
#else
#include <cuda_fp16.h>
#include <mma.h>
#define API(name) cuda##name
#define SHUFFLE(value, lane) __shfl_sync(~0u, value, lane)
#define SHUFFLE_XOR(value, mask) __shfl_xor_sync(~0u, value, mask)
#define SHUFFLE_UP(value, by) __shfl_up_sync(~0u, value, by)
#define SHUFFLE_DOWN(value, by) __shfl_down_sync(~0u, value, by)
#define BALLOT(predicate) __ballot_sync(~0u, predicate)
#define DOT4(a, b, sum) __dp4a(a, b, sum)
#endif

#define KERNEL extern "C" __global__ void

// A warp's 16 by 16 sums of products. Both factors have the summed index contiguous.
struct Tile {
#ifndef __HIP__
    using Sums = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float>;
    Sums sums;
    __device__ Tile() { nvcuda::wmma::fill_fragment(sums, 0.f); }
    __device__ void add(const __half *a, const __half *b, int stride) {
        using namespace nvcuda::wmma;
        fragment<matrix_a, 16, 16, 16, __half, row_major> left;
        fragment<matrix_b, 16, 16, 16, __half, col_major> right;
        load_matrix_sync(left, a, stride);
        load_matrix_sync(right, b, stride);
        mma_sync(sums, left, right, sums);
    }
    __device__ void store(float *c, int stride) {
        nvcuda::wmma::store_matrix_sync(c, sums, stride, nvcuda::wmma::mem_row_major);
    }
#else
    using Sums = float __attribute__((ext_vector_type(8)));
    Sums sums = {};
    __device__ static int row(int element) {
#ifdef __GFX12__
        return threadIdx.x % 32 / 16 * 8 + element;
#else
        return threadIdx.x % 32 / 16 + 2 * element;
#endif
    }
    __device__ void add(const __half *a, const __half *b, int stride) {
        int line = threadIdx.x % 16 * stride;
#if defined __GFX12__
        using Factor = _Float16 __attribute__((ext_vector_type(8)));
        line += threadIdx.x % 32 / 16 * 8;
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(*(Factor *)(a + line), *(Factor *)(b + line), sums);
#elif defined __GFX11__
        using Factor = _Float16 __attribute__((ext_vector_type(16), aligned(16)));
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(Factor *)(a + line), *(Factor *)(b + line), sums);
#else
        for (int i = 0; i < 8; i++)
            for (int k = 0; k < 16; k++) sums[i] += float(a[row(i) * stride + k]) * float(b[line + k]);
#endif
    }
    __device__ void store(float *c, int stride) {
        for (int i = 0; i < 8; i++) c[row(i) * stride + threadIdx.x % 16] = sums[i];
    }
#endif
};
