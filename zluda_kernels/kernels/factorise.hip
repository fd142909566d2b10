// LAPACK's factorisations for batches of small matrices, unblocked. A block takes a matrix at a time.

#include "walk.h"

template <class Real>
struct Complex {
  Real re, im;
  DEVICE Complex() = default;
  DEVICE Complex(Real re, Real im = 0) : re(re), im(im) {}
  DEVICE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  DEVICE friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  DEVICE friend Complex operator*(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
  DEVICE friend Complex operator/(Complex a, Complex b) {
    const Real scale = abs(b.re) + abs(b.im), re = b.re / scale, im = b.im / scale, norm = re * b.re + im * b.im;
    return {(a.re * re + a.im * im) / norm, (a.im * re - a.re * im) / norm};
  }
};

template <class T> DEVICE T real(T x) { return x; }
template <class T> DEVICE T real(Complex<T> x) { return x.re; }
template <class T> DEVICE T imaginary(T) { return 0; }
template <class T> DEVICE T imaginary(Complex<T> x) { return x.im; }
template <class T> DEVICE T conjugate(T x) { return x; }
template <class T> DEVICE Complex<T> conjugate(Complex<T> x) { return {x.re, -x.im}; }
template <class T> DEVICE auto magnitude(T x) { return abs(real(x)) + abs(imaginary(x)); }

enum class Task : u32 { Lu, Solve, SolveTransposed, SolveAdjoint, InvertFactors, Invert, Qr, LeastSquares };

struct Factorisation {
  u64 a, b;  // lists of matrices; for Qr, b lists the reflectors' scales
  u64 pivots, infos;
  u32 lda, ldb, rows, columns, right_sides, count;
  Task task;
};

template <class T>
struct Matrix {
  T* data;
  u64 leading;
  DEVICE T& operator()(u32 row, u32 column) const { return data[row + column * leading]; }
};

template <class Visit>
DEVICE void share(u32 first, u32 end, Visit visit) {
  for (u32 n = first + thread_in_block(); n < end; n += block_size()) visit(n);
}

template <class T>
DEVICE void swap(T& a, T& b) {
  const T held = a;
  a = b, b = held;
}

// The first row from `first` on whose element in that column is largest.
template <class T>
DEVICE u32 pivot_of(Matrix<T> a, u32 first, u32 n) {
  struct Candidate {
    decltype(magnitude(T())) size;
    u32 row;
  };
  auto better = [](Candidate x, Candidate y) {
    if (y.size > x.size || (y.size == x.size && y.row < x.row)) x.size = y.size, x.row = y.row;
    return x;
  };
  Candidate best{-1, first};
  share(first, n, [&](u32 row) { best = better(best, {magnitude(a(row, first)), row}); });
  return over_block(best, better).row;
}

// These give the position, from 1, of the first zero on the diagonal, or 0.
template <class T>
DEVICE u32 first_zero(Matrix<T> a, u32 n) {
  for (u32 k = 0; k < n; k++)
    if (magnitude(a(k, k)) == 0) return k + 1;
  return 0;
}

template <class T>
DEVICE u32 lu(Matrix<T> a, u32 n, int* pivots) {
  for (u32 k = 0; k < n; k++) {
    if (pivots) {
      const u32 pivot = pivot_of(a, k, n);
      if (!thread_in_block()) pivots[k] = pivot + 1;
      share(0, n, [&](u32 column) { swap(a(k, column), a(pivot, column)); });
      barrier();
    }
    share(k + 1, n, [&](u32 row) {
      if (magnitude(a(k, k)) != 0) a(row, k) = a(row, k) / a(k, k);
      for (u32 column = k + 1; column < n; column++) a(row, column) = a(row, column) - a(row, k) * a(k, column);
    });
    barrier();
  }
  return first_zero(a, n);
}

// By Gauss and Jordan, in place. Each step's exchange of rows is undone on the columns.
template <class T>
DEVICE u32 invert(Matrix<T> a, u32 n) {
  u8 pivots[WAVE];
  for (u32 k = 0; k < n; k++) {
    const u32 pivot = pivots[k] = pivot_of(a, k, n);
    const T divisor = a(pivot, k);
    if (magnitude(divisor) == 0) return k + 1;
    barrier();
    share(0, n, [&](u32 column) {
      swap(a(k, column), a(pivot, column));
      a(k, column) = (column == k ? T(1) : a(k, column)) / divisor;
    });
    barrier();
    share(0, n, [&](u32 row) {
      if (row == k) return;
      const T factor = a(row, k);
      for (u32 column = 0; column < n; column++) a(row, column) = (column == k ? T(0) : a(row, column)) - factor * a(k, column);
    });
    barrier();
  }
  share(0, n, [&](u32 row) {
    for (u32 k = n; k--;) swap(a(row, k), a(row, pivots[k]));
  });
  return 0;
}

// One thread solves a triangular system for one right side.
template <class T, class Coefficient>
DEVICE void substitute(Coefficient a, T* x, u32 n, bool is_lower, bool has_unit_diagonal) {
  for (u32 step = 0; step < n; step++) {
    const u32 row = is_lower ? step : n - 1 - step;
    T sum = x[row];
    for (u32 k = is_lower ? 0 : row + 1; k < (is_lower ? row : n); k++) sum = sum - a(row, k) * x[k];
    x[row] = has_unit_diagonal ? sum : sum / a(row, row);
  }
}

template <class T>
DEVICE void solve(Matrix<T> a, u32 n, const int* pivots, T* x, Task task) {
  const bool is_transposed = task != Task::Solve;
  auto coefficient = [&](u32 i, u32 j) { return !is_transposed ? a(i, j) : task == Task::SolveAdjoint ? conjugate(a(j, i)) : a(j, i); };
  if (pivots && !is_transposed)
    for (u32 k = 0; k < n; k++) swap(x[k], x[pivots[k] - 1]);
  substitute(coefficient, x, n, true, !is_transposed);
  substitute(coefficient, x, n, false, is_transposed);
  if (pivots && is_transposed)
    for (u32 k = n; k--;) swap(x[k], x[pivots[k] - 1]);
}

// By Householder's reflections, which also apply to the `extra` columns of b.
template <class T>
DEVICE void qr(Matrix<T> a, u32 rows, u32 columns, T* scales, Matrix<T> b, u32 extra) {
  using Real = decltype(magnitude(T()));
  for (u32 k = 0; k < min(rows, columns); k++) {
    const T head = a(k, k);
    Real largest = magnitude(head), squares = 0;
    share(k, rows, [&](u32 row) { largest = max(largest, magnitude(a(row, k))); });
    largest = over_block(largest, max<Real>);
    auto square = [&](T x) { return real(x) / largest * (real(x) / largest) + imaginary(x) / largest * (imaginary(x) / largest); };
    share(k + 1, rows, [&](u32 row) { squares += square(a(row, k)); });
    squares = block_sum(squares);
    const bool reflects = largest != 0 && (squares != 0 || imaginary(head) != 0);
    const T diagonal = -__builtin_elementwise_copysign(largest * sqrt(squares + square(head)), real(head));
    const T scale = reflects ? (diagonal - head) / diagonal : T(0);
    if (scales && !thread_in_block()) scales[k] = scale;
    if (!reflects) continue;
    share(k, rows, [&](u32 row) { a(row, k) = row == k ? diagonal : a(row, k) / (head - diagonal); });
    barrier();
    share(k + 1, columns + extra, [&](u32 column) {
      T* x = column < columns ? &a(0, column) : &b(0, column - columns);
      T along = x[k];
      for (u32 row = k + 1; row < rows; row++) along = along + conjugate(a(row, k)) * x[row];
      along = along * conjugate(scale);
      x[k] = x[k] - along;
      for (u32 row = k + 1; row < rows; row++) x[row] = x[row] - a(row, k) * along;
    });
    barrier();
  }
}

template <class T>
DEVICE void factorise(const Factorisation& f) {
  const u32 n = f.columns, blocks = __builtin_amdgcn_grid_size_x() / block_size();
  for (u32 member = block_index(); member < f.count; member += blocks) {
    const Matrix<T> a{((T**)f.a)[member], f.lda}, b{f.b ? ((T**)f.b)[member] : nullptr, f.ldb};
    int* pivots = f.pivots ? (int*)f.pivots + u64(member) * n : nullptr;
    u32 info = 0;
    switch (f.task) {
      case Task::Lu: info = lu(a, n, pivots); break;
      case Task::InvertFactors:
        info = first_zero(a, n);
        share(0, n, [&](u32 column) {
          for (u32 row = 0; row < n; row++) b(row, column) = T(row == column);
        });
        [[fallthrough]];
      case Task::Solve:
      case Task::SolveTransposed:
      case Task::SolveAdjoint:
        share(0, f.right_sides, [&](u32 column) { solve(a, n, pivots, &b(0, column), f.task == Task::InvertFactors ? Task::Solve : f.task); });
        break;
      case Task::Invert:
        share(0, n, [&](u32 row) {
          for (u32 column = 0; column < n; column++) b(row, column) = a(row, column);
        });
        barrier();
        info = invert(b, n);
        break;
      case Task::Qr:
      case Task::LeastSquares:
        qr(a, f.rows, n, f.task == Task::Qr ? b.data : nullptr, b, f.right_sides);
        if (f.task == Task::Qr || (info = first_zero(a, n))) break;
        share(0, f.right_sides, [&](u32 column) { substitute(a, &b(0, column), n, false, false); });
        break;
    }
    if (f.infos && !thread_in_block()) ((int*)f.infos)[member] = info;
  }
}

KERNEL(zluda_factorise_f32, Factorisation, factorise<float>)
KERNEL(zluda_factorise_f64, Factorisation, factorise<double>)
KERNEL(zluda_factorise_c32, Factorisation, factorise<Complex<float>>)
KERNEL(zluda_factorise_c64, Factorisation, factorise<Complex<double>>)
