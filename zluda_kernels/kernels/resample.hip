// Pooling, and the spatial transformer's grid and sampler, with their gradients.

#include "walk.h"

enum class Pool : u32 { Maximum, MeanWithPadding, MeanWithoutPadding };

// A thread makes one element of the result: y, or for the gradient dx.
struct Pooling {
  enum { X, DY, RESULT, POSITION };
  Walk<6> walk;  // x and dy follow only images and channels; the last three are the position
  Array x, dy;
  Output result;
  struct {
    int size, outputs, window, padding, stride, x_stride, dy_stride;
  } axes[3];
  Pool pool;
  u32 ignores_nan;
};

using Point = Vector<int, 3>;

struct Box {
  Point first, end;

  template <class Visit>
  DEVICE void each(Visit visit) const {
    for (int z = first.z; z < end.z; z++)
      for (int y = first.y; y < end.y; y++)
        for (int x = first.x; x < end.x; x++) visit(Point{x, y, z});
  }
};

template <class Real>
struct Pooled {
  Real value, count;
  int offset;  // of the first maximum
};

DEVICE int offset_in_x(const Pooling& p, Point point) {
  return point.x * p.axes[0].x_stride + point.y * p.axes[1].x_stride + point.z * p.axes[2].x_stride;
}

template <class Real>
DEVICE Pooled<Real> pool(const Pooling& p, int image, Point output, bool needs_value) {
  Box box;
  Pooled<Real> found{Real(p.pool == Pool::Maximum ? -INFINITE : 0), 1, -1};
  UNROLL for (u32 n = 0; n < 3; n++) {
    const auto& axis = p.axes[n];
    const int start = output[n] * axis.stride - axis.padding;
    box.first[n] = max(start, 0), box.end[n] = min(start + axis.window, axis.size);
    found.count *= p.pool == Pool::MeanWithPadding ? axis.window : max(box.end[n] - box.first[n], 1);
  }
  if (needs_value)
    box.each([&](Point point) {
      const int offset = offset_in_x(p, point);
      const Real x = p.x.get<Real>(image + offset);
      if (p.pool != Pool::Maximum)
        found.value += x;
      else if (x != x ? !p.ignores_nan && found.value == found.value : x > found.value || found.offset < 0)
        found.value = x, found.offset = offset;
    });
  return found;
}

template <class Real>
DEVICE void pooling(const Pooling& p) {
  if (thread_index() >= p.walk.count) return;
  const auto at = p.walk.at(thread_index());
  const Point own = {at[p.POSITION], at[p.POSITION + 1], at[p.POSITION + 2]};
  const bool seeks = p.pool == Pool::Maximum;
  if (!p.dy.address) {
    const auto found = pool<Real>(p, at[p.X], own, true);
    return p.result.put(at[p.RESULT], seeks ? found.value : found.value / found.count);
  }
  Box covering;
  UNROLL for (u32 n = 0; n < 3; n++) {
    const auto& axis = p.axes[n];
    covering.first[n] = u32(max(own[n] + axis.padding - axis.window + axis.stride, 0)) / axis.stride;
    covering.end[n] = min<int>(u32(own[n] + axis.padding) / axis.stride + 1, axis.outputs);
  }
  Real sum = 0;
  covering.each([&](Point output) {
    const auto found = pool<Real>(p, at[p.X], output, seeks);
    if (seeks && found.offset != offset_in_x(p, own)) return;
    const Real dy = p.dy.get<Real>(at[p.DY] + output.x * p.axes[0].dy_stride + output.y * p.axes[1].dy_stride + output.z * p.axes[2].dy_stride);
    sum += seeks ? dy : dy / found.count;
  });
  p.result.put(at[p.RESULT], sum);
}
REAL_KERNELS(pooling, Pooling)

// Each image has a 2 x 3 matrix, which maps its pixels, from -1 to 1 each way, to a grid of (x, y).
struct AffineGrid {
  enum { MATRIX, GRID, COLUMN, ROW };
  Slices<4> slices;  // a slice is one row of a matrix
  Array matrices, grid;
  u32 width, height, is_gradient;
};

