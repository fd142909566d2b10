// Softmax, batch normalisation and local response normalisation, with their gradients.

#include "walk.h"

struct Softmax {
  Slices<3> slices;
  Array values, gradient;  // x, or for the gradient y and dy
  Output output;
  u32 is_logarithm;
};

template <class Real>
DEVICE void softmax(const Softmax& s) {
  s.slices.each([&](u32, auto start) {
    auto each = [&](auto visit) { s.slices.each_point(start, [&](u32, auto at) { visit(s.values.get<Real>(at[0]), at); }); };
    Real sum = 0;
    if (s.gradient.address) {
      each([&](Real y, auto at) { sum += s.gradient.get<Real>(at[1]) * (s.is_logarithm ? 1 : y); });
      sum = block_sum(sum);
      each([&](Real y, auto at) {
        const Real dy = s.gradient.get<Real>(at[1]);
        s.output.put(at[2], s.is_logarithm ? dy - exp(y) * sum : y * (dy - sum));
      });
      return;
    }
    Real top = -INFINITE;
    each([&](Real x, auto) { top = max(top, x); });
    top = over_block(top, max<Real>);
    each([&](Real x, auto) { sum += exp(x - top); });
    sum = block_sum(sum);
    each([&](Real x, auto at) { s.output.put(at[2], s.is_logarithm ? x - top - log(sum) : exp(x - top) / sum); });
  });
}
REAL_KERNELS(softmax, Softmax)

// What a pass does not use, or the caller does not want, has the address 0.
struct BatchNorm {
  enum { PARAMETER, X, Y, DY, RESULT, ADDEND };
  Slices<6> slices;
  Array x, y, dy;
  Output result;  // y, or dx
  Array addend;   // added before the activation, or that addend's gradient
  Array scale, bias, running_mean, running_variance, saved_mean, saved_inverse_deviation;
  Output scale_gradient, bias_gradient;
  double epsilon, momentum;
  u32 has_relu;

  template <class Real>
  DEVICE void normalise(Walk<6>::Offsets at, Real mean, Real inverse_deviation) const {
    Real y = (x.get<Real>(at[X]) - mean) * inverse_deviation * scale.get<Real>(at[PARAMETER]) + bias.get<Real>(at[PARAMETER]);
    if (addend.address) y += addend.get<Real>(at[ADDEND]);
    result.put(at[RESULT], has_relu ? larger<Real>(y, 0) : y);
  }

  template <class Real>
  struct Moments {
    Real mean, variance;
  };

  // In two passes, as the mean of the squares would cancel.
  template <class Real>
  DEVICE Moments<Real> moments(Walk<6>::Offsets start) const {
    Real sum = 0, squares = 0;
    slices.each_point(start, [&](u32, auto at) { sum += x.get<Real>(at[X]); });
    const Real mean = block_sum(sum) / slices.within.count;
    slices.each_point(start, [&](u32, auto at) {
      const Real deviation = x.get<Real>(at[X]) - mean;
      squares += deviation * deviation;
    });
    return {mean, block_sum(squares) / slices.within.count};
  }
};

// Each slice is one point here, and a thread takes it.
template <class Real>
DEVICE void batch_norm_infer(const BatchNorm& b) {
  if (thread_index() >= b.slices.across.count) return;
  const auto at = b.slices.across.at(thread_index());
  const Real variance = b.running_variance.get<Real>(at[b.PARAMETER]);
  b.normalise(at, b.running_mean.get<Real>(at[b.PARAMETER]), 1 / sqrt(variance + Real(b.epsilon)));
}
REAL_KERNELS(batch_norm_infer, BatchNorm)

