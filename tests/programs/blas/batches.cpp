// Batched factorisations, grouped products and products of integers; see `calls.h`. The recordings
// are `batches-results.txt` and `batches-wrong.txt`.
#include "arrays.h"

namespace {

cublasHandle_t handle;
constexpr int BATCH = 3;

// A batch of matrices with a leading dimension of one more than their rows. A heavy diagonal, moved
// down a row, keeps them well conditioned and makes them need pivots. The last of a singular batch
// has a column of zeros.
template <class T>
struct Matrices {
  static constexpr int PARTS = std::is_class_v<T> ? 2 : 1;
  static constexpr Type TYPE = sizeof(T) / PARTS == 8 ? Type::f64 : Type::f32;

  Matrices(int rows, int columns, int shift = 1, bool is_singular = false)
      : leading(rows + 1), size(leading * columns * PARTS), array(TYPE, [&] {
          auto values = random_values(TYPE, BATCH * size);
          for (int member = 0; member < BATCH; member++)
            for (int k = 0; k < columns; k++) values[member * size + (k * leading + (k + shift) % rows) * PARTS] += 8;
          if (is_singular) std::fill_n(&values[(BATCH - 1) * size + 2 * leading * PARTS], leading * PARTS, 0);
          return values;
        }()), list({array.at(0), array.at(size), array.at(2 * size)}) {}

  T* const* all() const { return list.of<T>(); }
  std::string text(int members = BATCH) const {
    auto values = array.read();
    values.resize(members * size);
    return digest(TYPE, values);
  }

