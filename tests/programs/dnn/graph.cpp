// cuDNN's backend API, used as cudnn-frontend uses it. Arguments name the groups to run. `statuses`
// prints what `graph.txt` has from NVIDIA's library; the others check results against the CPU.
#include <map>

#include "../libraries/record.h"
#include "tensors.h"

namespace {

using Descriptor = cudnnBackendDescriptor_t;
using Numbers = std::vector<int64_t>;

cudnnHandle_t handle;
int cases, declined;

std::string describe(cudnnStatus_t status) { return brief(status); }

struct Making {
  explicit Making(cudnnBackendDescriptorType_t type) { CHECK(cudnnBackendCreateDescriptor(type, &made)); }
  template <class T>
  Making& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    CHECK(cudnnBackendSetAttribute(made, name, type, values.size(), values.data()));
    return *this;
  }
  template <class T>
  Making& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    CHECK(cudnnBackendSetAttribute(made, name, type, 1, &value));
    return *this;
  }
  Making& set(cudnnBackendAttributeName_t name, const Dims& dims) { return set(name, CUDNN_TYPE_INT64, Numbers(dims.begin(), dims.end())); }
  Making& set(cudnnBackendAttributeName_t name, Descriptor part) { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part); }
  Descriptor done() {
    CHECK(cudnnBackendFinalize(made));
    return made;
  }
  Descriptor made;
};

// A graph that is being built, and the addresses of its tensors.
struct Graph {
  enum Kind { stored, is_virtual, by_value };

  Descriptor tensor(const Tensor& t, Kind kind = stored, const void* value = nullptr) {
    const int64_t id = 100 + tensors++;
    if (kind != is_virtual) ids.push_back(id), addresses.push_back(value ? value : t.data());
    return Making(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(t.type))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, t.dims)
        .set(CUDNN_ATTR_TENSOR_STRIDES, t.strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Dims{16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, kind == is_virtual)
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, kind == by_value)
        .done();
  }
  Descriptor between(const Tensor& like) { return tensor(Tensor(Type::f32, like.dims, like.layout), is_virtual); }

  static Making convolution(Pass pass, const Geometry& g, Descriptor x, Descriptor w, Descriptor y, float alpha = 1, float beta = 0) {
    const Descriptor settings = Making(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                                    .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                                    .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, g.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION)
                                    .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Dims{int(g.padding.size())})
                                    .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, g.padding)
                                    .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, g.end_padding)
                                    .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, g.dilation)
                                    .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, g.stride)
                                    .done();
#define OPERATION(KIND, NAME, X, W, Y)                                                                               \
  Making(CUDNN_BACKEND_OPERATION_CONVOLUTION_##KIND##_DESCRIPTOR)                                                    \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##X, x).set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##W, w)   \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##Y, y).set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_CONV_DESC, settings) \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_ALPHA, CUDNN_TYPE_FLOAT, alpha)                                 \
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_BETA, CUDNN_TYPE_FLOAT, beta)
    return pass == forward ? OPERATION(FORWARD, FORWARD, X, W, Y) : pass == backward_data ? OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY) : OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
  }

  void matmul(Descriptor a, Descriptor b, Descriptor c) {
    const Descriptor settings = Making(CUDNN_BACKEND_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).done();
    add(Making(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a).set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
            .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c).set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings));
  }

  static Making function(cudnnPointwiseMode_t mode) {
    return Making(CUDNN_BACKEND_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  }

  void pointwise(Making function, std::vector<Descriptor> inputs, Descriptor y, bool is_gradient = false, float alpha2 = 1) {
    Making operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.done()).set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, inputs[0]);
    operation.set(is_gradient ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    if (inputs.size() > 1) operation.set(is_gradient ? CUDNN_ATTR_OPERATION_POINTWISE_DYDESC : CUDNN_ATTR_OPERATION_POINTWISE_BDESC, inputs[1]);
    if (inputs.size() > 2) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, inputs[2]);
    add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0f).set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, alpha2));
  }

  // Each goes first, as a graph's operations may come in any order.
  void add(Making operation) { operations.insert(operations.begin(), operation.done()); }

  Making whole() const {
    return Making(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR).set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations);
  }

  // The first of the suggested plans that can be made and keeps every bit of its inputs, or null.
  Descriptor plan() const {
    Making graph = whole();
    if (cudnnBackendFinalize(graph.made)) return nullptr;
    for (auto mode : {CUDNN_HEUR_MODE_INSTANT, CUDNN_HEUR_MODE_FALLBACK}) {
      Making heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.made).set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
      int64_t count = 0, notes = 0;
      if (cudnnBackendFinalize(heuristic.made) || cudnnBackendGetAttribute(heuristic.made, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr)) continue;
      std::vector<Descriptor> configs;
      for (int i = 0; i < count; i++) configs.push_back(Making(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).made);
      CHECK(cudnnBackendGetAttribute(heuristic.made, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count, configs.data()));
      CHECK(cudnnBackendDestroyDescriptor(heuristic.made));
      for (int i = 0; i < count; i++) {
        Making engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR), plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        cudnnBackendNumericalNote_t found[16];
        CHECK(cudnnBackendGetAttribute(configs[i], CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &notes, &engine.made));
        CHECK(cudnnBackendGetAttribute(engine.made, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, 16, &notes, found));
        if (std::any_of(found, found + notes, [](int note) { return note >= 1 && note <= 8; })) continue;
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle).set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configs[i]);
        if (!cudnnBackendFinalize(plan.made)) return plan.made;
      }
    }
    return nullptr;
  }

  Making pack(void* workspace) const {
    return Making(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR).set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids).set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
  }

  // The plan must outlive the descriptors that it was made of.
  bool gives(const Tensor& result, const Expectation& expected, const std::string& what) {
    cases++;
    const Descriptor made = plan();
    if (!made) return std::printf("%s: there is no plan\n", what.c_str()), declined++, on_nvidia;
    for (Descriptor operation : operations) CHECK(cudnnBackendDestroyDescriptor(operation));
    int64_t size;
    void* workspace;
    CHECK(cudnnBackendGetAttribute(made, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr, &size));
    CHECK(cudaMalloc(&workspace, size));
    CHECK(cudnnBackendExecute(handle, made, pack(workspace).done()));
    const auto actual = result.read();
    CHECK(cudaFree(workspace) || cudnnBackendDestroyDescriptor(made));
    return expected.met_by(actual, what);
  }

  int tensors = 0;
  Numbers ids;
  std::vector<const void*> addresses;
  std::vector<Descriptor> operations;
};

