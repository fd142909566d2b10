// The kernels that move data around a convolution's matrix product. They are freestanding: no
// header, no device library. `src/kernels.rs` mirrors their arguments.

#define DEVICE __attribute__((device, always_inline)) inline
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(BLOCK, BLOCK)))

using u32 = unsigned;
using Bytes16 = u32 __attribute__((ext_vector_type(4)));
template <class T>
using Global = __attribute__((address_space(1))) T;

constexpr u32 BLOCK = 256;

DEVICE u32 thread_index() { return __builtin_amdgcn_workgroup_id_x() * BLOCK + __builtin_amdgcn_workitem_id_x(); }

struct Division {
  u32 quotient, remainder;
};

// Division by multiplication, exact below 2^31.
struct Divisor {
  u32 value, multiplier, shift;
  DEVICE Division divide(u32 n) const {
    u32 quotient = (u32((unsigned long)n * multiplier >> 32) + n) >> shift;
    return {quotient, n - quotient * value};
  }
};

// One axis of a filter's walk over a tensor. Positions wrap, so those in the padding exceed `size`.
struct Axis {
  u32 size, taps;
  u32 origin, per_output, per_tap;  // position = origin + output * per_output + tap * per_tap
  u32 stride;
};

// Relates the windows of a strided tensor to the elements of a packed matrix. A thread handles one
// channel of one window. Strides count the units that the kernel moves.
struct Windows {
  unsigned long tensor, matrix;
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
KERNEL void zluda_gather_2(Windows w) { move_windows<unsigned short, true>(w); }
KERNEL void zluda_gather_4(Windows w) { move_windows<u32, true>(w); }
KERNEL void zluda_gather_8(Windows w) { move_windows<unsigned long, true>(w); }
KERNEL void zluda_gather_16(Windows w) { move_windows<Bytes16, true>(w); }

// And back.
KERNEL void zluda_scatter_2(Windows w) { move_windows<unsigned short, false>(w); }
KERNEL void zluda_scatter_4(Windows w) { move_windows<u32, false>(w); }
KERNEL void zluda_scatter_8(Windows w) { move_windows<unsigned long, false>(w); }
KERNEL void zluda_scatter_16(Windows w) { move_windows<Bytes16, false>(w); }

struct Blend {
  unsigned long result, output;
  u32 count;
  float alpha, beta;
};

// output = alpha * result + beta * output, in floats. A beta of 0 does not read the output.
KERNEL void zluda_blend(Blend b) {
  u32 i = thread_index();
  if (i >= b.count) return;
  auto* output = (Global<float>*)b.output + i;
  float scaled = b.alpha * ((const Global<float>*)b.result)[i];
  *output = b.beta == 0 ? scaled : __builtin_fmaf(b.beta, *output, scaled);
}