template <class Real>
DEVICE void batch_norm_train(const BatchNorm& b) {
  b.slices.each([&](u32, auto start) {
    const auto [mean, variance] = b.moments<Real>(start);
    const Real inverse_deviation = 1 / sqrt(variance + Real(b.epsilon)), count = b.slices.within.count;
    b.slices.each_point(start, [&](u32, auto at) { b.normalise(at, mean, inverse_deviation); });
    if (thread_in_block()) return;
    const int parameter = start[b.PARAMETER];
    if (b.saved_mean.address) {
      b.saved_mean.set(parameter, mean);
      b.saved_inverse_deviation.set(parameter, inverse_deviation);
    }
    if (b.running_mean.address) {
      Output{b.running_mean, b.momentum, 1 - b.momentum}.put(parameter, mean);
      Output{b.running_variance, b.momentum, 1 - b.momentum}.put(parameter, variance * count / (count - 1));
    }
  });
}
REAL_KERNELS(batch_norm_train, BatchNorm)

template <class Real>
DEVICE void batch_norm_gradient(const BatchNorm& b) {
  b.slices.each([&](u32, auto start) {
    const int parameter = start[b.PARAMETER];
    Real mean, inverse_deviation;
    if (b.saved_mean.address) {
      mean = b.saved_mean.get<Real>(parameter), inverse_deviation = b.saved_inverse_deviation.get<Real>(parameter);
    } else {
      const auto moments = b.moments<Real>(start);
      mean = moments.mean, inverse_deviation = 1 / sqrt(moments.variance + Real(b.epsilon));
    }
    const Real scale = b.scale.get<Real>(parameter), count = b.slices.within.count;
    auto each = [&](auto visit) {
      b.slices.each_point(start, [&](u32, auto at) {
        const Real normal = (b.x.get<Real>(at[b.X]) - mean) * inverse_deviation;
        const bool is_cut = b.has_relu && !((b.y.address ? b.y.get<Real>(at[b.Y]) : normal * scale + b.bias.get<Real>(parameter)) > 0);
        visit(normal, is_cut ? 0 : b.dy.get<Real>(at[b.DY]), at);
      });
    };
    Real of_scale = 0, of_bias = 0;
    each([&](Real normal, Real dy, auto) { of_scale += dy * normal, of_bias += dy; });
    of_scale = block_sum(of_scale), of_bias = block_sum(of_bias);
    each([&](Real normal, Real dy, auto at) {
      b.result.put(at[b.RESULT], scale * inverse_deviation * (dy - (of_bias + normal * of_scale) / count));
      if (b.addend.address) b.addend.set(at[b.ADDEND], dy);
    });
    if (thread_in_block()) return;
    b.scale_gradient.put(parameter, of_scale);
    b.bias_gradient.put(parameter, of_bias);
  });
}
REAL_KERNELS(batch_norm_gradient, BatchNorm)

// y = x * (bias + scale * the sum of squares over neighbouring channels) ^ -power
struct ResponseNorm {
  enum { CHANNEL, X, DY, RESULT };
  Walk<4> walk;
  Array x, dy;
  Output result;
  double bias, scale, power;
  int channels, before, after, x_stride, dy_stride;
};

template <class Real>
DEVICE void response_norm(const ResponseNorm& r) {
  if (thread_index() >= r.walk.count) return;
  const auto at = r.walk.at(thread_index());
  const int own = at[r.CHANNEL];
  auto x = [&](int channel) { return r.x.get<Real>(at[r.X] + (channel - own) * r.x_stride); };
  auto divisor = [&](int centre) {
    Real squares = 0;
    for (int c = max(centre - r.before, 0); c <= min(centre + r.after, r.channels - 1); c++) squares += x(c) * x(c);
    return Real(r.bias) + Real(r.scale) * squares;
  };
  const Real factor = pow(divisor(own), Real(-r.power));
  if (!r.dy.address) return r.result.put(at[r.RESULT], x(own) * factor);
  Real through_others = 0;
  for (int c = max(own - r.after, 0); c <= min(own + r.before, r.channels - 1); c++)
    through_others += r.dy.get<Real>(at[r.DY] + (c - own) * r.dy_stride) * x(c) * pow(divisor(c), Real(-r.power - 1));
  r.result.put(at[r.RESULT], r.dy.get<Real>(at[r.DY]) * factor - Real(2 * r.scale * r.power) * x(own) * through_others);
}
REAL_KERNELS(response_norm, ResponseNorm)