  int leading, size;
  DeviceArray array;
  AddressList list;
};

#define FACTORISATIONS(X, T)                                                                                                     \
  for (int n : {5, 32, 70}) {                                                                                                    \
    const std::string what = #X + numbers(n);                                                                                    \
    const Matrices<T> a(n, n), plain(n, n, 0), inverse(n, n), singular(n, n, 1, true), tall(n + 3, n), wide(n, n + 2), scales(n, 1); \
    const Typed<int> pivots(BATCH * n, 0), infos(BATCH, 9);                                                                      \
    int info = 7;                                                                                                                \
    if (n <= 32) {                                                                                                               \
      CALL(cublas##X##matinvBatched, handle, n, singular.all(), n + 1, inverse.all(), n + 1, infos.data, BATCH);                 \
      show("matinv " + what, inverse.text(2) + infos.text());                                                                    \
    }                                                                                                                            \
    CALL(cublas##X##getrfBatched, handle, n, singular.all(), n + 1, pivots.data, infos.data, BATCH);                             \
    show("singular getrf " + what, singular.text(2) + infos.text());                                                             \
    CALL(cublas##X##getriBatched, handle, n, singular.all(), n + 1, pivots.data, inverse.all(), n + 1, infos.data, BATCH);       \
    show("getri " + what, inverse.text(2) + infos.text());                                                                       \
    CALL(cublas##X##getrfBatched, handle, n, plain.all(), n + 1, nullptr, infos.data, BATCH);                                    \
    CALL(cublas##X##getrfBatched, handle, n, a.all(), n + 1, pivots.data, infos.data, BATCH);                                    \
    show("getrf " + what, a.text() + plain.text() + digest(Type::f64, pivots.read()) + infos.text());                            \
    for (auto operation : {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}) {                                                             \
      const Matrices<T> b(n, 3);                                                                                                 \
      CALL(cublas##X##getrsBatched, handle, operation, n, 3, a.all(), n + 1, pivots.data, b.all(), n + 1, &info, BATCH);         \
      show("getrs " + what + numbers(operation), b.text() + numbers(info));                                                      \
    }                                                                                                                            \
    CALL(cublas##X##geqrfBatched, handle, n, n + 2, wide.all(), n + 1, scales.all(), &info, BATCH);                              \
    show("geqrf " + what, wide.text() + scales.text() + numbers(info));                                                          \
    const Matrices<T> sides(n + 3, 2);                                                                                           \
    CALL(cublas##X##gelsBatched, handle, CUBLAS_OP_N, n + 3, n, 2, tall.all(), n + 4, sides.all(), n + 4, &info, infos.data, BATCH); \
    show("gels " + what, sides.text() + numbers(info) + infos.text());                                                           \
  }

// What `info` says of a wrong argument.
void positions() {
  const Matrices<float> a(4, 4), b(4, 4);
  const Typed<int> pivots(BATCH * 4, 0);
  int info;
#define INFO(call) (info = 7, show(#call, " " + brief(call)), show("info", numbers(info)))
  INFO(cublasSgetrsBatched(handle, CUBLAS_OP_N, -1, 1, a.all(), 5, pivots.data, b.all(), 5, &info, BATCH));
  INFO(cublasSgetrsBatched(handle, CUBLAS_OP_N, 4, 1, a.all(), 3, pivots.data, b.all(), 5, &info, BATCH));
  INFO(cublasSgetrsBatched(handle, CUBLAS_OP_N, 4, 1, a.all(), 5, pivots.data, b.all(), 3, &info, BATCH));
  INFO(cublasSgeqrfBatched(handle, 4, -1, a.all(), 5, b.all(), &info, BATCH));
  INFO(cublasSgeqrfBatched(handle, 4, 4, a.all(), 3, b.all(), &info, BATCH));
  INFO(cublasSgeqrfBatched(handle, 4, 4, a.all(), 5, b.all(), &info, 0));
  INFO(cublasSgelsBatched(handle, CUBLAS_OP_N, 4, 4, 1, a.all(), 5, b.all(), 3, &info, nullptr, BATCH));
  INFO(cublasSgelsBatched(handle, CUBLAS_OP_N, 3, 4, 1, a.all(), 5, b.all(), 5, &info, nullptr, BATCH));
  INFO(cublasSgelsBatched(handle, CUBLAS_OP_T, 4, 4, 1, a.all(), 5, b.all(), 5, &info, nullptr, BATCH));
  INFO(cublasSmatinvBatched(handle, 33, a.all(), 40, b.all(), 40, pivots.data, BATCH));
}

// Groups of one product and of two.
template <class T, class Int, class Multiply>
void groups(const char* what, Multiply multiply) {
  const Matrices<T> a(9, 9), b(9, 9), c(9, 9);
  const cublasOperation_t first[] = {CUBLAS_OP_N, CUBLAS_OP_T}, second[] = {CUBLAS_OP_T, CUBLAS_OP_N};
  const Int m[] = {3, 9}, n[] = {8, 2}, k[] = {5, 7}, leading[] = {10, 10}, sizes[] = {1, 2};
  const T alpha[] = {2, -1}, beta[] = {0, 0.5};
  multiply(handle, first, second, m, n, k, alpha, a.all(), leading, b.all(), leading, beta, c.all(), leading, 2, sizes);
  show(what, c.text());
}
#define GROUPS(T, Int, function) groups<T, Int>(#function, [](auto... all) { CALL(function, all...); })
#define GROUPS_EX(Int, function)                                                                                                                \
  groups<float, Int>(#function, [](auto h, auto ta, auto tb, auto m, auto n, auto k, auto alpha, auto a, auto ld, auto b, auto, auto beta, auto c, auto, int count, auto sizes) { \
    CALL(function, h, ta, tb, m, n, k, alpha, (const void* const*)a, CUDA_R_32F, ld, (const void* const*)b, CUDA_R_32F, ld, beta, (void* const*)c, CUDA_R_32F, ld, count, sizes, CUBLAS_COMPUTE_32F); \
  })

void integers() {
  for (auto first : {CUBLAS_OP_T, CUBLAS_OP_N})
    for (int size : {8, 132}) {
      const Typed<int8_t> a(2 * 144 * 144, 127), b(a.count, 127);
      const Typed<int> c(a.count, 1000);
      const Typed<float> real(a.count, 1000);
      const int one = 1;
      const float alpha = 0.5, beta = -2;
      CHECK(cublasGemmStridedBatchedEx(handle, first, CUBLAS_OP_N, size, size - 4, size + 4, &one, a.data, CUDA_R_8I, 144, 144 * 144, b.data, CUDA_R_8I, 144, 0, &one,
                                       c.data, CUDA_R_32I, 144, 144 * 144, 2, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
      CHECK(cublasSgemmEx(handle, first, CUBLAS_OP_N, size, size - 4, size + 4, &alpha, a.data, CUDA_R_8I, 144, b.data, CUDA_R_8I, 144, &beta, real.data, CUDA_R_32F, 144));
      show("bytes" + numbers(first, size), digest(Type::f64, c.read()) + digest(Type::f64, real.read()));
    }
}

}  // namespace

int main(int argc, char** argv) {
  start(argc, argv);
  CHECK(cublasCreate(&handle));
  CHECK(cublasSetStream(handle, stream));
  FACTORISATIONS(S, float)
  if (!spoiling) {
    FACTORISATIONS(D, double)
    FACTORISATIONS(C, cuComplex)
    FACTORISATIONS(Z, cuDoubleComplex)
    GROUPS(float, int, cublasSgemmGroupedBatched), GROUPS(float, int64_t, cublasSgemmGroupedBatched_64);
    GROUPS(double, int, cublasDgemmGroupedBatched), GROUPS(double, int64_t, cublasDgemmGroupedBatched_64);
    GROUPS_EX(int, cublasGemmGroupedBatchedEx), GROUPS_EX(int64_t, cublasGemmGroupedBatchedEx_64);
    integers();
    positions();
  }
  int target[2];
  CALL(cublasGetSmCountTarget, handle, target);
  CALL(cublasSetSmCountTarget, handle, 4);
  CALL(cublasGetSmCountTarget, handle, target + 1);
  show("multiprocessors", numbers(target[0], target[1]));
  CHECK(cudaDeviceSynchronize());
}
