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
  u32 side_of_a;  // 0 if the rows of a are i, and 1 if they are j
  Loading loading[2];
  u32 guards;
  Index rows[2], depth;  // the rows are those of i and of j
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
  Real beta;
  Buffer output, source;

  DEVICE static Vector<Out, RUN> rounded(Vector<Real, RUN> values) {
    Vector<Out, RUN> rounded;
    UNROLL for (u32 n = 0; n < RUN; n++) rounded[n] = narrow<Out>(values[n]);
    return rounded;
  }

  DEVICE void put(Vector<Real, RUN> values, const Result<Real>* i, Result<Real> j) const {
    const auto narrow = rounded(values);
    if (i->is_run)
      output.store(i->output + j.output, narrow);
    else
      UNROLL for (u32 n = 0; n < RUN; n++) output.store<Out>(i[n].output + j.output, narrow[n]);
  }

  DEVICE void finish(Vector<Real, RUN> values, const Result<Real>* i, Result<Real> j) const {
    const Result<Real> first = *i;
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
    put(values, i, j);
  }
};

// Adds up the sums. Each turn loads a step while it multiplies the one before.
template <class In, u32 ROWS, Loading OF_A, Loading OF_B, class Sums>
DEVICE void add_up(const Product& p, const Factor* factors, Place (*depth)[threads_for(ROWS)], const Tile<ROWS>* tiles, bool has_work, Sums& sums) {
  Loader<In, ROWS, OF_A, true> a(factors[0], p.guards, p.depth.overlap);
  Loader<In, ROWS, OF_B, false> b(factors[1], p.guards, p.depth.overlap);
  constexpr u32 STEP = CHUNKS * a.WIDTH, PER_PLACE = OF_A == Loading::VectorsAlongDepth && OF_A == OF_B ? a.WIDTH : 1;
  constexpr u32 LOCATED = threads_for(ROWS) * PER_PLACE;
  const u32 end = p.depth.count, thread = thread_in_block();
  auto locate_from = [&](u32 first) {
    if (first + wave() * WAVE * PER_PLACE >= end + STEP - 1) return;
    const auto k = locate<2>(p.depth, first + thread * PER_PLACE);
    depth[0][thread] = a.place(k, 0), depth[1][thread] = b.place(k, 1);
  };
  auto load = [&](u32 k) {
    a.template load<PER_PLACE>(&depth[0][k % LOCATED / PER_PLACE]);
    b.template load<PER_PLACE>(&depth[1][k % LOCATED / PER_PLACE]);
  };
  locate_from(0);
  shared_barrier();
  load(0);
  for (u32 next = STEP;; next += STEP) {
    shared_barrier();
    a.store(), b.store();
    if (__builtin_expect(p.depth.overlap, 0)) a.clear_repeats(), b.clear_repeats();
    if (__builtin_expect(next % LOCATED == 0, 0)) locate_from(next);
    shared_barrier();
    if (next >= end) break;
    load(next);
    if (has_work) sums.add(tiles[0], tiles[1]);
  }
}

// Calls `visit` with a loading that is a constant.
template <class Visit>
DEVICE void with(Loading loading, Visit visit) {
  if (loading == Loading::VectorsAlongDepth) visit.template operator()<Loading::VectorsAlongDepth>();
  else if (loading == Loading::VectorsAlongRows) visit.template operator()<Loading::VectorsAlongRows>();
  else visit.template operator()<Loading::AlongDepth>();
}

// Sums are made in `Sum`, and scaled in `Real`.
template <class In, class Sum, class Real, class Out, u32 ROWS>
DEVICE void multiply(const Product& p) {
  constexpr u32 THREADS = threads_for(ROWS);
  SHARED Tile<ROWS> tiles[2];
  SHARED __attribute__((aligned(16))) Place rows[2][ROWS], depth[2][THREADS];
  SHARED __attribute__((aligned(16))) Result<Real> results[2][ROWS];

  const u32 thread = thread_in_block();
  __builtin_assume(thread < THREADS);
  Real alpha = p.alpha, beta = p.beta;
  if (p.scalars[0].address) alpha = p.scalars[0].get<Real>(0);
  if (p.scalars[1].address) beta = p.scalars[1].get<Real>(0);
  const auto [tile_j, tile_i] = p.tiles_of_i.divide(block_index());
  UNROLL for (u32 first = 0; first < 2 * ROWS; first += THREADS) {
    const u32 side = THREADS == ROWS ? first / ROWS : wave() / (ROWS / WAVE);
    const auto row = locate<4>(p.rows[side], (side ? tile_j : tile_i) * ROWS + thread % ROWS);
    rows[0][first + thread] = {row.is_inside ? row.offsets[0] : OUTSIDE, row.fit};
    results[0][first + thread] = result_of<Out, Real>(p, row, side, beta != 0);
  }
  shared_barrier();

  auto sums = no_sums<In, Sum, ROWS>();
  const bool has_work = tile_i * ROWS + sums.first_i < p.rows[0].count && tile_j * ROWS + sums.first_j < p.rows[1].count;
  const bool has_sums = __builtin_amdgcn_readfirstlane(alpha != 0) && p.depth.count;
  if (has_sums) {
    Factor factors[2];
    UNROLL for (u32 n = 0; n < 2; n++)
      factors[n] = {matrix(p, p.factors[n], n), p.loading[n], rows[n ^ p.side_of_a], tiles[n ^ p.side_of_a].chunks[0]};
    with(p.loading[0], [&]<Loading OF_A>() __attribute__((always_inline)) {
      with(p.loading[1], [&]<Loading OF_B>() __attribute__((always_inline)) { add_up<In, ROWS, OF_A, OF_B>(p, factors, depth, tiles, has_work, sums); });
    });
  }
  if (!has_work) return;
  if (has_sums) sums.add(tiles[0], tiles[1]);

  const Finisher<Out, Real> finisher{p, beta, Buffer(matrix(p, p.output, 2)), Buffer(matrix(p, p.source, 3))};
  auto each_run = [&](auto visit) __attribute__((always_inline)) {
    UNROLL for (u32 run = 0; run < RUNS; run++)
      visit(alpha * __builtin_convertvector(sums.runs[run], Vector<Real, RUN>), &results[0][sums.i(run)], results[1][sums.j(run)]);
  };
  if (__builtin_amdgcn_readfirstlane(beta == 0) && !p.bias.address && p.activation == Activation::None)
    each_run([&](auto... run) { finisher.put(run...); });
  else
    each_run([&](auto... run) { finisher.finish(run...); });
}

#define PRODUCT(name, In, Sum, Real, Out, rows) \
  KERNEL_OF(threads_for(rows), zluda_product_##name##_##rows, Product, multiply<In, Sum, Real, Out, rows>)

PRODUCT(f16, f16, float, float, f16, 64)
PRODUCT(f16, f16, float, float, f16, 128)
PRODUCT(bf16, bf16, float, float, bf16, 64)
PRODUCT(bf16, bf16, float, float, bf16, 128)
PRODUCT(f32, float, float, float, float, 64)
PRODUCT(f32, float, float, float, float, 128)
PRODUCT(f64, double, double, double, double, 64)
PRODUCT(f16_f32, f16, float, float, float, 128)
PRODUCT(bf16_f32, bf16, float, float, float, 128)
PRODUCT(i8, i8, int, float, i8, 128)
PRODUCT(i8_f32, i8, int, float, float, 128)
PRODUCT(i8_i32, i8, int, int, int, 128)
