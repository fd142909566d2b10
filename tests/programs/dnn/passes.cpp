// Checks each pass of a convolution in two and three dimensions, its fused form and the searches
// for an algorithm, against the CPU. Arguments name the groups to run.
#include "tensors.h"

namespace {

cudnnHandle_t handle;
int cases, declined;

struct Case {
  Pass pass;
  Type type;
  Dims x, w;
  Geometry geometry;
  std::vector<Layout> layouts = {channels_first, channels_first, channels_first};
  double alpha = 1, beta = 0;
  enum { plain, searched, searched_in_place, with_bias, with_bias_and_relu } form = plain;
  bool has_workspace = true;

  std::string describe() const {
    std::string text = "case " + std::to_string(cases);
    for (const Dims& dims : {Dims{pass, int(type), form, geometry.flipped}, Dims(layouts.begin(), layouts.end()), x, w, geometry.padding, geometry.stride, geometry.dilation}) {
      text += " /";
      for (int number : dims) text += " " + std::to_string(number);
    }
    return text;
  }
};

// The best algorithm of a search, which must list working ones first, fastest first.
template <class Result, class Search>
auto best_of(Search search) {
  Result results[10];
  int count = 0;
  CHECK(search(10, &count, results));
  CHECK(count < 1 || (!on_nvidia && (results[0].status || !(results[0].time > 0))));
  for (int i = 1; i < count; i++) CHECK(!results[i].status && (results[i - 1].status || results[i].time < results[i - 1].time));
  return results[0].algo;
}
#define BEST(Result, function, ...) best_of<Result>([&](auto... results) { return function(handle, __VA_ARGS__, results...); })
#define BEST_IN_PLACE(Result, function, ...) \
  best_of<Result>([&](auto... results) { return function(handle, __VA_ARGS__, results..., workspace, room); })

bool check(const Case& t) {
  cases++;
  const Geometry& g = t.geometry;
  const bool is_fused = t.form >= Case::with_bias;
  auto tensor = [&](Pass written_by, const Dims& dims, Layout layout) {
    const bool is_result = t.pass == written_by;
    return Tensor(t.type, dims, layout, is_result && (is_fused || !t.beta) ? unset : any, is_result ? 77 : NAN);
  };
  const Tensor x = tensor(backward_data, t.x, t.layouts[0]), w = tensor(backward_filter, t.w, t.layouts[1]), y = tensor(forward, g.output(t.x, t.w), t.layouts[2]);
  const Tensor& result = t.pass == forward ? y : t.pass == backward_data ? x : w;
  Dims channels(y.dims.size(), 1);
  channels[1] = y.dims[1];
  const Tensor z(t.type, is_fused ? y.dims : channels, t.layouts[2], t.beta ? any : unset), bias(t.type, channels), trial(t.type, result.dims, result.layout);

  cudnnConvolutionDescriptor_t c;
  cudnnActivationDescriptor_t activation;
  CHECK(cudnnCreateConvolutionDescriptor(&c) || cudnnCreateActivationDescriptor(&activation));
  CHECK(cudnnSetConvolutionNdDescriptor(c, g.padding.size(), g.padding.data(), g.stride.data(), g.dilation.data(),
                                        g.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION, data_type(real_type(t.type))));
  CHECK(cudnnSetConvolutionGroupCount(c, t.x[1] / t.w[1]));
  CHECK(cudnnSetConvolutionMathType(c, size_of(t.type) == 2 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
  CHECK(cudnnSetActivationDescriptor(activation, t.form == Case::with_bias ? CUDNN_ACTIVATION_IDENTITY : CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
  const auto X = x.descriptor, Y = y.descriptor;
  const auto W = w.filter();
  const Scalar alpha(real_type(t.type), t.alpha), beta(real_type(t.type), t.beta);
  auto to_y = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  auto to_x = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
  auto to_w = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

  size_t room = 0;
  cudnnStatus_t status = t.pass == forward         ? cudnnGetConvolutionForwardWorkspaceSize(handle, X, W, c, Y, to_y, &room)
                         : t.pass == backward_data ? cudnnGetConvolutionBackwardDataWorkspaceSize(handle, W, Y, c, X, to_x, &room)
                                                   : cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, X, Y, c, W, to_w, &room);
  room = on_nvidia ? 256 << 20 : t.has_workspace ? room : 0;
  void* workspace = nullptr;
  CHECK(cudaMalloc(&workspace, room));
  if (!status && t.form == Case::searched) {
    if (t.pass == forward) to_y = BEST(cudnnConvolutionFwdAlgoPerf_t, cudnnFindConvolutionForwardAlgorithm, X, W, c, Y);
    if (t.pass == backward_data) to_x = BEST(cudnnConvolutionBwdDataAlgoPerf_t, cudnnFindConvolutionBackwardDataAlgorithm, W, Y, c, X);
    if (t.pass == backward_filter) to_w = BEST(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnFindConvolutionBackwardFilterAlgorithm, X, Y, c, W);
  } else if (!status && t.form == Case::searched_in_place) {
    // NVIDIA's search overwrites the output that it is given. Ours must leave it for beta.
    void* out = on_nvidia ? trial.data() : result.data();
    if (t.pass == forward) to_y = BEST_IN_PLACE(cudnnConvolutionFwdAlgoPerf_t, cudnnFindConvolutionForwardAlgorithmEx, BOTH(x), W, w.data(), c, Y, out);
    if (t.pass == backward_data) to_x = BEST_IN_PLACE(cudnnConvolutionBwdDataAlgoPerf_t, cudnnFindConvolutionBackwardDataAlgorithmEx, W, w.data(), BOTH(y), c, X, out);
    if (t.pass == backward_filter) to_w = BEST_IN_PLACE(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnFindConvolutionBackwardFilterAlgorithmEx, BOTH(x), BOTH(y), c, W, out);
  }
  if (!status)
    status = is_fused ? cudnnConvolutionBiasActivationForward(handle, alpha.bytes, BOTH(x), W, w.data(), c, to_y, workspace, room, beta.bytes, BOTH(z), BOTH(bias), activation, BOTH(y))
             : t.pass == forward       ? cudnnConvolutionForward(handle, alpha.bytes, BOTH(x), W, w.data(), c, to_y, workspace, room, beta.bytes, BOTH(y))
             : t.pass == backward_data ? cudnnConvolutionBackwardData(handle, alpha.bytes, W, w.data(), BOTH(y), c, to_x, workspace, room, beta.bytes, BOTH(x))
                                       : cudnnConvolutionBackwardFilter(handle, alpha.bytes, BOTH(x), BOTH(y), c, to_w, workspace, room, beta.bytes, W, w.data());
  const auto actual = result.read();
  CHECK(cudaFree(workspace));
  if (on_nvidia && brief(status) == "NOT_SUPPORTED") return ++declined;
  if (status) return !std::printf("%s: %s\n", t.describe().c_str(), cudnnGetErrorString(status));
  auto addend = [&](const Dims& point) { return (t.beta ? t.beta * (is_fused ? z : result)[point] : 0) + (is_fused ? bias[point] : 0); };
  return Sums(t.pass, g, x, w, y).expect(result, t.alpha, addend, t.form == Case::with_bias_and_relu).met_by(actual, t.describe());
}

Case random_case(Random& random, Pass pass, int rank, bool is_plain) {
  const int groups = random.pick({1, 1, 1, 2, 3});
  auto channels = [&] { return random.pick({1, 8, 16, random.between(1, 20)}); };
  Case t{pass, is_plain ? random.pick({Type::f16, Type::f32}) : random.pick({Type::f16, Type::f16, Type::f32, Type::f32, Type::bf16, Type::f64})};
  t.w = {groups * channels(), channels()}, t.x = {random.between(1, 4), groups * t.w[1]};
  Geometry& g = t.geometry;
  const bool is_point = random.between(0, 4) == 0;
  for (int axis = 0; axis < rank; axis++) {
    t.w.push_back(is_point ? 1 : random.between(1, 6 - rank));
    g.padding.push_back(is_point ? 0 : random.pick({0, t.w.back() / 2, t.w.back() / 2, 3}));
    g.stride.push_back(random.pick({1, 1, 1, 2, 3})), g.dilation.push_back(random.pick({1, 1, 2}));
    t.x.push_back(std::max(1, (t.w.back() - 1) * g.dilation.back() + 1 - 2 * g.padding.back()) + random.pick({0, 3, rank == 2 ? 11 : 4}));
  }
  g.end_padding = g.padding;
  if (!is_plain) {
    g.flipped = random.between(0, 1);
    t.layouts.assign(3, Layout(random.between(0, 1)));
    if (random.between(0, 2) == 0) t.layouts = {Layout(random.between(0, 2)), Layout(random.between(0, 1)), Layout(random.between(0, 2))};
  }
  t.alpha = random.pick({1.0, 1.0, -0.75}), t.beta = random.pick({0.0, 0.0, 1.0, -1.5});
  t.has_workspace = random.between(0, 2);
  return t;
}

int random_cases(int count, int rank, bool is_plain) {
  Random random(count + rank);
  int failures = 0;
  for (int i = 0; i < count; i++) failures += !check(random_case(random, Pass(i % 3), rank, is_plain));
  return failures;
}

int fused() {
  Random random(5);
  int failures = 0;
  for (int i = 0; i < 30; i++) {
    Case t = random_case(random, forward, 2 + (i % 5 == 4), i < 6);
    t.form = i % 2 ? Case::with_bias : Case::with_bias_and_relu;
    failures += !check(t);
  }
  return failures;
}

Case same_size(Pass pass, Type type, Layout layout, Dims x, int outputs, int filter) {
  return {pass, type, x, {outputs, x[1], filter, filter}, {{filter / 2, filter / 2}, {1, 1}, {1, 1}}, {layout, layout, layout}};
}

int searches() {
  int failures = 0;
  for (Pass pass : {forward, backward_data, backward_filter})
    for (auto form : {Case::searched, Case::searched_in_place}) {
      Case t = same_size(pass, Type::f32, form == Case::searched ? channels_last : channels_first, {2, 8, 5, 5}, 8, 1);
      t.form = form, t.beta = 1;
      failures += !check(t);
    }
  return failures;
}

// Several tiles each way, of both sizes; and for the filter's gradient, sums that are shared out.
int tiles() {
  int failures = 0;
  for (Type type : {Type::f16, Type::f32})
    for (Layout layout : {channels_first, channels_last})
      for (Pass pass : {forward, backward_data, backward_filter}) {
        Case wide = same_size(pass, type, layout, {6, 136, 19, 19}, 136, 1), deep = same_size(pass, type, layout, {4, 24, 25, 25}, 8, 3);
        deep.beta = -1.5, wide.beta = pass == forward;
        failures += !check(wide) + !check(deep);
      }
  return failures;
}

// More padding than the kernel's test of the edges has bits for.
int wide_padding() {
  int failures = 0;
  for (Pass pass : {forward, backward_data, backward_filter}) {
    failures += !check({pass, Type::f32, {1, 2, 80, 90}, {2, 2, 3, 3}, {{70, 75}, {1, 1}, {70, 75}}});
    failures += !check({pass, Type::f16, {1, 2, 3, 4, 5}, {2, 2, 2, 2, 2}, {{17, 18, 19}, {3, 2, 4}, {1, 17, 1}}});
  }
  return failures;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cudnnCreate(&handle));
  int status = run_groups(argc, argv,
                          {{"planar", [] { return random_cases(150, 2, false); }},
                           {"solid", [] { return random_cases(45, 3, false); }},
                           {"plain", [] { return random_cases(18, 2, true); }},
                           {"fused", fused},
                           {"searches", searches},
                           {"tiles", tiles},
                           {"wide-padding", wide_padding}});
  if (on_nvidia) std::printf("%d of %d cases declined\n", declined, cases);
  return status;
}