int convolutions() {
  int failures = 0;
  for (Pass pass : {forward, backward_data, backward_filter})
    for (int kind = 0; kind < 4; kind++) {
      const Geometry g = kind == 2 ? Geometry{{1, 0, 1}, {1, 2, 1}, {1, 1, 2}} : Geometry{{1, 2}, {2, 1}, {1, 2}, kind == 1, kind == 3 ? Dims{2, 0} : Dims{1, 2}};
      const Type type = kind ? Type::f16 : Type::f32;
      const Layout layout = kind ? channels_last : channels_first;
      const Tensor x(type, kind == 2 ? Dims{2, 8, 4, 5, 6} : Dims{2, 16, 7, 6}, layout), w(type, kind == 2 ? Dims{8, 8, 3, 2, 2} : Dims{16, kind ? 16 : 8, 3, 3}, layout);
      const Tensor y(type, g.output(x.dims, w.dims), layout), &result = pass == forward ? y : pass == backward_data ? x : w;
      const float alpha = kind ? 1 : 2, beta = kind ? 0 : -0.5;
      Graph graph;
      graph.add(Graph::convolution(pass, g, graph.tensor(x), graph.tensor(w), graph.tensor(y), alpha, beta));
      const auto expected = Sums(pass, g, x, w, y).expect(result, alpha, [&](const Dims& at) { return beta * result[at]; });
      failures += !graph.gives(result, expected, "convolution" + numbers(pass, kind));
    }
  return failures;
}

// relu(convolution + z / 2 + bias), as PyTorch builds it; and with no z.
int fusions() {
  int failures = 0;
  for (float scale : {0.5f, 0.0f}) {
    const Geometry g{{1, 1}, {1, 1}, {1, 1}};
    const Tensor x(Type::f16, {2, 16, 5, 6}, channels_last), w(x.type, {8, 16, 3, 3}, x.layout), y(x.type, {2, 8, 5, 6}, x.layout, unset);
    const Tensor z(x.type, y.dims, x.layout), bias(x.type, {1, 8, 1, 1}, x.layout);
    Graph graph;
    const Descriptor sums = graph.between(y), added = scale ? graph.between(y) : sums, biased = graph.between(y);
    graph.add(Graph::convolution(forward, g, graph.tensor(x), graph.tensor(w), sums));
    if (scale) graph.pointwise(Graph::function(CUDNN_POINTWISE_ADD), {sums, graph.tensor(z)}, added, false, scale);
    graph.pointwise(Graph::function(CUDNN_POINTWISE_ADD), {added, graph.tensor(bias)}, biased);
    graph.pointwise(Graph::function(CUDNN_POINTWISE_RELU_FWD), {biased}, graph.tensor(y));
    const auto expected = Sums(forward, g, x, w, y).expect(y, 1, [&](const Dims& at) { return scale * z[at] + bias[at]; }, true);
    failures += !graph.gives(y, expected, "fusion" + numbers(2 * scale));
  }
  return failures;
}

