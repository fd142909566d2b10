// Dropout. The generator is SplitMix64, whose state lives on the device, so a graph draws anew each time.

#include "walk.h"

constexpr u64 GOLDEN_GAMMA = 0x9e3779b97f4a7c15;

DEVICE u64 mix(u64 z) {
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

struct Dropout {
  Walk<2> walk;
  Array input, output;
  u64 state;  // 0 for the gradient, which reads the mask
  u64 mask;   // a bit for each element that is kept
  double probability;
};

template <class Real>
DEVICE void dropout(const Dropout& d) {
  const u32 number = thread_index();
  if (number >= d.walk.count) return;
  auto* mask = (Global<u32>*)d.mask + number / WAVE;
  bool is_kept;
  if (d.state) {
    is_kept = mix(*(const Global<u64>*)d.state + number * GOLDEN_GAMMA) >> 32 >= u64(d.probability * 0x1p32);
    const u32 bits = __builtin_amdgcn_ballot_w32(is_kept);
    if (number % WAVE == 0) *mask = bits;
  } else {
    is_kept = *mask >> number % WAVE & 1;
  }
  const auto at = d.walk.at(number);
  d.output.set(at[1], is_kept ? d.input.get<Real>(at[0]) * Real(1 / (1 - d.probability)) : 0);
}
REAL_KERNELS(dropout, Dropout)

struct Advance {
  u64 state, seed, draws;
};

// With no draws to pass over, it starts afresh from the seed.
DEVICE void advance(const Advance& a) {
  auto* state = (Global<u64>*)a.state;
  if (!thread_in_block()) *state = a.draws ? *state + a.draws * GOLDEN_GAMMA : mix(a.seed + GOLDEN_GAMMA);
}
KERNEL(zluda_dropout_advance, Advance, advance)
