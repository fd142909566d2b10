// Functions of up to three arrays, element by element; and reductions.

#include "walk.h"

enum class Function : u32 {
  Constant, Identity, Add, AddSquare, Subtract, Multiply, Divide, Modulo, Power, Maximum, Minimum,
  Absolute, Ceiling, Floor, Negate, Complement, Reciprocal, SquareRoot, InverseSquareRoot, Exponential, Logarithm,
  Sine, Cosine, Tangent, Erf,
  Equal, Unequal, Greater, GreaterOrEqual, Less, LessOrEqual, And, Or, Not, Select,
  Relu, Tanh, Sigmoid, Elu, Gelu, GeluByTanh, Softplus, Swish,
  ReluGradient, TanhGradient, SigmoidGradient, EluGradient, GeluGradient, GeluByTanhGradient, SoftplusGradient, SwishGradient,
  TanhGradientByResult, SigmoidGradientByResult, EluGradientByResult,
};

struct Pointwise {
  Walk<4> walk;
  Array inputs[3];
  double scales[3], parameters[3];
  Output output;
  Function function;
  u32 ignores_nan;
};

// A gradient takes the activation's input as x, the gradient of its result as y, and that result as z.
template <class Real>
DEVICE Real apply(const Pointwise& p, Real x, Real y, Real z) {
  const Real first = p.parameters[0], second = p.parameters[1], third = p.parameters[2];
  auto most = [&](Real a, Real b) { return p.ignores_nan ? __builtin_elementwise_max(a, b) : larger(a, b); };
  auto normal = [&] { return (1 + Real(erf(float(x * Real(0.7071067811865476))))) / 2; };
  auto logistic = [&] { return sigmoid(x * (Real(GELU_LINEAR) + Real(GELU_CUBIC) * x * x)); };
  switch (p.function) {
    case Function::Constant: return first;
    case Function::Identity: return x;
    case Function::Add: return x + y;
    case Function::AddSquare: return x + y * y;
    case Function::Subtract: return x - y;
    case Function::Multiply: return x * y;
    case Function::Divide: return x / y;
    case Function::Modulo: return __builtin_elementwise_fma(-__builtin_elementwise_trunc(x / y), y, x);
    case Function::Power: return pow(x, y);
    case Function::Maximum: return most(x, y);
    case Function::Minimum: return -most(-x, -y);
    case Function::Absolute: return abs(x);
    case Function::Ceiling: return -floor(-x);
    case Function::Floor: return floor(x);
    case Function::Negate: return -x;
    case Function::Complement: return 1 - x;
    case Function::Reciprocal: return 1 / x;
    case Function::SquareRoot: return sqrt(x);
    case Function::InverseSquareRoot: return 1 / sqrt(x);
    case Function::Exponential: return exp(x);
    case Function::Logarithm: return log(x);
    case Function::Sine: return __builtin_sinf(x);
    case Function::Cosine: return __builtin_cosf(x);
    case Function::Tangent: return __builtin_sinf(x) / __builtin_cosf(x);
    case Function::Erf: return erf(float(x));
    case Function::Equal: return x == y;
    case Function::Unequal: return x != y;
    case Function::Greater: return x > y;
    case Function::GreaterOrEqual: return x >= y;
    case Function::Less: return x < y;
    case Function::LessOrEqual: return x <= y;
    case Function::And: return x != 0 && y != 0;
    case Function::Or: return x != 0 || y != 0;
    case Function::Not: return x == 0;
    case Function::Select: return z != 0 ? x : y;
    case Function::Relu: return third != 0 && x < first ? first + third * (x - first) : -most(-most(x, first), -second);
    case Function::Tanh: return tanh(x);
    case Function::Sigmoid: return sigmoid(x);
    case Function::Elu: return x > 0 ? x : first * expm1(x);
    case Function::Gelu: return x * normal();
    case Function::GeluByTanh: return x * logistic();
    case Function::Softplus: return (larger<Real>(first * x, 0) + log(1 + exp(-abs(first * x)))) / first;
    case Function::Swish: return x * sigmoid(first * x);
    case Function::ReluGradient: return x > first ? (x < second ? y : 0) : third != 0 ? third * y : 0;
    case Function::TanhGradient: z = tanh(x); [[fallthrough]];
    case Function::TanhGradientByResult: return y * (1 - z * z);
    case Function::SigmoidGradient: z = sigmoid(x); [[fallthrough]];
    case Function::SigmoidGradientByResult: return y * z * (1 - z);
    case Function::EluGradient: return x > 0 ? y : y * first * exp(x);
    case Function::EluGradientByResult: return x > 0 ? y : y * (z + first);
    case Function::GeluGradient: return y * (normal() + x * Real(0.3989422804014327) * exp(-x * x / 2));
    case Function::GeluByTanhGradient:
      z = logistic();
      return y * (z + x * z * (1 - z) * (Real(GELU_LINEAR) + Real(3 * GELU_CUBIC) * x * x));
    case Function::SoftplusGradient: return y * sigmoid(first * x);
    case Function::SwishGradient:
      z = sigmoid(first * x);
      return y * (z + first * x * z * (1 - z));
  }
}

