// Copies between a tensor and the matrix of its windows, around a convolution that rocBLAS multiplies.

#include "common.h"

// One axis of a filter's walk over a tensor. Positions wrap, so those in the padding exceed `size`.
struct Axis {
  u32 size, taps;
  u32 origin, per_output, per_tap;  // position = origin + output * per_output + tap * per_tap
  u32 stride;
};

// Relates the windows of a strided tensor to the elements of a packed matrix. A thread handles one
// channel of one window. Strides count the units that the kernel moves.
struct Windows {
  u64 tensor, matrix;
  u32 threads;
  u32 channels_innermost;  // else neighbouring threads take neighbouring pixels
  Divisor inner, middle, output_width, group_channels;
  u32 first_pixel;
  u32 image_stride, channel_stride;
  Axis rows, columns;
  struct {
    u32 image, pixel, group, channel, tap;
  } packed;
};

template <class Unit, bool to_matrix>
DEVICE void move_windows(const Windows& w) {
  u32 thread = thread_index();
  if (thread >= w.threads) return;
  auto [rest, inner] = w.inner.divide(thread);
  auto [image, middle] = w.middle.divide(rest);
  u32 channel = w.channels_innermost ? inner : middle;
  u32 pixel = w.channels_innermost ? middle : inner;
  auto [group, group_channel] = w.group_channels.divide(channel);
  auto [output_row, output_column] = w.output_width.divide(w.first_pixel + pixel);

  auto* tensor = (Global<Unit>*)w.tensor + (image * w.image_stride + channel * w.channel_stride);
  auto* matrix = (Global<Unit>*)w.matrix + (image * w.packed.image + pixel * w.packed.pixel +
                                            group * w.packed.group + group_channel * w.packed.channel);
  u32 row = w.rows.origin + output_row * w.rows.per_output;
  u32 first_column = w.columns.origin + output_column * w.columns.per_output;
  for (u32 r = 0; r < w.rows.taps; r++, row += w.rows.per_tap) {
    u32 column = first_column;
    u32 offset = row * w.rows.stride + column * w.columns.stride;
    for (u32 s = 0; s < w.columns.taps; s++) {
      bool inside = row < w.rows.size && column < w.columns.size;
      if constexpr (to_matrix)
        *matrix = inside ? tensor[offset] : Unit{};
      else if (inside)
        tensor[offset] = *matrix;
      column += w.columns.per_tap;
      offset += w.columns.per_tap * w.columns.stride;
      matrix += w.packed.tap;
    }
  }
}

// From the tensor to the matrix, by the size of the unit in bytes.
KERNEL(zluda_gather_2, Windows, move_windows<u16, true>)
KERNEL(zluda_gather_4, Windows, move_windows<u32, true>)
KERNEL(zluda_gather_8, Windows, move_windows<u64, true>)
KERNEL(zluda_gather_16, Windows, move_windows<Vector<u32, 4>, true>)

// And back.
KERNEL(zluda_scatter_2, Windows, move_windows<u16, false>)
KERNEL(zluda_scatter_4, Windows, move_windows<u32, false>)
KERNEL(zluda_scatter_8, Windows, move_windows<u64, false>)
KERNEL(zluda_scatter_16, Windows, move_windows<Vector<u32, 4>, false>)
