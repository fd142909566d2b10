// Checks `cudnnConvolutionForward` against a CPU computation. Arguments name the groups to run.
// Whatever a call must not read holds NaN, and whatever it must not write is compared afterwards.
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <future>
#include <memory>

#include "../libraries/support.h"

namespace {

enum Layout { nchw, nhwc, nchw_with_gaps, nhwc_with_gaps, scattered };
enum Workspace { as_queried, none, too_small };

struct Case {
  Type type;
  int batch, inputs, outputs;
  std::array<int, 2> size, filter, padding = {0, 0}, stride = {1, 1}, dilation = {1, 1};
  Layout x = nchw, w = nchw, y = nchw;
  double alpha = 1, beta = 0;
  int groups = 1;
  bool flipped = false;
  Workspace workspace = as_queried;
  int stated_groups = 0;  // for the descriptor, if not `groups`

  int output_size(int axis) const {
    return (size[axis] + 2 * padding[axis] - (filter[axis] - 1) * dilation[axis] - 1) / stride[axis] + 1;
  }
  std::string describe() const {
    char text[300];
    std::snprintf(text, sizeof text,
                  "type %d batch %d channels %d to %d size %dx%d filter %dx%d padding %dx%d stride %dx%d dilation %dx%d "
                  "layouts %d%d%d alpha %g beta %g groups %d flipped %d workspace %d",
                  int(type), batch, inputs, outputs, size[0], size[1], filter[0], filter[1], padding[0], padding[1],
                  stride[0], stride[1], dilation[0], dilation[1], x, w, y, alpha, beta, groups, flipped, workspace);
    return text;
  }
};

// A four-dimensional array on the host.
struct Tensor {
  Tensor(Layout layout, std::array<int, 4> dims) : dims(dims) {
    // The dimensions from innermost to outermost, and the unused elements after each.
    const int orders[][4] = {{3, 2, 1, 0}, {1, 3, 2, 0}, {3, 2, 1, 0}, {1, 3, 2, 0}, {2, 0, 3, 1}};
    const int gaps[][4] = {{0, 0, 0, 0}, {0, 0, 0, 0}, {0, 3, 5, 0}, {2, 0, 4, 0}, {1, 2, 3, 0}};
    int step = layout == scattered ? 2 : 1;
    for (int i = 0; i < 4; i++) {
      strides[orders[layout][i]] = step;
      step = step * dims[orders[layout][i]] + gaps[layout][i];
    }
    values.resize(step + 1);
  }
  size_t index(int n, int c, int h, int w) const {
    return n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3];
  }
  template <class Visit>
  void each(Visit visit) const {
    for (int n = 0; n < dims[0]; n++)
      for (int c = 0; c < dims[1]; c++)
        for (int h = 0; h < dims[2]; h++)
          for (int w = 0; w < dims[3]; w++) visit(n, c, h, w);
  }
  template <class Element>
  void fill(double gaps, Element element) {
    std::fill(values.begin(), values.end(), gaps);
    each([&](int n, int c, int h, int w) { values[index(n, c, h, w)] = element(c); });
  }
  std::array<int, 4> dims, strides;
  std::vector<double> values;
};

Expectation convolve(const Case& t, const Tensor& x, const Tensor& w, const Tensor& y) {
  Expectation expected(y.values);
  y.each([&](int n, int k, int p, int q) {
    size_t at = y.index(n, k, p, q);
    const double old = t.beta ? t.beta * y.values[at] : 0;
    double exact = old, magnitude = std::fabs(old);
    int first_channel = k / (t.outputs / t.groups) * w.dims[1];
    for (int r = 0; r < t.filter[0]; r++)
      for (int s = 0; s < t.filter[1]; s++) {
        int row = p * t.stride[0] - t.padding[0] + (t.flipped ? t.filter[0] - 1 - r : r) * t.dilation[0];
        int column = q * t.stride[1] - t.padding[1] + (t.flipped ? t.filter[1] - 1 - s : s) * t.dilation[1];
        if (row < 0 || row >= t.size[0] || column < 0 || column >= t.size[1]) continue;
        for (int c = 0; c < w.dims[1]; c++) {
          double term = t.alpha * x.values[x.index(n, first_channel + c, row, column)] * w.values[w.index(k, c, r, s)];
          exact += term;
          magnitude += std::fabs(term);
        }
      }
    expected.values[at] = exact;
    expected.bounds[at] = error_bound(t.type == Type::f64 ? Type::f64 : Type::f32, t.type,
                                      w.dims[1] * t.filter[0] * t.filter[1], magnitude, exact, old);
  });
  return expected;
}