template <class Real>
DEVICE void affine_grid(const AffineGrid& g) {
  g.slices.each([&](u32, auto start) {
    Real terms[3] = {};
    if (!g.is_gradient) UNROLL for (u32 n = 0; n < 3; n++) terms[n] = g.matrices.get<Real>(start[g.MATRIX] + n);
    g.slices.each_point(start, [&](u32, auto at) {
      const Real x = Real(2 * at[g.COLUMN]) / max(g.width - 1, 1u) - 1, y = Real(2 * at[g.ROW]) / max(g.height - 1, 1u) - 1;
      if (!g.is_gradient) return g.grid.set(at[g.GRID], terms[0] * x + terms[1] * y + terms[2]);
      const Real gradient = g.grid.get<Real>(at[g.GRID]);
      terms[0] += gradient * x, terms[1] += gradient * y, terms[2] += gradient;
    });
    if (g.is_gradient) UNROLL for (u32 n = 0; n < 3; n++) {
      const Real sum = block_sum(terms[n]);
      if (!thread_in_block()) g.matrices.set(start[g.MATRIX] + n, sum);
    }
  });
}
REAL_KERNELS(affine_grid, AffineGrid)

// By compare-and-swap on the word around it, which works for every type and in any memory.
template <class T, class Real>
DEVICE void add_atomically(Global<T>* element, Real addend) {
  using Word = decltype([] { if constexpr (sizeof(T) == 8) return u64(); else return u32(); }());
  using Lanes = Vector<T, sizeof(Word) / sizeof(T)>;
  auto* word = (Global<Word>*)((u64)element & -sizeof(Word));
  const u32 own = (u64)element % sizeof(Word) / sizeof(T);
  Word old = __scoped_atomic_load_n(word, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  for (;;) {
    auto lanes = __builtin_bit_cast(Lanes, old);
    lanes[own] = narrow<T>(Real(lanes[own]) + addend);
    if (__scoped_atomic_compare_exchange_n(word, &old, __builtin_bit_cast(Word, lanes), false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) return;
  }
}

// Bilinear, with zeros outside the image. A thread takes all channels of one point of the grid.
struct Sampler {
  enum { X, DX, Y, GRID };
  Walk<4> walk;
  Array x, grid, dy;
  Output result;  // y, or the grid's gradient
  Array dx;       // which is added to
  double dx_scale;
  int channels, height, width;
  int x_strides[3], dx_strides[3], y_channel_stride;  // for channels, rows and columns
};

template <class Real>
DEVICE void sample(const Sampler& s) {
  if (thread_index() >= s.walk.count) return;
  const auto at = s.walk.at(thread_index());
  const Real half_width = Real(s.width - 1) / 2, half_height = Real(s.height - 1) / 2;
  const Real x = (s.grid.get<Real>(at[s.GRID]) + 1) * half_width, y = (s.grid.get<Real>(at[s.GRID] + 1) + 1) * half_height;
  Real along_x = 0, along_y = 0;
  for (int c = 0; c < s.channels; c++) {
    const int in_y = at[s.Y] + c * s.y_channel_stride;
    const Real dy = s.dy.address ? s.dy.get<Real>(in_y) : 0;
    Real sum = 0;
    _Pragma("nounroll") for (u32 corner = 0; corner < 4; corner++) {
      const Real column = floor(x) + corner % 2, row = floor(y) + corner / 2;
      if (!(column >= 0 && column < s.width && row >= 0 && row < s.height)) continue;
      auto offset = [&](const int* strides) { return c * strides[0] + int(row) * strides[1] + int(column) * strides[2]; };
      const Real across = 1 - abs(x - column), down = 1 - abs(y - row), value = s.x.get<Real>(at[s.X] + offset(s.x_strides));
      sum += value * across * down;
      if (!s.dy.address) continue;
      along_x += dy * value * (corner % 2 ? down : -down), along_y += dy * value * (corner / 2 ? across : -across);
      s.dx.visit([&](auto* data, auto type) {
        if constexpr (!__is_integral(decltype(type)))
          add_atomically<decltype(type)>(data + at[s.DX] + offset(s.dx_strides), Real(s.dx_scale) * dy * across * down);
      });
    }
    if (!s.dy.address) s.result.put(in_y, sum);
  }
  if (s.dy.address) s.result.put(at[s.GRID], along_x * half_width), s.result.put(at[s.GRID] + 1, along_y * half_height);
}
REAL_KERNELS(sample, Sampler)
