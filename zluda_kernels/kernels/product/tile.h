// A factor's tile in shared memory, and how it gets there. Whatever the factor's layout and type, a
// tile has four chunks of 16 bytes along k for each of its rows.
#pragma once

#include "places.h"

using Chunk = Vector<u32, 4>;
constexpr u32 CHUNKS = 4;

// The gaps spread rows that are 8 apart, and a row's chunks, over the banks.
DEVICE constexpr u32 slot(u32 row) { return row + row / 8; }

template <u32 ROWS>
struct Tile {
  Chunk chunks[CHUNKS][slot(ROWS) + 2];
};

// Which way neighbouring threads lie, and whether each loads 16 bytes that way at once.
enum class Loading : u32 { AlongDepth, AlongRows, VectorsAlongDepth, VectorsAlongRows };

// Each thread makes 64 sums.
DEVICE constexpr u32 threads_for(u32 rows) { return rows * rows / 64; }

struct Factor {
  u64 address;
  Loading loading;
  const Place* rows;
  Chunk* tile;
};

// One thread's share of a factor's tile. `AlongDepth` stands for both ways of loading single elements.
template <class In, u32 ROWS, Loading LOADING, bool HAS_PADDING>
class Loader {
 public:
  static constexpr u32 WIDTH = sizeof(Chunk) / sizeof(In), SHARE = CHUNKS * ROWS / threads_for(ROWS), APART = ROWS / SHARE;

  DEVICE Loader(const Factor& factor, u32 guards, u32 overlap) : buffer_(factor.address), guards_(guards), overlap_(overlap) {
    u32 thread = thread_in_block(), row;
    if (LOADING == Loading::VectorsAlongRows)
      row = thread % (ROWS / WIDTH) * WIDTH, k_ = thread / (ROWS / WIDTH) * SHARE;
    else if (LOADING == Loading::AlongDepth && factor.loading == Loading::AlongRows)
      row = thread % APART, k_ = thread / APART * WIDTH;
    else
      row = thread / CHUNKS, k_ = thread % CHUNKS * WIDTH;
    UNROLL for (u32 n = 0; n < SHARE; n++) rows_[n] = factor.rows[LOADING == Loading::VectorsAlongRows ? row : row + n * APART];
    target_ = (Unit*)&((Tile<ROWS>*)factor.tile)->chunks[k_ / WIDTH][slot(row)] + k_ % WIDTH;
  }

  // What it needs to know of a k. A vector along k takes its repeats, and clears them later.
  DEVICE static Place place(const Located<2>& k, u32 which) {
    const bool is_read = k.is_inside && (LOADING == Loading::VectorsAlongDepth || !k.is_repeat);
    return {is_read ? k.offsets[which] : OUTSIDE, k.fit | k.is_repeat};
  }

  // Starts to load a step, given the place of every `PER_PLACE`th of its k.
  template <u32 PER_PLACE>
  DEVICE void load(const Place* depth) {
    depth += k_ / PER_PLACE;
    if constexpr (LOADING == Loading::VectorsAlongRows) {
      UNROLL for (u32 n = 0; n < SHARE; n++) held_[n] = buffer_.load<Units>(offset(rows_[0], depth[n]));
    } else if constexpr (LOADING == Loading::VectorsAlongDepth) {
      const Place k = *depth;
      fit_ = k.fit;
      UNROLL for (u32 n = 0; n < SHARE; n++) held_[n] = buffer_.load<Units>(offset(rows_[n], k));
    } else {
      UNROLL for (u32 k = 0; k < WIDTH; k++)
        UNROLL for (u32 n = 0; n < SHARE; n++) held_[n][k] = buffer_.load<Unit>(offset(rows_[n], depth[k]));
    }
  }

  DEVICE void store() const {
    if constexpr (LOADING == Loading::VectorsAlongRows) {
      constexpr u32 AT_ONCE = SHARE < WIDTH ? SHARE : WIDTH, NEXT_CHUNK = sizeof(Tile<ROWS>) / CHUNKS / sizeof(In);
      UNROLL for (u32 first = 0; first < SHARE; first += AT_ONCE)
        UNROLL for (u32 row = 0; row < WIDTH; row++) {
          Vector<Unit, AT_ONCE> along_k;
          UNROLL for (u32 n = 0; n < AT_ONCE; n++) along_k[n] = held_[first + n][row];
          *(Vector<Unit, AT_ONCE>*)(target_ + first / WIDTH * NEXT_CHUNK + slot(row) * WIDTH) = along_k;
        }
    } else {
      UNROLL for (u32 n = 0; n < SHARE; n++) *(Units*)(target_ + n * slot(APART) * WIDTH) = held_[n];
    }
  }

  DEVICE void clear_repeats() const {
    if (LOADING != Loading::VectorsAlongDepth || !(fit_ & 1)) return;
    _Pragma("nounroll") for (u32 k = 0; k < overlap_; k++)
      UNROLL for (u32 n = 0; n < SHARE; n++) target_[n * slot(APART) * WIDTH + k] = 0;
  }

 private:
  using Unit = Bits<In>;
  using Units = Vector<Unit, WIDTH>;

  DEVICE u32 offset(Place row, Place k) const {
    return !HAS_PADDING || ((row.fit + k.fit) & guards_) == guards_ ? row.offset + k.offset : OUTSIDE;
  }

  Buffer buffer_;
  u32 guards_, overlap_, k_, fit_;
  Place rows_[SHARE];
  Unit* target_;
  Units held_[SHARE];
};