// What `formula` gives for each element, within 1e-5 and a rounding. NVIDIA's tanh has only 11 bits.
Expectation expect(const Tensor& result, std::function<double(const Dims&)> formula) {
  Expectation expected(result.values);
  each_point(result.dims, [&](const Dims& at) {
    const double value = expected.values[result.index(at)] = formula(at);
    expected.bounds[result.index(at)] = (on_nvidia ? 1e-3 : 1e-5) * (1 + std::fabs(value)) + roundoff(result.type) * std::fabs(value);
  });
  return expected;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double gelu(double x) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; }
double gelu_by_tanh(double x) { return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; }

// Two batches. Then a batch times one matrix: with a bias and GELU, with a scalar from the host, or summed over rows.
int products() {
  int failures = 0;
  for (int kind = 0; kind < 4; kind++) {
    const Tensor a(Type::f16, {3, 24, 16}), b(a.type, {kind ? 1 : 3, 16, 40}, channels_last), c(a.type, {3, 24, 40}, channels_first, unset), bias(a.type, {1, 1, 40});
    const Tensor totals(Type::f32, {3, 24, 1}, channels_first, unset);
    auto product = [&](const Dims& at) {
      double sum = 0;
      for (int k = 0; k < 16; k++) sum += a[{at[0], at[1], k}] * b[{at[0], k, at[2]}];
      return sum;
    };
    const float factor = 0.375;
    Graph graph;
    const Descriptor sums = kind ? graph.between(c) : graph.tensor(c);
    graph.matmul(graph.tensor(a), graph.tensor(b), sums);
    if (kind == 1) {
      const Descriptor biased = graph.between(c);
      graph.pointwise(Graph::function(CUDNN_POINTWISE_ADD), {sums, graph.tensor(bias)}, biased);
      graph.pointwise(Graph::function(CUDNN_POINTWISE_GELU_FWD), {biased}, graph.tensor(c));
    } else if (kind == 2) {
      graph.pointwise(Graph::function(CUDNN_POINTWISE_MUL), {sums, graph.tensor(Tensor(Type::f32, {1, 1, 1}), Graph::by_value, &factor)}, graph.tensor(c));
    } else if (kind == 3) {
      const Descriptor reduction = Making(CUDNN_BACKEND_REDUCTION_DESCRIPTOR).set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                                       .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, CUDNN_REDUCE_TENSOR_ADD).done();
      graph.add(Making(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, sums)
                    .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, graph.tensor(totals)).set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction));
    }
    const Tensor& result = kind == 3 ? totals : c;
    failures += !graph.gives(result, expect(result, [&](const Dims& at) {
      double sum = 0;
      for (int n = 0; n < 40; n++) sum += product({at[0], at[1], n});
      return kind == 3 ? sum : kind == 2 ? factor * product(at) : kind ? gelu(product(at) + bias[at]) : product(at);
    }), "product" + numbers(kind));
  }
  return failures;
}

