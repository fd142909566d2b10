// What all kernels share. They are freestanding: no other header, no device library. Each takes one
// struct, which the Rust file of the same name mirrors.
#pragma once

#define DEVICE __attribute__((device, always_inline)) inline
#define SHARED __attribute__((shared)) static
#define UNROLL _Pragma("unroll")

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using bf16 = __bf16;

template <class T, u32 N>
using Vector = T __attribute__((ext_vector_type(N)));
template <class T>
using Global = __attribute__((address_space(1))) T;

constexpr u32 WAVE = 32, BLOCK = 256;

// The arguments are read where they lie. A copy would go to scratch once an array in it is indexed.
#define KERNEL_OF(threads, name, Arguments, ...)                                                    \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(WAVE, threads))) void name(Arguments) { \
    __VA_ARGS__(*(const Arguments*)__builtin_amdgcn_kernarg_segment_ptr());                         \
  }
#define KERNEL(...) KERNEL_OF(BLOCK, __VA_ARGS__)

// A kernel for each type that sums are made in.
#define REAL_KERNELS(function, Arguments)                         \
  KERNEL(zluda_##function##_f32, Arguments, function<float>) \
  KERNEL(zluda_##function##_f64, Arguments, function<double>)

DEVICE u32 thread_in_block() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 block_size() { return __builtin_amdgcn_workgroup_size_x(); }
DEVICE u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 thread_index() { return block_index() * BLOCK + thread_in_block(); }

DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Orders only shared memory, so that loads from global memory stay in flight.
DEVICE void shared_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

template <class T>
DEVICE T min(T a, T b) { return b < a ? b : a; }
template <class T>
DEVICE T max(T a, T b) { return b > a ? b : a; }

struct Division {
  u32 quotient, remainder;
};

// Division by multiplication, exact below 2^31.
struct Divisor {
  u32 value, multiplier, shift;
  DEVICE Division divide(u32 n) const {
    u32 quotient = (u32((u64)n * multiplier >> 32) + n) >> shift;
    return {quotient, n - quotient * value};
  }
};

enum class Element : u32 { F16, Bf16, F32, F64, I8, U8, I32 };

// Rounds to nearest. An integer saturates.
template <class To, class From>
DEVICE To narrow(From value) {
  if constexpr (__is_integral(To) && !__is_integral(From)) {
    constexpr double high = (1ul << (sizeof(To) * 8 - __is_signed(To))) - 1, low = __is_signed(To) ? -high - 1 : 0;
    From whole = __builtin_elementwise_roundeven(value);
    return whole >= From(high) ? To(high) : whole > From(low) ? To(whole) : To(whole == whole ? low : 0);
  } else {
    return To(value);
  }
}

// Elements in global memory, of a type that is known only at run time.
struct Array {
  u64 address;
  Element element;

  template <class Visit>
  DEVICE void visit(Visit visit) const {
    switch (element) {
      case Element::F16: return visit((Global<f16>*)address, f16());
      case Element::Bf16: return visit((Global<bf16>*)address, bf16());
      case Element::F32: return visit((Global<float>*)address, float());
      case Element::F64: return visit((Global<double>*)address, double());
      case Element::I8: return visit((Global<i8>*)address, i8());
      case Element::U8: return visit((Global<u8>*)address, u8());
      case Element::I32: return visit((Global<int>*)address, int());
    }
  }
  template <class Real>
  DEVICE Real get(long index) const {
    Real value = 0;
    visit([&](auto* data, auto) { value = Real(data[index]); });
    return value;
  }
  template <class Real>
  DEVICE void set(long index, Real value) const {
    visit([&](auto* data, auto type) { data[index] = narrow<decltype(type)>(value); });
  }
};
