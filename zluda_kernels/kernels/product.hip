// Every matrix product and convolution: out = activation(alpha * sum + beta * source + bias).
// A block makes one square tile of the output.

#include "math.h"
#include "product/sums.h"

enum class Activation : u32 { None, Relu, Gelu };

struct Batch {
  u64 address;
  long strides[2];  // in bytes, for the grid's y and z
};

struct Product {
  Batch factors[2], output, source, bias;
  double alpha, beta;
  Array scalars[2];  // alpha and beta, if they are on the device
  u32 is_listed;     // the addresses lead to lists of matrices, indexed by the grid's y
  u64 origins[4];    // what to add to a listed address
  Element bias_element;
  Activation activation;
  Divisor tiles_of_i;
  Loading loading[2];
  u32 guards[2];
  Index rows[2], depth;
};

DEVICE u64 member(const Batch& batch) {
  return batch.address + __builtin_amdgcn_workgroup_id_y() * batch.strides[0] + __builtin_amdgcn_workgroup_id_z() * batch.strides[1];
}

DEVICE u64 matrix(const Product& p, const Batch& batch, u32 which) {
  if (!p.is_listed) return member(batch);
  return *(const __attribute__((address_space(4))) u64*)member(batch) + p.origins[which];
}

// What the output needs of an i or a j.
template <class Real>
struct Result {
  u32 output, source;
  u32 is_run;  // of an i that starts a run: its elements are neighbours in both arrays
  Real bias;
};

template <class Out, class Real>
DEVICE Result<Real> result_of(const Product& p, const Located<4>& row, u32 side, bool reads_source) {
  // A repeat may write the same value again, unless the first has changed its source.
  bool writes = row.is_inside && !(row.is_repeat && reads_source);
  Result<Real> result{writes ? row.offsets[1] : OUTSIDE, writes ? row.offsets[2] : OUTSIDE, 0, 0};
  if (p.bias.address && row.is_inside && p.rows[side].origins[3] != OUTSIDE)
    result.bias = Array{member(p.bias) + row.offsets[3], p.bias_element}.get<Real>(0);
  auto follows = [&](u32 offset) {
    u32 first = __builtin_amdgcn_ds_swizzle(offset, WAVE - RUN);
    return offset == min(first + lane() % RUN * u32(sizeof(Out)), OUTSIDE);
  };
  bool in_output = follows(result.output), in_source = follows(result.source);
  result.is_run = u8(__builtin_amdgcn_ballot_w32(in_output && in_source) >> lane()) == 0xff;
  return result;
}

template <class Out, class Real>
struct Finisher {
  const Product& p;
  Real alpha, beta;
  Buffer output, source;

  DEVICE void finish(Vector<Real, RUN> values, const Result<Real>* i, Result<Real> j) const {
    const Result<Real> first = *i;
    values *= alpha;
    if (beta != 0) {
      Vector<Out, RUN> old;
      if (first.is_run)
        old = source.load<Vector<Out, RUN>>(first.source + j.source);
      else
        UNROLL for (u32 n = 0; n < RUN; n++) old[n] = source.load<Out>(i[n].source + j.source);
      values += beta * __builtin_convertvector(old, Vector<Real, RUN>);
    }
    if (p.bias.address) UNROLL for (u32 n = 0; n < RUN; n++) values[n] += i[n].bias + j.bias;
    if (p.activation == Activation::Relu) {
      UNROLL for (u32 n = 0; n < RUN; n++) values[n] = max<Real>(values[n], 0);
    } else if constexpr (__is_same(Real, float)) {
      if (p.activation == Activation::Gelu) UNROLL for (u32 n = 0; n < RUN; n++) values[n] = gelu_by_tanh(values[n]);
    }
    Vector<Out, RUN> rounded;
    UNROLL for (u32 n = 0; n < RUN; n++) rounded[n] = narrow<Out>(values[n]);
    if (first.is_run)
      output.store(first.output + j.output, rounded);
    else
      UNROLL for (u32 n = 0; n < RUN; n++) output.store<Out>(i[n].output + j.output, rounded[n]);
  }
};