int functions() {
  using Formula = double (*)(double, double);
  struct Mode {
    cudnnPointwiseMode_t mode;
    int inputs;
    Formula formula;
    bool needs_positive = false;
  };
#define MODE(name, inputs, formula, ...) Mode{CUDNN_POINTWISE_##name, inputs, [](double x, double b) -> double { return formula; }, __VA_ARGS__}
  const Mode activations[] = {MODE(RELU_FWD, 1, x < -0.5 ? -0.5 + (x + 0.5) / 4 : std::min(x, 1.5)), MODE(TANH_FWD, 1, std::tanh(x)), MODE(SIGMOID_FWD, 1, sigmoid(x)),
                              MODE(ELU_FWD, 1, x > 0 ? x : 0.75 * std::expm1(x)), MODE(GELU_FWD, 1, gelu(x)), MODE(SOFTPLUS_FWD, 1, std::log1p(std::exp(2 * x)) / 2),
                              MODE(SWISH_FWD, 1, x * sigmoid(1.5 * x)), MODE(GELU_APPROX_TANH_FWD, 1, gelu_by_tanh(x))};
  std::vector<Mode> modes = {
      MODE(ADD, 2, x + b), MODE(ADD_SQUARE, 2, x + b * b), MODE(DIV, 2, x / b), MODE(MAX, 2, std::max(x, b)), MODE(MIN, 2, std::min(x, b)),
      MODE(MOD, 2, std::fmod(x, b)), MODE(MUL, 2, x * b), MODE(POW, 2, std::pow(x, b), true), MODE(SUB, 2, x - b), MODE(ABS, 1, std::fabs(x)),
      MODE(CEIL, 1, std::ceil(x)), MODE(COS, 1, std::cos(x)), MODE(EXP, 1, std::exp(x)), MODE(FLOOR, 1, std::floor(x)), MODE(LOG, 1, std::log(x), true),
      MODE(NEG, 1, -x), MODE(RSQRT, 1, 1 / std::sqrt(x), true), MODE(SIN, 1, std::sin(x)), MODE(SQRT, 1, std::sqrt(x), true), MODE(TAN, 1, std::tan(x), true),
      MODE(ERF, 1, std::erf(x)), MODE(IDENTITY, 1, x), MODE(RECIPROCAL, 1, 1 / x, true), MODE(CMP_EQ, 2, x == b), MODE(CMP_NEQ, 2, x != b), MODE(CMP_GT, 2, x > b),
      MODE(CMP_GE, 2, x >= b), MODE(CMP_LT, 2, x < b), MODE(CMP_LE, 2, x <= b), MODE(LOGICAL_AND, 2, x && b), MODE(LOGICAL_OR, 2, x || b), MODE(LOGICAL_NOT, 1, !x),
      MODE(BINARY_SELECT, 3, x ? x : b)};
  for (Mode mode : activations) modes.insert(modes.end(), {mode, {cudnnPointwiseMode_t(mode.mode + 100), 2, mode.formula}});
  int failures = 0;
  for (const Mode& m : modes) {
    const bool is_gradient = m.mode >= CUDNN_POINTWISE_RELU_BWD && m.mode < CUDNN_POINTWISE_CMP_EQ;
    auto coarse = [&] { return m.mode >= CUDNN_POINTWISE_CMP_EQ ? std::round(2 * any()) : m.needs_positive ? 0.8 * positive() : 3 * any(); };
    const Tensor x(Type::f32, {2, 8, 3, 4}, channels_last, coarse), b(x.type, is_gradient ? x.dims : Dims{1, 8, 1, 1}, x.layout, coarse), y(x.type, x.dims, x.layout, unset);
    Making function = Graph::function(m.mode);
    const std::multimap<int, std::pair<cudnnBackendAttributeName_t, double>> settings = {
        {CUDNN_POINTWISE_RELU_FWD, {CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, -0.5}}, {CUDNN_POINTWISE_RELU_FWD, {CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 1.5}},
        {CUDNN_POINTWISE_RELU_FWD, {CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.25}}, {CUDNN_POINTWISE_ELU_FWD, {CUDNN_ATTR_POINTWISE_ELU_ALPHA, 0.75}},
        {CUDNN_POINTWISE_SOFTPLUS_FWD, {CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, 2}}, {CUDNN_POINTWISE_SWISH_FWD, {CUDNN_ATTR_POINTWISE_SWISH_BETA, 1.5}}};
    for (auto [mode, setting] : settings)
      if (mode == m.mode - 100 * is_gradient) function.set(setting.first, CUDNN_TYPE_DOUBLE, setting.second);
    Graph graph;
    std::vector<Descriptor> inputs;
    for (int i = 0; i < m.inputs; i++) inputs.push_back(graph.tensor(i == 1 ? b : x));
    graph.pointwise(function, inputs, graph.tensor(y), is_gradient);
    failures += !graph.gives(y, expect(y, [&](const Dims& at) {
      return is_gradient ? b[at] * (m.formula(x[at] + 1e-6, 0) - m.formula(x[at] - 1e-6, 0)) / 2e-6 : m.formula(x[at], b[at]);
    }), "function" + numbers(m.mode));
  }
  return failures;
}

