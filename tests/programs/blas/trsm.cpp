// Checks cuBLAS's triangular solvers: the CPU multiplies a known solution out, and they must find it
// again. What a call must not read holds NaN, and what it must not write is compared afterwards.
#include <cublas_v2.h>

#include "../libraries/support.h"

namespace {

cublasHandle_t handle;

// The four bits of `form` choose the side, the triangle, the transpose and the unit diagonal.
// A `batch` of 0 calls the plain function.
template <class T, auto plain, auto batched>
bool check(int m, int n, int form, int batch) {
  const Type type = sizeof(T) == 4 ? Type::f32 : Type::f64;
  const bool left = form & 1, upper = form & 2, transposed = form & 4, unit = form & 8;
  const int order = left ? m : n, lda = order + 1, ldb = m + 2, count = std::max(batch, 1);
  const double alpha = form % 3 ? -0.5 : 1;
  Random random(m + form);
  std::vector<double> a(count * lda * order, NAN), b(count * ldb * n, 77);
  Expectation expected(b);
  for (int matrix = 0; matrix < count; matrix++) {
    double *own_a = &a[matrix * lda * order], *x = &expected.values[matrix * ldb * n];
    // The diagonal is at least twice the rest of its row, so the condition number is at most 6.
    for (int row = 0; row < order; row++)
      for (int column = 0; column < order; column++)
        if (row == column ? !unit : upper == (row < column))
          own_a[row + column * lda] = rounded(type, row == column ? 1.5 + random.real() / 2 : random.real() / 2 / order);
    auto factor = [&](int row, int column) {
      double stored = transposed ? own_a[column + row * lda] : own_a[row + column * lda];
      return std::isnan(stored) ? row == column : stored;
    };
    for (int i = 0; i < m * n; i++) x[i % m + i / m * ldb] = random.real();
    for (int i = 0; i < m * n; i++) {
      const int row = i % m, column = i / m, at = matrix * ldb * n + row + column * ldb;
      b[at] = 0;
      for (int k = 0; k < order; k++)
        b[at] += (left ? factor(row, k) * x[k + column * ldb] : x[row + k * ldb] * factor(k, column)) / alpha;
      expected.bounds[at] = 6 * (order + 3) * roundoff(type);
    }
  }

  DeviceArray on_a(type, a), on_b(type, b), on_device(type, {alpha});
  std::vector<const void*> each_a, each_b;
  for (int matrix = count - 1; matrix >= 0; matrix--)
    each_a.push_back(on_a.at(matrix * lda * order)), each_b.push_back(on_b.at(matrix * ldb * n));
  AddressList list_a(each_a), list_b(each_b);
  const T on_host = alpha, *scalar = form % 5 ? &on_host : (T*)on_device.at();
  CHECK(cublasSetPointerMode(handle, form % 5 ? CUBLAS_POINTER_MODE_HOST : CUBLAS_POINTER_MODE_DEVICE));
  auto side = left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
  auto fill = upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  auto op = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  auto diagonal = unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  CHECK(batch ? batched(handle, side, fill, op, diagonal, m, n, scalar, list_a.of<T>(), lda, list_b.of<T>(), ldb, batch)
              : plain(handle, side, fill, op, diagonal, m, n, scalar, (T*)on_a.at(), lda, (T*)on_b.at(), ldb));
  char what[99];
  std::snprintf(what, sizeof what, "%dx%d form %d batch %d", m, n, form, batch);
  return expected.met_by(on_b.read(), what);
}

// rocBLAS substitutes in small systems, and inverts blocks of large ones in a workspace.
template <class T, auto plain, auto batched>
int check_forms() {
  int failures = 0;
  for (int form = 0; form < 16; form++)
    for (int batch : {0, 2})
      failures += !check<T, plain, batched>(7, 5, form, batch) + !check<T, plain, batched>(150, 70, form, batch) +
                  !check<T, plain, batched>(70, 1, form, batch);
  return failures + !check<T, plain, batched>(300, 260, 1, 0);
}

// As cuBLAS's manual lists them.
int refusals() {
  const float alpha = 1;
  DeviceArray data(Type::f32, std::vector<double>(16, 1));
  CHECK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  auto call = [&](int side, int fill, int m, int n, int lda, int ldb) {
    return cublasStrsm(handle, cublasSideMode_t(side), cublasFillMode_t(fill), CUBLAS_OP_N, CUBLAS_DIAG_UNIT, m,
                       n, &alpha, (float*)data.at(), lda, (float*)data.at(), ldb);
  };
  int failures = call(0, 0, 0, 2, 1, 1) != CUBLAS_STATUS_SUCCESS;
  for (auto status : {call(2, 0, 2, 2, 2, 2), call(0, 3, 2, 2, 2, 2), call(0, 0, -1, 2, 2, 2), call(0, 0, 2, -1, 2, 2),
                      call(0, 0, 3, 2, 2, 3), call(1, 0, 2, 3, 2, 2), call(0, 0, 2, 2, 2, 1)})
    failures += status != CUBLAS_STATUS_INVALID_VALUE;
  return failures;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cublasCreate(&handle));
  int status = run_groups(argc, argv,
                          {{"floats", check_forms<float, cublasStrsm, cublasStrsmBatched>},
                           {"doubles", check_forms<double, cublasDtrsm, cublasDtrsmBatched>},
                           {"refusals", refusals}});
  CHECK(cublasDestroy(handle));
  return status;
}
