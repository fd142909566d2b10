// Tensors of any rank with their descriptors, and the CPU's convolution of them.
#pragma once

#include <cudnn.h>

#include <algorithm>
#include <functional>
#include <memory>

#include "../libraries/support.h"

using Dims = std::vector<int>;
enum Layout { channels_first, channels_last, with_gaps };

inline std::string brief(cudnnStatus_t status) {
  const std::string name = cudnnGetErrorString(status) + std::strlen("CUDNN_STATUS_");
  // cuDNN 9 has finer statuses, whose names start with their kind's.
  for (const char* kind : {"BAD_PARAM", "NOT_SUPPORTED"})
    if (name.rfind(kind, 0) == 0) return kind;
  return status ? name : "ok";
}

inline cudnnDataType_t data_type(Type type) {
  const cudnnDataType_t types[] = {CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE};
  return types[int(type)];
}

inline Type real_type(Type type) { return type == Type::f64 ? Type::f64 : Type::f32; }

template <class Visit>
void each_point(const Dims& dims, Visit visit) {
  Dims point(dims.size());
  for (int axis = 0; axis >= 0;) {
    visit(point);
    for (axis = dims.size() - 1; axis >= 0 && ++point[axis] == dims[axis]; axis--) point[axis] = 0;
  }
}

inline Random contents(1);
inline double any() { return contents.real(); }
inline double positive() { return 1 + contents.real() / 2; }
inline double unset() { return NAN; }

struct Tensor {
  // Its gaps hold `gap`.
  Tensor(Type type, Dims dims, Layout layout = channels_first, std::function<double()> element = any, double gap = 0.5)
      : type(type), layout(layout), dims(dims), strides(dims.size()) {
    Dims order;
    if (layout == channels_last) order.push_back(1);
    for (int axis = dims.size() - 1; axis >= 0; axis--)
      if (axis != 1 || layout != channels_last) order.push_back(axis);
    int step = 1;
    for (int axis : order) strides[axis] = step, step = step * dims[axis] + (layout == with_gaps);
    values.assign(step, gap);
    each_point(dims, [&](const Dims& point) { values[index(point)] = rounded(type, element()); });
    device = std::make_shared<DeviceArray>(type, values);
    CHECK(cudnnCreateTensorDescriptor(&descriptor));
    CHECK(cudnnSetTensorNdDescriptor(descriptor, data_type(type), dims.size(), dims.data(), strides.data()));
  }

  // A dimension of size 1 is broadcast.
  size_t index(const Dims& point) const {
    size_t sum = 0;
    for (size_t axis = 0; axis < dims.size(); axis++) sum += dims[axis] == 1 ? 0 : point[axis] * strides[axis];
    return sum;
  }
  double operator[](const Dims& point) const { return values[index(point)]; }
  void* data() const { return device->at(); }
  std::vector<double> read() const { return device->read(); }

  cudnnFilterDescriptor_t filter() const {
    cudnnFilterDescriptor_t made;
    CHECK(cudnnCreateFilterDescriptor(&made));
    CHECK(cudnnSetFilterNdDescriptor(made, data_type(type), layout == channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                     dims.size(), dims.data()));
    return made;
  }

  Type type;
  Layout layout;
  Dims dims, strides;
  std::vector<double> values;
  std::shared_ptr<DeviceArray> device;
  cudnnTensorDescriptor_t descriptor;
};

// A tensor as two arguments.
#define BOTH(tensor) (tensor).descriptor, (tensor).data()

enum Pass { forward, backward_data, backward_filter };

struct Geometry {
  Dims padding, stride, dilation;
  bool flipped = false;
  Dims end_padding = padding;

  Dims output(const Dims& x, const Dims& w) const {
    Dims y = {x[0], w[0]};
    for (size_t n = 0; n < padding.size(); n++)
      y.push_back((x[n + 2] + padding[n] + end_padding[n] - (w[n + 2] - 1) * dilation[n] - 1) / stride[n] + 1);
    return y;
  }
};

// For each element of the tensor that `pass` writes: its sum of products, and that of their magnitudes.
struct Sums {
  Sums(Pass pass, const Geometry& g, const Tensor& x, const Tensor& w, const Tensor& y) {
    const Tensor& result = pass == forward ? y : pass == backward_data ? x : w;
    exact.resize(result.values.size()), magnitude = exact, terms.resize(exact.size());
    const int per_group = w.dims[0] / (x.dims[1] / w.dims[1]);
    Dims taps = w.dims, in_x = x.dims;
    taps[0] = taps[1] = 1;
    each_point(y.dims, [&](const Dims& in_y) {
      each_point(taps, [&](Dims in_w) {
        for (size_t n = 2; n < taps.size(); n++) {
          in_x[n] = in_y[n] * g.stride[n - 2] - g.padding[n - 2] + (g.flipped ? taps[n] - 1 - in_w[n] : in_w[n]) * g.dilation[n - 2];
          if (in_x[n] < 0 || in_x[n] >= x.dims[n]) return;
        }
        in_x[0] = in_y[0], in_x[1] = in_y[1] / per_group * w.dims[1], in_w[0] = in_y[1];
        size_t i = x.index(in_x), j = w.index(in_w), k = y.index(in_y);
        for (int c = 0; c < w.dims[1]; c++, i += x.strides[1], j += w.strides[1]) {
          const double term = (pass == backward_data ? 1 : x.values[i]) * (pass == backward_filter ? 1 : w.values[j]) * (pass == forward ? 1 : y.values[k]);
          const size_t at = pass == forward ? k : pass == backward_data ? i : j;
          exact[at] += term, magnitude[at] += std::fabs(term), terms[at]++;
        }
      });
    });
  }

  // `activation(alpha * sum + addend)`, for an activation that magnifies no error.
  Expectation expect(const Tensor& result, double alpha, std::function<double(const Dims&)> addend, bool has_relu = false) const {
    Expectation expected(result.values);
    each_point(result.dims, [&](const Dims& point) {
      const size_t at = result.index(point);
      const double old = addend(point), value = alpha * exact[at] + old;
      expected.values[at] = has_relu ? std::max(value, 0.0) : value;
      expected.bounds[at] = error_bound(real_type(result.type), result.type, terms[at], std::fabs(alpha) * magnitude[at] + 4, value, old);
    });
    return expected;
  }

  std::vector<double> exact, magnitude;
  std::vector<int> terms;
};