// Sums are made in `Sum`, and scaled in `Real`.
template <class In, class Sum, class Real, class Out, u32 ROWS>
DEVICE void multiply(const Product& p) {
  constexpr u32 THREADS = 2 * ROWS, DEPTH = Loader<In, ROWS>::DEPTH;
  SHARED Tile<ROWS> tiles[2];
  SHARED __attribute__((aligned(16))) Place rows[2][ROWS], depth[2][THREADS];
  SHARED __attribute__((aligned(16))) Result<Real> results[2][ROWS];

  const u32 thread = thread_in_block();
  __builtin_assume(thread < THREADS);
  Real alpha = p.alpha, beta = p.beta;
  if (p.scalars[0].address) alpha = p.scalars[0].get<Real>(0);
  if (p.scalars[1].address) beta = p.scalars[1].get<Real>(0);
  const auto [tile_j, tile_i] = p.tiles_of_i.divide(block_index());
  {
    const u32 side = wave() / (ROWS / WAVE);
    const auto row = locate<4>(p.rows[side], (side ? tile_j : tile_i) * ROWS + thread % ROWS);
    rows[0][thread] = {row.offsets[0], row.fit};
    results[0][thread] = result_of<Out, Real>(p, row, side, beta != 0);
  }
  const u32 end = __builtin_amdgcn_readfirstlane(alpha != 0 ? p.depth.count : 0);
  auto locate_depth = [&](u32 first) {
    if (first + wave() * WAVE >= end + DEPTH - 1) return;
    const auto k = locate<2>(p.depth, first + thread);
    UNROLL for (u32 side = 0; side < 2; side++) depth[side][thread] = {k.offsets[side], k.fit};
  };
  locate_depth(0);
  shared_barrier();

  auto sums = no_sums<In, Sum, ROWS>();
  const bool has_work = tile_i * ROWS + sums.first_i < p.rows[0].count && tile_j * ROWS + sums.first_j < p.rows[1].count;
  if (end) {
    Loader<In, ROWS> a(matrix(p, p.factors[0], 0), p.loading[0], p.guards[0], rows[0], tiles[0]);
    Loader<In, ROWS> b(matrix(p, p.factors[1], 1), p.loading[1], p.guards[1], rows[1], tiles[1]);
    // Each turn loads a step while it multiplies the one before.
    for (u32 k = 0;; k += DEPTH) {
      if (k < end) {
        a.load(&depth[0][k % THREADS], k + DEPTH <= end);
        b.load(&depth[1][k % THREADS], k + DEPTH <= end);
      }
      if (k && has_work) sums.add(tiles[0], tiles[1]);
      if (k >= end) break;
      shared_barrier();
      a.store(), b.store();
      if ((k + DEPTH) % THREADS == 0) locate_depth(k + DEPTH);
      shared_barrier();
    }
  }
  if (!has_work) return;

  const Finisher<Out, Real> finisher{p, alpha, beta, Buffer(matrix(p, p.output, 2)), Buffer(matrix(p, p.source, 3))};
  UNROLL for (u32 run = 0; run < sums.RUNS; run++)
    finisher.finish(__builtin_convertvector(sums.runs[run], Vector<Real, RUN>), &results[0][sums.i(run)], results[1][sums.j(run)]);
}

#define PRODUCT(name, In, Sum, Real, Out, rows) \
  KERNEL_OF(2 * rows, zluda_product_##name##_##rows, Product, multiply<In, Sum, Real, Out, rows>)

PRODUCT(f16, f16, float, float, f16, 64)
PRODUCT(f16, f16, float, float, f16, 128)
PRODUCT(bf16, bf16, float, float, bf16, 64)
PRODUCT(bf16, bf16, float, float, bf16, 128)
PRODUCT(f32, float, float, float, float, 64)
PRODUCT(f32, float, float, float, float, 128)
PRODUCT(f64, double, double, double, double, 64)
PRODUCT(f16_f32, f16, float, float, float, 128)
PRODUCT(bf16_f32, bf16, float, float, float, 128)
PRODUCT(i8, i8, int, float, i8, 64)
PRODUCT(i8_f32, i8, int, float, float, 64)
PRODUCT(i8_i32, i8, int, int, int, 64)