thread_local cudnnHandle_t handle;
thread_local cudnnTensorDescriptor_t x_descriptor, y_descriptor;
thread_local cudnnFilterDescriptor_t w_descriptor;
thread_local cudnnConvolutionDescriptor_t descriptor;
thread_local int cases, declined;

void create_objects() {
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnCreateTensorDescriptor(&x_descriptor));
  CHECK(cudnnCreateTensorDescriptor(&y_descriptor));
  CHECK(cudnnCreateFilterDescriptor(&w_descriptor));
  CHECK(cudnnCreateConvolutionDescriptor(&descriptor));
}

void set_descriptors(const Case& t, const Tensor& x, const Tensor& w, const Tensor& y) {
  const cudnnDataType_t types[] = {CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE};
  cudnnDataType_t type = types[int(t.type)];
  CHECK(cudnnSetTensorNdDescriptor(x_descriptor, type, 4, x.dims.data(), x.strides.data()));
  CHECK(cudnnSetTensorNdDescriptor(y_descriptor, type, 4, y.dims.data(), y.strides.data()));
  CHECK(cudnnSetFilterNdDescriptor(w_descriptor, type, t.w == nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, 4, w.dims.data()));
  CHECK(cudnnSetConvolutionNdDescriptor(descriptor, 2, t.padding.data(), t.stride.data(), t.dilation.data(),
                                        t.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION,
                                        t.type == Type::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
  CHECK(cudnnSetConvolutionGroupCount(descriptor, t.stated_groups ? t.stated_groups : t.groups));
  CHECK(cudnnSetConvolutionMathType(descriptor, size_of(t.type) == 2 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
}

template <class Input, class Weight>
bool check(const Case& t, Input input, Weight weight) {
  Random random(cases++);
  Tensor x(t.x, {t.batch, t.inputs, t.size[0], t.size[1]});
  Tensor w(t.w, {t.outputs, t.inputs / t.groups, t.filter[0], t.filter[1]});
  Tensor y(t.y, {t.batch, t.outputs, t.output_size(0), t.output_size(1)});
  x.fill(NAN, input);
  w.fill(NAN, weight);
  y.fill(77, [&](int) { return t.beta ? rounded(t.type, random.real()) : NAN; });
  set_descriptors(t, x, w, y);

  auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  size_t bytes = 0;
  cudnnStatus_t status =
      cudnnGetConvolutionForwardWorkspaceSize(handle, x_descriptor, w_descriptor, descriptor, y_descriptor, algorithm, &bytes);
  if (t.workspace != as_queried) {
    algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;  // which needs none
    bytes = t.workspace == none ? 0 : bytes / 3;
  }
  const size_t guard = 4096;
  char* workspace;
  CHECK(cudaMalloc(reinterpret_cast<void**>(&workspace), bytes + guard));
  CHECK(cudaMemset(workspace, 0xff, std::min<size_t>(bytes, 1 << 20)));
  CHECK(cudaMemset(workspace + bytes, 0xff, guard));
  DeviceArray on_x(t.type, x.values), on_w(t.type, w.values), on_y(t.type, y.values);

  Type scalar = t.type == Type::f64 ? Type::f64 : Type::f32;
  if (!status)
    status = cudnnConvolutionForward(handle, Scalar(scalar, t.alpha).bytes, x_descriptor, on_x.at(), w_descriptor, on_w.at(),
                                     descriptor, algorithm, bytes ? workspace : nullptr, bytes, Scalar(scalar, t.beta).bytes,
                                     y_descriptor, on_y.at());
  cudaStream_t stream;
  CHECK(cudnnGetStream(handle, &stream));
  std::vector<double> actual = on_y.read(stream);
  std::vector<char> after(guard);
  CHECK(cudaMemcpy(after.data(), workspace + bytes, guard, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(workspace));

  if (on_nvidia && std::strstr(cudnnGetErrorString(status), "NOT_SUPPORTED")) return ++declined;
  if (status || after != std::vector<char>(guard, char(0xff))) {
    std::printf("%s: %s\n", t.describe().c_str(), status ? cudnnGetErrorString(status) : "wrote past the workspace");
    return false;
  }
  return convolve(t, x, w, y).met_by(actual, t.describe());
}

bool check(const Case& t) {
  Random random(cases + 1000);
  auto element = [&](int) { return rounded(t.type, random.real()); };
  return check(t, element, element);
}

Case same_size(Type type, Layout layout, int batch, int inputs, int outputs, int size, int filter, double beta = 0) {
  return {type, batch, inputs, outputs, {size, size}, {filter, filter}, {filter / 2, filter / 2}, {1, 1}, {1, 1},
          layout, layout, layout, 1, beta};
}

// Every mix of layouts, for a filter that needs patches and one that does not.
int layouts() {
  int failures = 0, turn = 0;
  for (Type type : {Type::f32, Type::f16})
    for (int filter : {1, 3})
      for (Layout x : {nchw, nhwc, nchw_with_gaps, nhwc_with_gaps, scattered})
        for (Layout w : {nchw, nhwc})
          for (Layout y : {nchw, nhwc, nchw_with_gaps, nhwc_with_gaps, scattered}) {
            Case t = same_size(type, x, 2, 8, 6, 4, filter, turn++ % 3 ? 0 : -0.5);
            t.w = w, t.y = y, t.size[1] = 5;
            failures += !check(t);
          }
  return failures;
}

int random_cases(Type type, int count, bool packed_nchw) {
  Random random(count + int(type));
  int failures = 0;
  for (int i = 0; i < count; i++) {
    int groups = random.pick({1, 1, 1, 2, 5});
    auto channels = [&] { return groups * random.pick({1, 2, 8, random.between(1, 12)}); };
    Case t{type, random.between(1, 3), channels(), channels()};
    t.groups = groups;
    for (int axis : {0, 1}) {
      t.filter[axis] = i % 4 ? random.between(1, 4) : 1;
      t.padding[axis] = random.pick({0, 0, t.filter[axis] / 2, 3});
      t.stride[axis] = random.pick({1, 1, 2, 3});
      t.dilation[axis] = random.pick({1, 1, 2});
      t.size[axis] = std::max(1, (t.filter[axis] - 1) * t.dilation[axis] + 1 - 2 * t.padding[axis]) + random.pick({0, 3, 8});
    }
    if (!packed_nchw) {
      t.x = Layout(random.between(1, 4));
      t.w = Layout(random.between(0, 1));
      t.y = Layout(random.between(0, 4));
      if (i % 2) t.x = t.w = t.y = nhwc;
      t.flipped = random.between(0, 1);
    }
    t.alpha = random.pick({1.0, 1.0, -0.75, 2.5});
    t.beta = random.pick({0.0, 0.0, 1.0, -1.5});
    t.workspace = random.pick({as_queried, as_queried, none, too_small});
    failures += !check(t);
  }
  return failures;
}

// Each pair of alpha and beta, on one shape, so that later calls meet the plans of earlier ones.
int scaling() {
  int failures = 0;
  for (Type type : {Type::f32, Type::f16})
    for (Layout layout : {nchw, nhwc})
      for (double alpha : {1.0, 0.0, -2.0})
        for (double beta : {0.0, 1.0, 0.25})
          for (Workspace workspace : {as_queried, none}) {
            Case t = same_size(type, layout, 2, 8, 6, 4, 3, beta);
            t.alpha = alpha, t.workspace = workspace;
            failures += !check(t);
          }
  return failures;
}

// A sum in halves stops growing at 2048 when 1/32 is added, even 16 terms at a time; and a sum
// beyond the largest half must survive until alpha has scaled it.
int sums() {
  int failures = 0;
  for (Layout layout : {nchw, nhwc})
    for (int filter : {1, 3})
      for (int outputs : {1, 32}) {
        Case t = same_size(Type::f16, layout, 1, 512, outputs, 4, filter);
        failures += !check(t, [](int c) { return c ? 1.0 / 32 : 2048; }, [](int) { return 1; });
        t.alpha = 1.0 / 1024;
        failures += !check(t, [](int) { return 64; }, [](int) { return 8; });
      }
  return failures;
}

// cuDNN counts groups by the channels of the input and the filter, whatever the descriptor states.
int stated_groups() {
  int failures = 0;
  for (int groups : {1, 2}) {
    Case t = same_size(Type::f32, nchw, 2, 8, 8, 4, 3);
    t.groups = groups, t.stated_groups = 3 - groups;
    failures += !check(t);
  }
  return failures;
}

// The handle moves between streams that do not wait for one another.
int streams() {
  cudaStream_t own;
  CHECK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  int failures = 0;
  for (cudaStream_t stream : {own, cudaStreamPerThread, cudaStreamLegacy, own, cudaStream_t{}})
    for (Layout layout : {nchw, nhwc}) {
      CHECK(cudnnSetStream(handle, stream));
      Case t = same_size(Type::f32, layout, 2, 8, 6, 4, 3, 1);
      t.workspace = none;
      failures += !check(t);
    }
  CHECK(cudaStreamDestroy(own));
  return failures;
}

// Two streams that do not wait for one another queue convolutions on one handle, with no workspace.
// Their inputs differ, so a product that read the other stream's windows is wrong.
int overlapping_streams() {
  const Case t = same_size(Type::f32, nhwc, 2, 64, 8, 24, 3);
  Tensor x(nhwc, {t.batch, t.inputs, 24, 24}), w(nhwc, {t.outputs, t.inputs, 3, 3}), y(nhwc, {t.batch, t.outputs, 24, 24});
  set_descriptors(t, x, w, y);
  w.fill(NAN, [](int) { return 1; });
  DeviceArray on_w(t.type, w.values);
  struct Lane {
    cudaStream_t stream;
    Expectation expected;
    std::unique_ptr<DeviceArray> x, y;
  };
  std::vector<Lane> lanes;
  for (double value : {1, 2}) {
    x.fill(NAN, [&](int) { return value; });
    lanes.push_back({nullptr, convolve(t, x, w, y), std::make_unique<DeviceArray>(t.type, x.values),
                     std::make_unique<DeviceArray>(t.type, y.values)});
    CHECK(cudaStreamCreateWithFlags(&lanes.back().stream, cudaStreamNonBlocking));
  }
  const float one = 1, zero = 0;
  int failures = 0;
  for (int round = 0; round < 3; round++) {
    for (Lane& lane : lanes) {
      CHECK(cudnnSetStream(handle, lane.stream));
      CHECK(cudnnConvolutionForward(handle, &one, x_descriptor, lane.x->at(), w_descriptor, on_w.at(), descriptor,
                                    CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, y_descriptor, lane.y->at()));
    }
    for (Lane& lane : lanes) failures += !lane.expected.met_by(lane.y->read(lane.stream), "overlapping streams");
  }
  CHECK(cudnnSetStream(handle, nullptr));
  for (Lane& lane : lanes) CHECK(cudaStreamDestroy(lane.stream));
  return failures;
}

// Threads plan and run the same convolutions at once, each on a handle of its own.
int threads() {
  auto work = [] {
    create_objects();
    CHECK(cudnnSetStream(handle, cudaStreamPerThread));
    int failures = scaling();
    CHECK(cudnnDestroy(handle));
    return failures;
  };
  std::future<int> results[3];
  for (auto& result : results) result = std::async(std::launch::async, work);
  return results[0].get() + results[1].get() + results[2].get();
}

// Windows of more than 128 MiB: of many images, and of one.
int large() {
  Case many = same_size(Type::f32, nhwc, 5, 40, 2, 92, 5), one = same_size(Type::f32, nchw, 1, 40, 2, 190, 5, 1);
  return !check(many) + !check(one);
}

// The layers of a small Go network on a 9x9 board.
int network(Type type, Layout layout) {
  Case first = same_size(type, layout, 1, 22, 96, 9, 5);
  first.x = nhwc;
  int failures = !check(first);
  for (int batch : {1, 2})
    failures += !check(same_size(type, layout, batch, 96, 32, 9, 3)) + !check(same_size(type, layout, batch, 64, 96, 9, 3, 1)) +
                !check(same_size(type, layout, batch, 96, 32, 9, 1)) + !check(same_size(type, layout, batch, 32, 1, 9, 1));
  return failures;
}

}  // namespace

int main(int argc, char** argv) {
  // As a program's static objects do, this destroys the handle after CUDA's own exit handlers.
  std::atexit([] { cudnnDestroy(handle); });
  create_objects();
  int status = run_groups(
      argc, argv,
      {{"layouts", layouts},
       {"scaling", scaling},
       {"sums", sums},
       {"stated-groups", stated_groups},
       {"streams", streams},
       {"overlapping-streams", overlapping_streams},
       {"threads", threads},
       {"large", large},
       {"random", [] { return random_cases(Type::f32, 60, false) + random_cases(Type::f16, 60, false); }},
       {"random-nchw", [] { return random_cases(Type::f32, 12, true) + random_cases(Type::f16, 12, true); }},
       {"other-types", [] { return random_cases(Type::f64, 10, false) + random_cases(Type::bf16, 10, false); }},
       {"network-f32", [] { return network(Type::f32, nchw) + network(Type::f32, nhwc); }},
       {"network-f16", [] { return network(Type::f16, nchw) + network(Type::f16, nhwc); }},
       // Large enough for MIOpen to rank a Winograd solver first.
       {"winograd", [] { return int(!check(same_size(Type::f32, nchw, 16, 96, 96, 19, 3, 1))); }}});
  if (on_nvidia) std::printf("%d of %d cases declined\n", declined, cases);
  return status;
}
