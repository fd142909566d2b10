// Small kernels for both CUDA and HIP, each with one operation that orders memory. Plain accesses
// stand before and after it, which sim_memory_model.rs knows by their offsets.
#include <stdint.h>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define ORDER(name) __ATOMIC_##name
#define SCOPE_block __MEMORY_SCOPE_WRKGRP
#define SCOPE_device __MEMORY_SCOPE_DEVICE
#define SCOPE_system __MEMORY_SCOPE_SYSTEM
#define ATOMIC(name) __scoped_atomic_##name
// These have no like in HIP, and must be as strong as the nearest thing.
#define EITHER(hip, ptx) hip
// nvcc finds the state space of a volatile access; clang must be told.
#define IN_global __attribute__((address_space(1)))
#define IN_shared __attribute__((address_space(3)))
#else
#define ORDER(name) __NV_ATOMIC_##name
#define SCOPE_block __NV_THREAD_SCOPE_BLOCK
#define SCOPE_device __NV_THREAD_SCOPE_DEVICE
#define SCOPE_system __NV_THREAD_SCOPE_SYSTEM
#define ATOMIC(name) __nv_atomic_##name
#define EITHER(hip, ptx) ptx
#define IN_global
#define IN_shared
#endif
#define IN_generic

typedef unsigned long long Wide;

#define AT_global (char *)mine
#define AT_shared (char *)tile
#define AT_generic (char *)(choice ? mine : tile)

