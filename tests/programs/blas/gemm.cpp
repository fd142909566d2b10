// Checks each cuBLAS matrix product against a CPU computation. Arguments name the groups to run.
// Whatever a call must not read holds NaN, and whatever it must not write is compared afterwards.
#include <cublas_v2.h>

#include "../libraries/support.h"

namespace {

struct Shape {
  int m, n, k;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  double alpha = 1, beta = 0;
  int padding = 0;  // added to each leading dimension and batch stride, and before each matrix
  int batch = 1;
  bool shared_a = false;  // a batch stride of 0
  bool device_scalars = false;
};

// Where a batch of column-major matrices lies in an array.
struct Layout {
  Layout(int rows, int columns, cublasOperation_t op, const Shape& shape, bool shared = false)
      : rows(rows), columns(columns), transposed(op != CUBLAS_OP_N), start(shape.padding) {
    ld = std::max(transposed ? columns : rows, 1) + shape.padding;
    long long one = 1ll * ld * (transposed ? rows : columns) + shape.padding;
    stride = shared ? 0 : one;
    size = start + one * std::max(shape.batch, 1) + 1;
  }
  size_t index(int matrix, int row, int column) const {
    return start + matrix * stride + (transposed ? column + row * ld : row + column * ld);
  }
  template <class Element>
  std::vector<double> fill(int batch, double gaps, Element element) const {
    std::vector<double> values(size, gaps);
    for (int matrix = 0; matrix < batch; matrix++)
      for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
          values[index(matrix, row, column)] = element(row, column);
    return values;
  }
  int rows, columns;
  bool transposed;
  int start, ld;
  long long stride;
  size_t size;
};

struct Call {
  cublasHandle_t handle;
  const Shape& s;
  const Layout &la, &lb, &lc;
  const void *alpha, *a, *b, *beta;
  void* c;
};

struct Function {
  Type input, output, scalar;
  Type sum;  // the narrowest type that cuBLAS may sum in
  bool batched;
  cublasStatus_t (*call)(const Call&);
};

template <class T, auto gemm>
cublasStatus_t plain(const Call& x) {
  return gemm(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, (const T*)x.alpha, (const T*)x.a,
              x.la.ld, (const T*)x.b, x.lb.ld, (const T*)x.beta, (T*)x.c, x.lc.ld);
}

template <class T, auto gemm>
cublasStatus_t strided(const Call& x) {
  return gemm(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, (const T*)x.alpha, (const T*)x.a,
              x.la.ld, x.la.stride, (const T*)x.b, x.lb.ld, x.lb.stride, (const T*)x.beta, (T*)x.c,
              x.lc.ld, x.lc.stride, x.s.batch);
}

template <cudaDataType in, cudaDataType out>
cublasStatus_t sgemm_ex(const Call& x) {
  return cublasSgemmEx(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, (const float*)x.alpha, x.a,
                       in, x.la.ld, x.b, in, x.lb.ld, (const float*)x.beta, x.c, out, x.lc.ld);
}

template <cudaDataType in, cudaDataType out, cublasComputeType_t compute>
cublasStatus_t ex(const Call& x) {
  return cublasGemmEx(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, x.alpha, x.a, in, x.la.ld,
                      x.b, in, x.lb.ld, x.beta, x.c, out, x.lc.ld, compute, CUBLAS_GEMM_DEFAULT);
}

template <cudaDataType in, cudaDataType out, cublasComputeType_t compute>
cublasStatus_t strided_ex(const Call& x) {
  return cublasGemmStridedBatchedEx(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, x.alpha, x.a,
                                    in, x.la.ld, x.la.stride, x.b, in, x.lb.ld, x.lb.stride, x.beta,
                                    x.c, out, x.lc.ld, x.lc.stride, x.s.batch, compute,
                                    CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

// The addresses of a batch's matrices in device memory, the last first, so that no stride would do.
AddressList listed(const void* first, const Layout& layout, size_t element, int batch) {
  std::vector<const void*> addresses;
  for (int matrix = batch - 1; matrix >= 0; matrix--)
    addresses.push_back(static_cast<const char*>(first) + matrix * layout.stride * element);
  return AddressList(addresses);
}

template <class T, auto gemm>
cublasStatus_t by_list(const Call& x) {
  AddressList a = listed(x.a, x.la, sizeof(T), x.s.batch), b = listed(x.b, x.lb, sizeof(T), x.s.batch),
              c = listed(x.c, x.lc, sizeof(T), x.s.batch);
  return gemm(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, (const T*)x.alpha, a.of<T>(), x.la.ld,
              b.of<T>(), x.lb.ld, (const T*)x.beta, c.of<T>(), x.lc.ld, x.s.batch);
}

template <cudaDataType in, cudaDataType out, cublasComputeType_t compute>
cublasStatus_t by_list_ex(const Call& x) {
  auto size = [](cudaDataType type) { return type == CUDA_R_32F ? 4 : 2; };
  AddressList a = listed(x.a, x.la, size(in), x.s.batch), b = listed(x.b, x.lb, size(in), x.s.batch),
              c = listed(x.c, x.lc, size(out), x.s.batch);
  return cublasGemmBatchedEx(x.handle, x.s.op_a, x.s.op_b, x.s.m, x.s.n, x.s.k, x.alpha, a.of<void>(), in,
                             x.la.ld, b.of<void>(), in, x.lb.ld, x.beta, c.of<void>(), out, x.lc.ld,
                             x.s.batch, compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

constexpr Type f16 = Type::f16, bf16 = Type::bf16, f32 = Type::f32, f64 = Type::f64;
const Function sgemm{f32, f32, f32, f32, false, plain<float, cublasSgemm>};
const Function hgemm{f16, f16, f16, f16, false, plain<__half, cublasHgemm>};

cublasHandle_t handle;

template <class ElementA, class ElementB>
bool check(const Function& f, const Shape& s, ElementA element_a, ElementB element_b) {
  Random random(s.m * 131 + s.n);
  Layout la(s.m, s.k, s.op_a, s, s.shared_a), lb(s.k, s.n, s.op_b, s), lc(s.m, s.n, CUBLAS_OP_N, s);
  auto a = la.fill(s.batch, NAN, element_a), b = lb.fill(s.batch, NAN, element_b);
  auto c = lc.fill(s.batch, 77, [&](int, int) { return s.beta ? rounded(f.output, random.real()) : NAN; });

  Expectation expected(c);
  for (int matrix = 0; matrix < s.batch; matrix++)
    for (int row = 0; row < s.m; row++)
      for (int column = 0; column < s.n; column++) {
        size_t at = lc.index(matrix, row, column);
        const double old = s.beta ? s.beta * c[at] : 0;
        double exact = old, magnitude = std::fabs(old);
        for (int i = 0; s.alpha && i < s.k; i++) {
          double term = s.alpha * a[la.index(matrix, row, i)] * b[lb.index(matrix, i, column)];
          exact += term;
          magnitude += std::fabs(term);
        }
        expected.values[at] = exact;
        expected.bounds[at] = error_bound(f.sum, f.output, s.k, magnitude, exact, old);
      }

  DeviceArray on_a(f.input, a), on_b(f.input, b), on_c(f.output, c), scalars(f.scalar, {s.alpha, s.beta});
  Scalar alpha(f.scalar, s.alpha), beta(f.scalar, s.beta);
  CHECK(cublasSetPointerMode(handle, s.device_scalars ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST));
  cublasStatus_t status =
      f.call({handle, s, la, lb, lc, s.device_scalars ? scalars.at(0) : alpha.bytes, on_a.at(la.start),
              on_b.at(lb.start), s.device_scalars ? scalars.at(1) : beta.bytes, on_c.at(lc.start)});
  char what[200];
  std::snprintf(what, sizeof what, "%dx%dx%d ops %d%d alpha %g beta %g padding %d batch %d device %d status %d",
                s.m, s.n, s.k, s.op_a, s.op_b, s.alpha, s.beta, s.padding, s.batch, s.device_scalars, status);
  cudaStream_t stream;
  CHECK(cublasGetStream(handle, &stream));
  if (status) std::puts(what);
  return !status && expected.met_by(on_c.read(stream), what);
}

bool check(const Function& f, const Shape& s) {
  Random random(s.k);
  auto element = [&](int, int) { return s.alpha || on_nvidia ? rounded(f.input, random.real()) : NAN; };
  return check(f, s, element, element);
}

// Empty products, every pair of transposes, and `count` random shapes.
int check_shapes(const Function& f, int count) {
  const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
  std::vector<Shape> shapes = {
      {0, 5, 3},                 {5, 0, 3},                 {5, 3, 0, N, N, 1, 0},
      {5, 3, 0, N, T, 2, 0.5},   {5, 3, 4, N, N, 0, 0},     {5, 3, 4, T, N, 0, -2},
      {5, 3, 4, N, N, 0, 1},     {1, 1, 1},                 {33, 1, 19},
      {1, 33, 19, T, N, 2, 0, 2}, {33, 17, 40},             {33, 17, 40, N, T},
      {33, 17, 40, T, N},        {33, 17, 40, T, T},
  };
  Random random(count);
  for (int i = 0; i < count; i++) {
    auto size = [&] { return random.pick({1, 2, 16, 64, random.between(1, 20), random.between(1, 140)}); };
    auto op = [&] { return random.pick({N, N, T, CUBLAS_OP_C}); };
    Shape s{size(), size(), size(), op(), op(), random.pick({1.0, -0.75, 2.5}),
            random.pick({0.0, 0.0, 1.0, -1.5}), random.pick({0, 1, 3, 8})};
    s.device_scalars = i % 3 == 0;
    if (f.batched) s.batch = (i + 1) % 4, s.shared_a = i % 5 == 1;
    shapes.push_back(s);
  }
  int failures = 0;
  for (const Shape& shape : shapes) failures += !check(f, shape);
  return failures;
}

int extended() {
  const Function functions[] = {
      {f32, f32, f32, f32, false, ex<CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F>},
      {f64, f64, f64, f64, false, ex<CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F>},
      {f16, f16, f16, f16, false, ex<CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F>},
      {f16, f16, f32, f32, false, ex<CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F>},
      {f16, f32, f32, f32, false, ex<CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F>},
      {f16, f16, f32, f32, false, sgemm_ex<CUDA_R_16F, CUDA_R_16F>},
      {f16, f32, f32, f32, false, sgemm_ex<CUDA_R_16F, CUDA_R_32F>},
  };
  int failures = 0;
  for (const Function& f : functions) failures += check_shapes(f, 6);
  return failures;
}

// Results with one row or one column, by every pair of transposes.
int check_vectors(const Function& f, int padding) {
  int failures = 0;
  for (auto op_a : {CUBLAS_OP_N, CUBLAS_OP_T})
    for (auto op_b : {CUBLAS_OP_N, CUBLAS_OP_T})
      failures += !check(f, {1, 90, 7, op_a, op_b, 1, -1.5, padding}) + !check(f, {90, 1, 7, op_a, op_b, 1, -1.5, padding});
  return failures;
}

int bfloat16() {
  const Function narrow{bf16, bf16, f32, f32, false, ex<CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F>};
  return check_shapes(narrow, 6) + check_vectors(narrow, 0) + check_vectors(narrow, 1) +
         check_shapes({bf16, f32, f32, f32, false, ex<CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F>}, 6);
}

int batched() {
  const Function functions[] = {
      {f32, f32, f32, f32, true, strided<float, cublasSgemmStridedBatched>},
      {f64, f64, f64, f64, true, strided<double, cublasDgemmStridedBatched>},
      {f16, f16, f16, f16, true, strided<__half, cublasHgemmStridedBatched>},
      {f16, f16, f32, f32, true, strided_ex<CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F>},
  };
  int failures = 0;
  for (const Function& f : functions) failures += check_shapes(f, 12);
  return failures;
}

int lists() {
  const Function functions[] = {
      {f32, f32, f32, f32, true, by_list<float, cublasSgemmBatched>},
      {f64, f64, f64, f64, true, by_list<double, cublasDgemmBatched>},
      {f16, f16, f16, f16, true, by_list<__half, cublasHgemmBatched>},
      {f16, f16, f16, f16, true, by_list_ex<CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F>},
      {f16, f32, f32, f32, true, by_list_ex<CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F>},
      {bf16, bf16, f32, f32, true, by_list_ex<CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F>},
  };
  int failures = 0;
  for (const Function& f : functions) failures += check_shapes(f, 12);
  return failures;
}

// The handle moves between streams that do not wait for one another.
int streams() {
  cudaStream_t own;
  CHECK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  int failures = 0;
  for (cudaStream_t stream : {own, cudaStreamPerThread, cudaStreamLegacy, own, cudaStream_t{}}) {
    CHECK(cublasSetStream(handle, stream));
    failures += !check(sgemm, {130, 70, 200}) + !check(hgemm, {64, 33, 48});
  }
  CHECK(cudaStreamDestroy(own));
  return failures;
}

// A sum in halves stops growing at 2048 when 1/32 is added, even 16 terms at a time.
// NVIDIA's `cublasHgemm` may sum in halves, so this group is not asked of it.
int sums() {
  Function in_f32 = hgemm;
  in_f32.sum = f32;
  int failures = 0;
  for (Shape shape : {Shape{64, 48, 1025}, Shape{96, 1, 1025}, Shape{1, 4, 1025}, Shape{3, 2, 1025}})
    failures += !check(in_f32, shape, [](int, int i) { return i ? 1.0 / 32 : 2048; }, [](int, int) { return 1; });
  return failures;
}

// The half products of a small network's trunk, at several batch sizes.
int trunk() {
  int failures = 0;
  for (int batch : {1, 2, 4, 16}) failures += !check(hgemm, {96, batch, 19}) + !check(hgemm, {64, batch, 96});
  return failures;
}

// Each factor's columns, and the result's, span more than 2 GiB.
int far_apart() {
  constexpr int SIDE = 3, LEADING = 300 << 20;
  const float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, b[] = {2, 0, 1, -1, 3, 1, 0, 5, -2}, alpha = 2, beta = -1;
  float *all, c[SIDE * SIDE];
  CHECK(cudaMalloc(reinterpret_cast<void**>(&all), (2ul * LEADING + 3 * SIDE) * sizeof(float)));
  auto copy = [&](float* to, size_t to_leading, const float* from, size_t from_leading) {
    for (int n = 0; n < SIDE; n++) CHECK(cudaMemcpy(to + n * to_leading, from + n * from_leading, SIDE * sizeof(float), cudaMemcpyDefault));
  };
  copy(all, LEADING, a, SIDE), copy(all + SIDE, LEADING, b, SIDE), copy(all + 2 * SIDE, LEADING, a, SIDE);
  CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &alpha, all, LEADING, all + SIDE, LEADING, &beta, all + 2 * SIDE, LEADING));
  copy(c, SIDE, all + 2 * SIDE, LEADING);
  int failures = 0;
  for (int at = 0; at < SIDE * SIDE; at++) {
    float sum = 0;
    for (int k = 0; k < SIDE; k++) sum += a[at % SIDE + k * SIDE] * b[at / SIDE * SIDE + k];
    failures += c[at] != alpha * sum + beta * a[at];
  }
  return failures;
}

// More products than a grid has room for in one dimension.
int many() {
  return !check({f32, f32, f32, f32, true, strided<float, cublasSgemmStridedBatched>}, {1, 2, 1, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 0, 65540});
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cublasCreate(&handle));
  int status = run_groups(
      argc, argv,
      {{"sgemm", [] { return check_shapes(sgemm, 40); }},
       {"hgemm", [] { return check_shapes(hgemm, 40); }},
       {"dgemm", [] { return check_shapes({f64, f64, f64, f64, false, plain<double, cublasDgemm>}, 12); }},
       {"extended", extended},
       {"bfloat16", bfloat16},
       {"batched", batched},
       {"lists", lists},
       {"streams", streams},
       {"sums", sums},
       {"far-apart", far_apart},
       {"many", many},
       {"vectors", [] { return check_vectors(hgemm, 0); }},
       {"trunk", trunk}});
  CHECK(cublasDestroy(handle));
  return status;
}
