// Multiplies two tiles. A thread's sums are runs of 8 neighbouring i, each for one j.
#pragma once

#include "tile.h"

constexpr u32 RUN = 8, RUNS = 8;

DEVICE u32 lane() { return thread_in_block() % WAVE; }
DEVICE u32 wave() { return __builtin_amdgcn_readfirstlane(thread_in_block() / WAVE); }

// A wave has 64 values of i and 32 of j.
template <class Sum, u32 ROWS>
struct Sums {
  u32 first_i = wave() % (ROWS / 64) * 64, first_j = wave() / (ROWS / 64) * 32;
  Vector<Sum, RUN> runs[RUNS] = {};
};

// By ordinary multiply-adds.
template <class In, class Sum, u32 ROWS>
struct PlainSums : Sums<Sum, ROWS> {
  using Sums<Sum, ROWS>::first_i, Sums<Sum, ROWS>::first_j, Sums<Sum, ROWS>::runs;
  // A whole chunk of bytes or bfloat16, once widened, would not fit the registers.
  static constexpr u32 PARTS = sizeof(In) == 1 ? 4 : __is_same(In, bf16) ? 2 : 1, WIDTH = sizeof(Chunk) / sizeof(In) / PARTS;
  using Part = Vector<In, WIDTH>;

  DEVICE u32 i(u32) const { return first_i + lane() % 8 * RUN; }
  DEVICE u32 j(u32 run) const { return first_j + lane() / 8 * RUNS + run; }

  DEVICE void add(const Tile<ROWS>& a, const Tile<ROWS>& b) {
    _Pragma("nounroll") for (u32 part = 0; part < CHUNKS * PARTS; part++) {
      auto read = [&](const Tile<ROWS>& tile, u32 slot) {
        Part values;
        __builtin_memcpy(&values, (const Part*)&tile.chunks[part / PARTS][slot] + part % PARTS, sizeof values);
        return values;
      };
      Part left[RUN];
      UNROLL for (u32 n = 0; n < RUN; n++) left[n] = read(a, slot(i(0)) + n);
      UNROLL for (u32 run = 0; run < RUNS; run++) {
        const Part right = read(b, slot(j(0)) + run);
        UNROLL for (u32 k = 0; k < WIDTH; k++)
          UNROLL for (u32 n = 0; n < RUN; n++) runs[run][n] += Sum(left[n][k]) * Sum(right[k]);
      }
    }
  }
};

#if defined(__GFX11__) || defined(__GFX12__)
constexpr bool HAS_WMMA = true;
#else
constexpr bool HAS_WMMA = false;
#endif

// By WMMA, in blocks of 16 x 16.
template <class In, class Sum, u32 ROWS>
struct MatrixSums : Sums<Sum, ROWS> {
  using Sums<Sum, ROWS>::first_i, Sums<Sum, ROWS>::first_j, Sums<Sum, ROWS>::runs;

  DEVICE u32 i(u32 run) const { return first_i + lane() / 16 * RUN + run / 2 * 16; }
  DEVICE u32 j(u32 run) const { return first_j + lane() % 16 + run % 2 * 16; }

  DEVICE void add(const Tile<ROWS>& a, const Tile<ROWS>& b) {
#ifdef __GFX12__
    u32 row = lane() % 16;
#else
    // gfx11 gives the even rows of a result to one half-wave, so those are fed rows 0 to 7.
    u32 row = lane() % 2 * 8 + lane() % 16 / 2;
#endif
    UNROLL for (u32 chunk = 0; chunk < CHUNKS; chunk += sizeof(In)) {
      const Chunk* left = &a.chunks[chunk][slot(first_i + row)];
      const Chunk* right = &b.chunks[chunk][slot(j(0))];
      UNROLL for (u32 run = 0; run < RUNS; run++)
        runs[run] = multiply(fragment(left + slot(run / 2 * 16)), fragment(right + slot(run % 2 * 16)), runs[run]);
    }
  }

 private:
  static constexpr u32 NEXT_CHUNK = sizeof(Tile<ROWS>) / sizeof(Chunk) / CHUNKS;

#ifdef __GFX12__
  // Each half-wave has half of the 16 values of k.
  DEVICE static auto fragment(const Chunk* row) {
    if constexpr (sizeof(In) == 1) return ((const Vector<int, 2>*)row)[lane() / 16];
    else return __builtin_bit_cast(Vector<short, 8>, row[lane() / 16 * NEXT_CHUNK]);
  }
  template <class Fragment>
  DEVICE static Vector<Sum, RUN> multiply(Fragment a, Fragment b, Vector<Sum, RUN> sums) {
    if constexpr (sizeof(In) == 1) return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, sums, false);
    else if constexpr (__is_same(In, bf16)) return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, sums);
    else return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(__builtin_bit_cast(Vector<f16, 8>, a), __builtin_bit_cast(Vector<f16, 8>, b), sums);
  }
#else
  DEVICE static auto fragment(const Chunk* row) {
    if constexpr (sizeof(In) == 1) return __builtin_bit_cast(Vector<int, 4>, *row);
    else return __builtin_bit_cast(Vector<short, 16>, __builtin_shufflevector(row[0], row[NEXT_CHUNK], 0, 1, 2, 3, 4, 5, 6, 7));
  }
  template <class Fragment>
  DEVICE static Vector<Sum, RUN> multiply(Fragment a, Fragment b, Vector<Sum, RUN> sums) {
    if constexpr (sizeof(In) == 1) return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, sums, false);
    else if constexpr (__is_same(In, bf16)) return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, sums);
    else return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(__builtin_bit_cast(Vector<f16, 16>, a), __builtin_bit_cast(Vector<f16, 16>, b), sums);
  }
#endif
};

template <class In, class Sum, u32 ROWS>
DEVICE auto no_sums() {
  if constexpr (HAS_WMMA && sizeof(In) <= 2) return MatrixSums<In, Sum, ROWS>();
  else return PlainSums<In, Sum, ROWS>();
}