// `p` points to a T in `space`, and what the operation leaves in `value` is kept.
#define KERNEL(name, space, T, ...) \
    extern "C" __global__ void name(unsigned *memory, unsigned choice) { \
        extern __shared__ unsigned shared[]; \
        unsigned *mine = memory + 4 * threadIdx.x, *tile = shared + 4 * threadIdx.x; \
        [[maybe_unused]] T *p = (T *)(AT_##space), value = choice; \
        unsigned earlier = (mine + choice)[64]; \
        mine[128] = tile[128] = choice; \
        __VA_ARGS__; \
        unsigned later = (mine + choice)[192], later_shared = (tile + choice)[192]; \
        mine[256] = earlier + later + later_shared + (unsigned)value; \
    }

#define LOAD(space, scope, order, T)                  \
    KERNEL(load_##T##_##order##_##scope##_##space, space, T, \
           value = ATOMIC(load_n)(p, ORDER(order), SCOPE_##scope))
#define STORE(space, scope, order, T)                  \
    KERNEL(store_##T##_##order##_##scope##_##space, space, T, \
           ATOMIC(store_n)(p, value, ORDER(order), SCOPE_##scope))
#define MODIFY(space, scope, order, operation, T)                    \
    KERNEL(operation##_##T##_##order##_##scope##_##space, space, T, \
           value = ATOMIC(operation)(p, value, ORDER(order), SCOPE_##scope))
#define REDUCE(space, scope, order)                          \
    KERNEL(reduce_##order##_##scope##_##space, space, unsigned, \
           ATOMIC(fetch_add)(p, value, ORDER(order), SCOPE_##scope))
#define SWAP(space, scope, order, otherwise)                                                  \
    KERNEL(compare_exchange_##order##_##scope##_##space, space, unsigned,                     \
           ATOMIC(compare_exchange_n)(p, &value, 1u, false, ORDER(order), ORDER(otherwise), SCOPE_##scope))

#define EACH_ORDER(space, scope)                        \
    LOAD(space, scope, RELAXED, unsigned)               \
    LOAD(space, scope, ACQUIRE, unsigned)               \
    LOAD(space, scope, SEQ_CST, unsigned)               \
    STORE(space, scope, RELAXED, unsigned)              \
    STORE(space, scope, RELEASE, unsigned)              \
    STORE(space, scope, SEQ_CST, unsigned)              \
    MODIFY(space, scope, RELAXED, fetch_add, unsigned)  \
    MODIFY(space, scope, ACQUIRE, fetch_add, unsigned)  \
    MODIFY(space, scope, RELEASE, fetch_add, unsigned)  \
    MODIFY(space, scope, ACQ_REL, fetch_add, unsigned)  \
    MODIFY(space, scope, SEQ_CST, fetch_add, unsigned)  \
    REDUCE(space, scope, RELEASE)                       \
    REDUCE(space, scope, ACQUIRE)                       \
    SWAP(space, scope, RELAXED, RELAXED)                \
    SWAP(space, scope, ACQ_REL, ACQUIRE)

#define EACH_WIDTH(space, T)                                                     \
    LOAD(space, device, ACQUIRE, T)                                              \
    STORE(space, device, RELEASE, T)                                             \
    KERNEL(volatile_load_##T##_##space, space, T, value = *(volatile IN_##space T *)p) \
    KERNEL(volatile_store_##T##_##space, space, T, *(volatile IN_##space T *)p = value)

#define CLASSIC(space, function, T) \
    KERNEL(function##_##T##_##space, space, T, value = function(p, value))

// A pair of 64-bit words, which clang cannot access atomically.
#define PAIR(space, order, ptx_order, store_order, ptx_store_order)                                 \
    KERNEL(load_pair_##order##_##space, space, Wide,                                                \
           EITHER(value = ATOMIC(load_n)(p, ORDER(order), SCOPE_device), Wide other;                \
                  asm volatile("ld." ptx_order ".gpu.v2.u64 {%0, %1}, [%2];"                        \
                               : "=l"(value), "=l"(other) : "l"(p) : "memory");                     \
                  value += other))                                                                  \
    KERNEL(store_pair_##store_order##_##space, space, Wide,                                         \
           EITHER(ATOMIC(store_n)(p, value, ORDER(store_order), SCOPE_device),                      \
                  asm volatile("st." ptx_store_order ".gpu.v2.u64 [%1], {%0, %0};"                  \
                               : : "l"(value), "l"(p) : "memory")))

#define EACH_IN(space)                                      \
    EACH_ORDER(space, block)                                \
    EACH_ORDER(space, device)                               \
    EACH_ORDER(space, system)                               \
    EACH_WIDTH(space, uint8_t)                              \
    EACH_WIDTH(space, uint16_t)                             \
    EACH_WIDTH(space, int)                                  \
    EACH_WIDTH(space, Wide)                                 \
    PAIR(space, RELAXED, "relaxed", RELAXED, "relaxed")     \
    PAIR(space, ACQUIRE, "acquire", RELEASE, "release")     \
    MODIFY(space, device, ACQ_REL, exchange_n, Wide)        \
    MODIFY(space, device, ACQ_REL, fetch_or, unsigned)      \
    MODIFY(space, device, ACQ_REL, fetch_max, int)          \
    MODIFY(space, device, ACQ_REL, fetch_add, float)        \
    CLASSIC(space, atomicAdd, unsigned)                     \
    CLASSIC(space, atomicAdd, Wide)                         \
    CLASSIC(space, atomicAdd, float)                        \
    CLASSIC(space, atomicAdd, double)                       \
    CLASSIC(space, atomicAdd_system, unsigned)              \
    CLASSIC(space, atomicExch, unsigned)                    \
    CLASSIC(space, atomicInc, unsigned)                     \
    CLASSIC(space, atomicMin, int)                          \
    CLASSIC(space, atomicXor, Wide)

EACH_IN(global)
EACH_IN(shared)
EACH_IN(generic)

#define FENCE(scope, order) \
    KERNEL(fence_##order##_##scope, global, unsigned, ATOMIC(thread_fence)(ORDER(order), SCOPE_##scope))
#define FENCES(scope) \
    FENCE(scope, ACQUIRE) FENCE(scope, RELEASE) FENCE(scope, ACQ_REL) FENCE(scope, SEQ_CST)

FENCES(block)
FENCES(device)
FENCES(system)
KERNEL(threadfence_block, global, unsigned, __threadfence_block())
KERNEL(threadfence, global, unsigned, __threadfence())
KERNEL(threadfence_system, global, unsigned, __threadfence_system())
KERNEL(syncwarp, global, unsigned, __syncwarp())
KERNEL(syncthreads, global, unsigned, __syncthreads())
KERNEL(syncthreads_count, global, unsigned, value = __syncthreads_count(threadIdx.x < value))
KERNEL(syncthreads_and, global, unsigned, value = __syncthreads_and(threadIdx.x < value))
KERNEL(syncthreads_or, global, unsigned, value = __syncthreads_or(threadIdx.x < value))

#define HINTED(name, hip, ptx) \
    KERNEL(name, global, unsigned, EITHER(hip, asm volatile(ptx : "+r"(value) : "l"(p) : "memory")))

HINTED(load_cg, value = ATOMIC(load_n)(p, ORDER(RELAXED), SCOPE_device), "ld.cg.u32 %0, [%1];")
HINTED(load_cv, value = *(volatile unsigned *)p, "ld.cv.u32 %0, [%1];")
HINTED(load_mmio, value = *(volatile unsigned *)p, "ld.mmio.relaxed.sys.u32 %0, [%1];")
HINTED(store_mmio, *(volatile unsigned *)p = value, "st.mmio.relaxed.sys.u32 [%1], %0;")
