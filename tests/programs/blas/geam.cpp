// Checks cuBLAS's sums of matrices against the CPU, on small integers, so exactly. What a call must
// not read holds NaN, and what it must not write is compared afterwards.
#include <cublas_v2.h>

#include "../libraries/support.h"

namespace {

cublasHandle_t handle;

// The four bits of `form` choose the two transposes, a beta of 0, and a sum into A's own place.
template <class T, auto geam>
bool check(int m, int n, int form) {
  const Type type = sizeof(T) == 4 ? Type::f32 : Type::f64;
  const bool turn_a = form & 1, turn_b = form & 2, in_place = form & 8;
  const int side = std::max(m, n), ld = side + 3;
  const T alpha = 2, beta = form & 4 ? 0 : -3;
  Random random(form);
  std::vector<double> a(ld * side), b(a.size(), NAN), c(a.size(), 77);
  for (size_t i = 0; i < a.size(); i++) a[i] = random.between(-99, 99), b[i] = beta ? random.between(-99, 99) : NAN;

  // The manual forbids a transpose in place.
  const bool is_legal = !(in_place && turn_a);
  Expectation expected(in_place ? a : c);
  for (int row = 0; is_legal && row < m; row++)
    for (int column = 0; column < n; column++) {
      const int at = row + column * ld, turned = column + row * ld;
      expected.values[at] = alpha * a[turn_a ? turned : at] + (beta ? beta * b[turn_b ? turned : at] : 0);
    }
  DeviceArray on_a(type, a), on_b(type, b), on_c(type, c), &out = in_place ? on_a : on_c;
  auto status = geam(handle, cublasOperation_t(turn_a), cublasOperation_t(turn_b), m, n, &alpha, (T*)on_a.at(), ld,
                     &beta, (T*)on_b.at(), ld, (T*)out.at(), ld);
  return status == (is_legal ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE) &&
         expected.met_by(out.read(), "form " + std::to_string(form));
}

template <class T, auto geam>
int check_forms() {
  int failures = 0;
  for (int form = 0; form < 16; form++) failures += !check<T, geam>(37, 70, form) + !check<T, geam>(5, 1, form);
  return failures;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cublasCreate(&handle));
  int status = run_groups(argc, argv, {{"floats", check_forms<float, cublasSgeam>}, {"doubles", check_forms<double, cublasDgeam>}});
  CHECK(cublasDestroy(handle));
  return status;
}
