// Walks over strided arrays, and sums over a block's threads.
#pragma once

#include "math.h"

// Numbers the points of a box, and gives each one's offset in N arrays. A stride may be 0.
template <u32 N>
struct Walk {
  u32 count, rank;
  struct {
    Divisor size;
    int strides[N];
  } axes[8];

  struct Offsets {
    int in[N];
    DEVICE int operator[](u32 array) const { return in[array]; }
  };

  DEVICE Offsets at(u32 number, Offsets offsets = {}) const {
    _Pragma("nounroll") for (u32 axis = 0; axis < rank; axis++) {
      auto [rest, value] = axes[axis].size.divide(number);
      number = rest;
      UNROLL for (u32 n = 0; n < N; n++) offsets.in[n] += int(value) * axes[axis].strides[n];
    }
    return offsets;
  }
};

// A box cut into slices. A block takes a slice at a time, and its threads share the points in it.
template <u32 N>
struct Slices {
  Walk<N> across, within;

  template <class Visit>
  DEVICE void each(Visit visit) const {
    const u32 blocks = __builtin_amdgcn_grid_size_x() / block_size();
    for (u32 slice = block_index(); slice < across.count; slice += blocks) visit(slice, across.at(slice));
  }
  template <class Visit>
  DEVICE void each_point(typename Walk<N>::Offsets start, Visit visit) const {
    for (u32 point = thread_in_block(); point < within.count; point += block_size()) visit(point, within.at(point, start));
  }
};

// Gives every thread the combination of all threads' values, always in the same order.
template <class T, class Combine>
DEVICE T over_block(T value, Combine combine) {
  SHARED T values[BLOCK];
  const u32 thread = thread_in_block();
  barrier();
  values[thread] = value;
  for (u32 half = block_size() / 2; half; half /= 2) {
    barrier();
    if (thread < half) values[thread] = combine(values[thread], values[thread + half]);
  }
  barrier();
  return values[0];
}

template <class Real>
DEVICE Real block_sum(Real value) {
  return over_block(value, [](Real a, Real b) { return a + b; });
}

// Takes alpha * value + beta * what it held. With a beta of 0 it is not read.
struct Output {
  Array array;
  double alpha, beta;

  template <class Real>
  DEVICE void put(long index, Real value) const {
    value *= Real(alpha);
    if (beta != 0) value += Real(beta) * array.get<Real>(index);
    array.set(index, value);
  }
};

// The larger, or a NaN if there is one.
template <class Real>
DEVICE Real larger(Real a, Real b) { return b > a || b != b ? b : a; }