template <class Real>
DEVICE void pointwise(const Pointwise& p) {
  if (thread_index() >= p.walk.count) return;
  const auto at = p.walk.at(thread_index());
  Real in[3] = {};
  UNROLL for (u32 n = 0; n < 3; n++)
    if (p.inputs[n].address && p.scales[n] != 0) in[n] = Real(p.scales[n]) * p.inputs[n].get<Real>(at[n]);
  p.output.put(at[3], apply(p, in[0], in[1], in[2]));
}
REAL_KERNELS(pointwise, Pointwise)

enum class Reducer : u32 { Sum, Product, Minimum, Maximum, LargestMagnitude, Mean, Norm1, Norm2, ProductOfNonZeros };

struct Reduction {
  Slices<3> slices;  // over the input, the output and the list of positions
  Array input;
  Output output;
  u64 positions;  // where each extreme lies in its slice, if wanted
  Reducer reducer;
  u32 ignores_nan;
};

template <class Real>
DEVICE void reduce(const Reduction& r) {
  using enum Reducer;
  struct Partial {
    Real value;
    u32 position;
  };
  const bool seeks = r.reducer == Minimum || r.reducer == Maximum || r.reducer == LargestMagnitude;
  const bool multiplies = r.reducer == Product || r.reducer == ProductOfNonZeros;
  auto combine = [&](Partial a, Partial b) -> Partial {
    if (!seeks) return {multiplies ? a.value * b.value : a.value + b.value, 0};
    const bool is_nan[] = {a.value != a.value, b.value != b.value};
    const bool takes_b = is_nan[0] != is_nan[1] ? is_nan[0] == bool(r.ignores_nan)
                                                : b.value > a.value || (!(a.value > b.value) && b.position < a.position);
    return {takes_b ? +b.value : +a.value, takes_b ? +b.position : +a.position};
  };
  r.slices.each([&](u32, auto start) {
    Partial total{seeks ? Real(-INFINITE) : multiplies, ~0u};
    r.slices.each_point(start, [&](u32 point, auto at) {
      Real x = r.input.get<Real>(at[0]);
      if (r.reducer == LargestMagnitude || r.reducer == Norm1) x = abs(x);
      if (r.reducer == Norm2) x *= x;
      if (r.reducer == Minimum) x = -x;
      if (r.reducer == ProductOfNonZeros && x == 0) x = 1;
      total = combine(total, {x, point});
    });
    const auto [value, position] = over_block(total, combine);
    if (thread_in_block()) return;
    r.output.put(start[1], r.reducer == Minimum ? -value : r.reducer == Norm2 ? sqrt(value) : r.reducer == Mean ? value / r.slices.within.count : value);
    if (r.positions) ((Global<u32>*)r.positions)[start[2]] = position;
  });
}
REAL_KERNELS(reduce, Reduction)
