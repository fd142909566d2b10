// Where a product's elements lie.
//
// A product is out[i, j] = sum over k of a[i, k] * b[j, k]. Each of i, j and k is a number of up to
// four digits, such as image, row and column, and each digit has a stride in each array. So an
// element's offset is a part from i or j plus a part from k, and each part is worked out only once.
//
// So is the test for a convolution's padding. Each edge of the image has a field in a 32-bit `fit`,
// to which both parts add their distance from that edge, capped at the padding's width. The field's
// top bit, its guard, is set just if the element lies inside. Only the factor `a` has padding.
#pragma once

#include "../common.h"

// No offset reaches this, and hardware drops an access from here on. Twice it does not wrap.
constexpr u32 OUTSIDE = 0x60000000;

struct Edge {
  u32 padding, shift;
};

struct Digit {
  Divisor size;
  u32 strides[4];  // in bytes: for i and j in the factor, output, source and bias; for k in each factor
  u32 step;        // in the image
  Edge low, high;
};

struct Index {
  u32 count, length;
  u32 origins[4], fit;
  // Each run of neighbouring elements may be rounded up to whole vectors. Its last vector then moves
  // back, and repeats `overlap` elements.
  Divisor run;
  u32 last_vector, overlap;
  Digit digits[4];
};

struct Place {
  u32 offset, fit;  // the lowest bit of a k's fit is set for a repeat
};

template <u32 ARRAYS>
struct Located {
  u32 offsets[ARRAYS], fit;
  bool is_inside, is_repeat;
};

template <u32 ARRAYS>
DEVICE Located<ARRAYS> locate(const Index& index, u32 number) {
  Located<ARRAYS> found{{}, index.fit, number < index.count, false};
  UNROLL for (u32 n = 0; n < ARRAYS; n++) found.offsets[n] = index.origins[n];
  if (index.overlap) {
    const auto [runs, within] = index.run.divide(number);
    number -= (runs + (within >= index.last_vector)) * index.overlap;
    found.is_repeat = within - index.last_vector < index.overlap;
  }
  UNROLL for (u32 position = 0; position < 4; position++) {
    if (position >= index.length) break;
    const Digit& digit = index.digits[position];
    u32 value = number;
    if (position + 1 < index.length) {
      const Division parts = digit.size.divide(number);
      number = parts.quotient, value = parts.remainder;
    }
    UNROLL for (u32 n = 0; n < ARRAYS; n++) found.offsets[n] += value * digit.strides[n];
    if (digit.step) {
      found.fit += min(value * digit.step, digit.low.padding) << digit.low.shift;
      found.fit += min((digit.size.value - 1 - value) * digit.step, digit.high.padding) << digit.high.shift;
    }
  }
  return found;
}

template <u32 SIZE>
struct BitsOf;
template <> struct BitsOf<1> { using Type = u8; };
template <> struct BitsOf<2> { using Type = u16; };
template <> struct BitsOf<4> { using Type = u32; };
template <> struct BitsOf<8> { using Type = u64; };
template <class T>
using Bits = typename BitsOf<sizeof(T)>::Type;

// An array in which a load from OUTSIDE gives 0, and a store there does nothing.
class Buffer {
 public:
  DEVICE explicit Buffer(u64 address)
#ifdef __GFX10__
      : resource_(__builtin_amdgcn_make_buffer_rsrc((void*)address, 0, OUTSIDE, 0x31014000)) {}
#else
      : resource_(__builtin_amdgcn_make_buffer_rsrc((void*)address, 0, OUTSIDE, 0x31004000)) {}
#endif

  template <class T>
  DEVICE T load(u32 offset) const {
    if constexpr (sizeof(T) == 1) return __builtin_bit_cast(T, __builtin_amdgcn_raw_buffer_load_b8(resource_, offset, 0, 0));
    else if constexpr (sizeof(T) == 2) return __builtin_bit_cast(T, __builtin_amdgcn_raw_buffer_load_b16(resource_, offset, 0, 0));
    else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, __builtin_amdgcn_raw_buffer_load_b32(resource_, offset, 0, 0));
    else if constexpr (sizeof(T) == 8) return __builtin_bit_cast(T, __builtin_amdgcn_raw_buffer_load_b64(resource_, offset, 0, 0));
    else {
      Pieces<T> whole;
      UNROLL for (u32 n = 0; n < sizeof(T) / 16; n++) whole.pieces[n] = __builtin_amdgcn_raw_buffer_load_b128(resource_, offset + 16 * n, 0, 0);
      return __builtin_bit_cast(T, whole);
    }
  }

  template <class T>
  DEVICE void store(u32 offset, T value) const {
    if constexpr (sizeof(T) == 1) __builtin_amdgcn_raw_buffer_store_b8(__builtin_bit_cast(u8, value), resource_, offset, 0, 0);
    else if constexpr (sizeof(T) == 2) __builtin_amdgcn_raw_buffer_store_b16(__builtin_bit_cast(u16, value), resource_, offset, 0, 0);
    else if constexpr (sizeof(T) == 4) __builtin_amdgcn_raw_buffer_store_b32(__builtin_bit_cast(u32, value), resource_, offset, 0, 0);
    else if constexpr (sizeof(T) == 8) __builtin_amdgcn_raw_buffer_store_b64(__builtin_bit_cast(Vector<u32, 2>, value), resource_, offset, 0, 0);
    else {
      auto whole = __builtin_bit_cast(Pieces<T>, value);
      UNROLL for (u32 n = 0; n < sizeof(T) / 16; n++) __builtin_amdgcn_raw_buffer_store_b128(whole.pieces[n], resource_, offset + 16 * n, 0, 0);
    }
  }

 private:
  template <class T>
  struct Pieces {
    Vector<u32, 4> pieces[sizeof(T) / 16];
  };
  __amdgpu_buffer_rsrc_t resource_;
};