int statuses() {
  const Tensor x(Type::f32, {2, 4, 5, 6}), w(x.type, {8, 4, 3, 3}), y(x.type, {2, 8, 5, 6}), small(x.type, {2, 8, 4, 6});
  const Geometry g{{1, 1}, {1, 1}, {1, 1}};
  Graph graph;
  const Descriptor X = graph.tensor(x), W = graph.tensor(w), Y = graph.tensor(y), fresh = Making(CUDNN_BACKEND_TENSOR_DESCRIPTOR).made;
  int64_t count, n[8] = {2, 4, 5, 6};
  cudnnDataType_t type;
  bool flag;
  RECORD(cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, nullptr));
  RECORD(cudnnBackendDestroyDescriptor(nullptr));
  RECORD(cudnnBackendFinalize(nullptr));
  RECORD(cudnnBackendFinalize(fresh));
  RECORD(cudnnBackendFinalize(X));
  RECORD(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, n));
  RECORD(cudnnBackendSetAttribute(X, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, n));
  RECORD(cudnnBackendSetAttribute(fresh, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, nullptr));
  RECORD(cudnnBackendSetAttribute(fresh, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_DOUBLE, 4, n));
  RECORD(cudnnBackendSetAttribute(fresh, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, -1, n));
  RECORD(cudnnBackendSetAttribute(fresh, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 2, n));
  RECORD(cudnnBackendSetAttribute(fresh, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, n));
  RECORD(cudnnBackendGetAttribute(fresh, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 8, &count, n));
  RECORD_OUTPUTS(cudnnBackendGetAttribute(X, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 8, &count, n), count, n[0], n[1], n[2], n[3]);
  RECORD_OUTPUTS(cudnnBackendGetAttribute(X, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &count, &type), count, type);
  RECORD_OUTPUTS(cudnnBackendGetAttribute(X, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &count, &flag), count, flag);
  RECORD_OUTPUTS(cudnnBackendGetAttribute(X, CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, 1, &count, n), count, n[0]);
  RECORD(cudnnBackendGetAttribute(X, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_FLOAT, 8, &count, n));
  RECORD(cudnnBackendGetAttribute(X, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &count, n));
  for (int kind : {0, 1, 2, 3, 4, 5, 10, 11, 12, 15, 16, 18, 19, 21})
    record("finalizing an empty descriptor of kind" + numbers(kind), [&] { return describe(cudnnBackendFinalize(Making(cudnnBackendDescriptorType_t(kind)).made)); });
  RECORD(cudnnBackendFinalize(Graph::convolution(forward, g, X, W, Graph().tensor(small)).made));
  RECORD(cudnnBackendFinalize(Graph::convolution(forward, g, X, Y, W).made));
  RECORD(cudnnBackendFinalize(Graph::convolution(forward, g, fresh, W, Y).made));
  auto reshaped = [&](Dims dims) {
    Making tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims).set(CUDNN_ATTR_TENSOR_STRIDES, x.strides).set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Dims{4});
    return cudnnBackendFinalize(tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Dims{1}).set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).made);
  };
  RECORD(reshaped({2, 4, 5, 6}));
  RECORD(reshaped({2, -4, 5, 6}));
  RECORD(reshaped({2, 4, 5}));

  graph.add(Graph::convolution(forward, g, X, W, Y));
  const Descriptor whole = graph.whole().done(), plan = graph.plan(), config = Making(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).made;
  RECORD_OUTPUTS(cudnnBackendGetAttribute(whole, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64, 1, &count, n), count, n[0] > 0);
  auto engine = [&](int index) { return Making(CUDNN_BACKEND_ENGINE_DESCRIPTOR).set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, whole).set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Dims{index}); };
  RECORD(cudnnBackendFinalize(engine(100000).made));
  RECORD(cudnnBackendFinalize(Making(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).set(CUDNN_ATTR_ENGINECFG_ENGINE, engine(0).done()).made));
  RECORD_OUTPUTS(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, (void*)&config), count);
  const DeviceArray workspace(Type::f32, std::vector<double>(1 << 18));
  const Descriptor pack = graph.pack(workspace.at()).done();
  RECORD(cudnnBackendExecute(handle, plan, pack));
  RECORD(cudnnBackendExecute(nullptr, plan, pack));
  RECORD(cudnnBackendExecute(handle, nullptr, pack));
  RECORD(cudnnBackendExecute(handle, plan, nullptr));
  RECORD(cudnnBackendExecute(handle, pack, plan));
  graph.ids[0] = 7;
  record("executing without a tensor", [&] { return describe(cudnnBackendExecute(handle, plan, graph.pack(workspace.at()).done())); });
  graph.ids.pop_back();
  record("a pack with too few ids", [&] { return describe(cudnnBackendFinalize(graph.pack(workspace.at()).made)); });
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(cudnnCreate(&handle));
  int status = run_groups(argc, argv, {{"convolutions", convolutions}, {"fusions", fusions}, {"products", products}, {"functions", functions}, {"statuses", statuses}});
  if (on_nvidia) std::printf("%d of %d cases declined\n", declined, cases);
  return status;
}
