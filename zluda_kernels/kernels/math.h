// Elementary functions. LLVM has the exponential and the logarithm only for floats.
#pragma once

#include "common.h"

template <class Real>
DEVICE Real abs(Real x) { return __builtin_elementwise_abs(x); }
template <class Real>
DEVICE Real sqrt(Real x) { return __builtin_elementwise_sqrt(x); }
template <class Real>
DEVICE Real floor(Real x) { return __builtin_elementwise_floor(x); }

constexpr double LN_2 = 0.6931471805599453, INFINITE = __builtin_inf();

// e^x - 1 by Taylor's series, for |x| up to ln(2) / 2.
template <class Real>
DEVICE Real expm1_near_zero(Real x) {
  Real sum = 1;
  UNROLL for (int n = sizeof(Real) == 8 ? 14 : 8; n > 1; n--) sum = 1 + sum * x * Real(1.0 / n);
  return sum * x;
}

DEVICE float exp(float x) { return __builtin_expf(x); }
DEVICE double exp(double x) {
  if (x != x) return x;
  x = min(max(x, -800.0), 800.0);
  double twos = __builtin_rint(x / LN_2);
  double rest = __builtin_fma(twos, -2.3190468138462996e-17, __builtin_fma(twos, -LN_2, x));
  return __builtin_ldexp(1 + expm1_near_zero(rest), int(twos));
}

DEVICE float log(float x) { return __builtin_logf(x); }
DEVICE double log(double x) {
  if (!(x > 0 && x < INFINITE)) return x == 0 ? -INFINITE : x > 0 ? x : __builtin_nan("");
  // With x = m * 2^twos and m near 1, log(m) is twice the inverse tanh of (m - 1) / (m + 1).
  int twos = __builtin_amdgcn_frexp_exp(x) - (__builtin_amdgcn_frexp_mant(x) < 0.7071);
  double m = __builtin_ldexp(x, -twos), z = (m - 1) / (m + 1), sum = 0;
  UNROLL for (int n = 23; n > 0; n -= 2) sum = sum * z * z + 1.0 / n;
  return twos * LN_2 + 2 * z * sum;
}

template <class Real>
DEVICE Real expm1(Real x) { return abs(x) < Real(LN_2 / 2) ? expm1_near_zero(x) : exp(x) - 1; }

template <class Real>
DEVICE Real sigmoid(Real x) { return 1 / (1 + exp(-x)); }

template <class Real>
DEVICE Real tanh(Real x) {
  Real fallen = expm1(-2 * abs(x));
  return __builtin_elementwise_copysign(fallen / (fallen + 2), x);
}

template <class Real>
DEVICE Real pow(Real base, Real power) {
  if (power == 0 || base == 1) return 1;
  Real magnitude = exp(power * log(floor(power) == power ? abs(base) : base));
  return base < 0 && floor(power / 2) * 2 != power ? -magnitude : magnitude;
}

// Within 1.5e-7, by formula 7.1.26 of Abramowitz and Stegun.
DEVICE float erf(float x) {
  float t = 1 / (1 + 0.3275911f * abs(x));
  float series = t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return __builtin_copysignf(1 - series * exp(-x * x), x);
}

// GELU's approximation by tanh is x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x^2)).
constexpr double GELU_LINEAR = 1.5957691216057308, GELU_CUBIC = GELU_LINEAR * 0.044715;

DEVICE float gelu_by_tanh(float x) {
  float power = x * (float(-GELU_LINEAR / LN_2) + float(-GELU_CUBIC / LN_2) * x * x);
  return x * __builtin_amdgcn_rcpf(1 + __builtin_amdgcn_exp2f(power));
}
