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

// Which way neighbouring threads lie, and whether each may load 16 bytes that way at once.
enum class Loading : u32 { AlongDepth, AlongRows, VectorsAlongDepth, VectorsAlongRows };

// One thread's share of a tile: two chunks' worth, as a block has twice as many threads as rows.
template <class In, u32 ROWS>
class Loader {
 public:
  static constexpr u32 WIDTH = sizeof(Chunk) / sizeof(In), DEPTH = CHUNKS * WIDTH;

  DEVICE Loader(u64 address, Loading loading, u32 guards, const Place* rows, Tile<ROWS>& tile)
      : buffer_(address), loading_(loading), guards_(guards) {
    u32 thread = thread_in_block(), row;
    if (loading == Loading::VectorsAlongRows)
      row = thread % (ROWS / WIDTH) * WIDTH, k_ = thread / (ROWS / WIDTH) * 2;
    else if (loading == Loading::AlongRows)
      row = thread % (ROWS / 2), k_ = thread / (ROWS / 2) * WIDTH;
    else
      row = thread / CHUNKS, k_ = thread % CHUNKS * WIDTH;
    rows_[0] = rows[row], rows_[1] = rows[(row + ROWS / 2) % ROWS];
    target_ = (Unit*)&tile.chunks[k_ / WIDTH][slot(row)] + k_ % WIDTH;
  }

  // Starts to load a step, given the places of its k. If the step `is_whole`, all of those exist.
  DEVICE void load(const Place* depth, bool is_whole) {
    depth += k_;
    if (loading_ == Loading::VectorsAlongRows) {
      UNROLL for (u32 n = 0; n < 2; n++) held_[n] = buffer_.load<Units>(offset(rows_[0], depth[n]));
    } else if (loading_ == Loading::VectorsAlongDepth && is_whole) {
      UNROLL for (u32 n = 0; n < 2; n++) held_[n] = buffer_.load<Units>(offset(rows_[n], depth[0]));
    } else {
      UNROLL for (u32 k = 0; k < WIDTH; k++)
        UNROLL for (u32 n = 0; n < 2; n++) held_[n][k] = buffer_.load<Unit>(offset(rows_[n], depth[k]));
    }
  }

  DEVICE void store() const {
    if (loading_ == Loading::VectorsAlongRows) {
      UNROLL for (u32 row = 0; row < WIDTH; row++)
        *(Vector<Unit, 2>*)(target_ + slot(row) * WIDTH) = {held_[0][row], held_[1][row]};
    } else {
      UNROLL for (u32 n = 0; n < 2; n++) *(Units*)(target_ + n * slot(ROWS / 2) * WIDTH) = held_[n];
    }
  }

 private:
  using Unit = Bits<In>;
  using Units = Vector<Unit, WIDTH>;

  DEVICE u32 offset(Place row, Place k) const {
    return ((row.fit + k.fit) & guards_) == guards_ ? row.offset + k.offset : OUTSIDE;
  }

  Buffer buffer_;
  Loading loading_;
  u32 guards_, k_;
  Place rows_[2];
  Unit* target_;
  Units held_[2];
};
