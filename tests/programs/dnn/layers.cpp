// cuDNN's simple layers and the functions around convolutions; see `calls.h`. The recordings are
// `layers-results.txt` and `layers-wrong.txt`.
#include "tensors.h"

#include "../libraries/calls.h"

// Null, one more channel, and another type.
template <>
struct WrongValues<cudnnTensorDescriptor_t> {
  static std::vector<cudnnTensorDescriptor_t> of(cudnnTensorDescriptor_t valid) {
    cudnnDataType_t type;
    int rank, dims[8], strides[8];
    if (!valid || cudnnGetTensorNdDescriptor(valid, 8, &type, &rank, dims, strides) || !rank) return {nullptr};
    cudnnTensorDescriptor_t wider, doubles;
    CHECK(cudnnCreateTensorDescriptor(&wider));
    CHECK(cudnnCreateTensorDescriptor(&doubles));
    CHECK(cudnnSetTensorNdDescriptor(doubles, CUDNN_DATA_DOUBLE, rank, dims, strides));
    dims[1]++;
    CHECK(cudnnSetTensorNdDescriptorEx(wider, strides[1] == 1 ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, type, rank, dims));
    return {nullptr, wider, doubles};
  }
};

void* workspace;
constexpr size_t ROOM = 16 << 20;

// A library that needs no workspace does not miss it.
template <>
struct WrongValues<void*> {
  static std::vector<void*> of(void* valid) { return std::vector<void*>(uintptr_t(valid) - uintptr_t(workspace) >= ROOM); }
};

namespace {

cudnnHandle_t handle;
const Dims SHAPE = {2, 4, 5, 3}, CHANNELS = {1, 4, 1, 1};

// A type, a layout, and an alpha and a beta. What a beta of 0 must not read is NaN.
struct Setting {
  Type type;
  Layout layout;
  double a, b;
  Scalar alpha_{real_type(type), a}, beta_{real_type(type), b};

  const void* alpha() const { return alpha_.bytes; }
  const void* beta() const { return beta_.bytes; }
  Tensor input(Dims dims = SHAPE, std::function<double()> element = any) const { return {type, dims, layout, element}; }
  Tensor output(Dims dims = SHAPE) const { return input(dims, b ? any : unset); }
  Tensor real(Dims dims, std::function<double()> element = any) const { return {real_type(type), dims, channels_first, element}; }
  void print(const std::string& what, int mode, std::initializer_list<Tensor> tensors) const {
    std::string text;
    for (const Tensor& tensor : tensors) text += digest(type, tensor.read());
    show(what + numbers(mode) + " " + name(type) + numbers(layout), text);
  }
};

const Setting SETTINGS[] = {{Type::f32, channels_first, 1, 0}, {Type::f32, with_gaps, 0.5, -2},
                            {Type::f16, channels_last, 1, 0}, {Type::f64, channels_first, -2, 0.5}};

cudnnActivationDescriptor_t activation(cudnnActivationMode_t mode, cudnnNanPropagation_t nan = CUDNN_PROPAGATE_NAN) {
  cudnnActivationDescriptor_t made;
  CALL(cudnnCreateActivationDescriptor, &made);
  CALL(cudnnSetActivationDescriptor, made, mode, nan, 0.75);
  CALL(cudnnSetActivationDescriptorSwishBeta, made, 1.5);
  return made;
}

void activations(const Setting& s) {
  for (auto mode : {CUDNN_ACTIVATION_SIGMOID, CUDNN_ACTIVATION_RELU, CUDNN_ACTIVATION_TANH, CUDNN_ACTIVATION_CLIPPED_RELU,
                    CUDNN_ACTIVATION_ELU, CUDNN_ACTIVATION_SWISH}) {
    auto descriptor = activation(mode);
    const Tensor x = s.input(SHAPE, [] { return 3 * any(); }), y = s.output(), kept = s.input(), dy = s.input(), dx = s.output();
    const Setting plain{s.type, s.layout, 1, 0};
    CALL(cudnnActivationForward, handle, descriptor, s.alpha(), BOTH(x), s.beta(), BOTH(y));
    CALL(cudnnActivationForward, handle, descriptor, plain.alpha(), BOTH(x), plain.beta(), BOTH(kept));
    CALL(cudnnActivationBackward, handle, descriptor, s.alpha(), BOTH(kept), BOTH(dy), BOTH(x), s.beta(), BOTH(dx));
    s.print("activation", mode, {y, dx});
    CHECK(cudnnDestroyActivationDescriptor(descriptor));
  }
}

void softmaxes(const Setting& s) {
  for (auto algorithm : {CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG})
    for (auto mode : {CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL}) {
      const Dims dims = algorithm == CUDNN_SOFTMAX_ACCURATE ? Dims{2, 300, 2, 1} : SHAPE;
      const double shift = algorithm == CUDNN_SOFTMAX_ACCURATE ? 100 : 0;
      const Tensor x = s.input(dims, [&] { return 2 * any() + shift; }), y = s.output(dims);
      const Tensor kept = s.input(dims), dy = s.input(dims), dx = s.output(dims);
      CALL(cudnnSoftmaxForward, handle, algorithm, mode, s.alpha(), BOTH(x), s.beta(), BOTH(y));
      CALL(cudnnSoftmaxBackward, handle, algorithm, mode, s.alpha(), BOTH(kept), BOTH(dy), s.beta(), BOTH(dx));
      s.print("softmax", 10 * algorithm + mode, {y, dx});
    }
}

void poolings(const Setting& s) {
  cudnnPoolingDescriptor_t pooling;
  CALL(cudnnCreatePoolingDescriptor, &pooling);
  for (int mode = 0; mode < 4; mode++)
    for (int rank : {2, 3}) {
      // Coarse values, so that maxima tie.
      const Tensor x = s.input(rank == 2 ? Dims{2, 3, 7, 6} : Dims{2, 3, 4, 5, 3}, [] { return std::round(4 * any()); });
      Dims pooled(rank + 2);
      const int window[] = {2, 3, 2}, padding[] = {0, 1, 1}, stride[] = {1, 2, 3};
      if (rank == 2) {
        CALL(cudnnSetPooling2dDescriptor, pooling, cudnnPoolingMode_t(mode), CUDNN_PROPAGATE_NAN, 3, 2, 1, 0, 2, 1);
        CALL(cudnnGetPooling2dForwardOutputDim, pooling, x.descriptor, &pooled[0], &pooled[1], &pooled[2], &pooled[3]);
      } else {
        CALL(cudnnSetPoolingNdDescriptor, pooling, cudnnPoolingMode_t(mode), CUDNN_NOT_PROPAGATE_NAN, 3, window, padding, stride);
        CALL(cudnnGetPoolingNdForwardOutputDim, pooling, x.descriptor, 5, pooled.data());
      }
      const Tensor y = s.output(pooled), kept = s.input(pooled), dy = s.input(pooled), dx = s.output(x.dims);
      const Setting plain{s.type, s.layout, 1, 0};
      CALL(cudnnPoolingForward, handle, pooling, s.alpha(), BOTH(x), s.beta(), BOTH(y));
      CALL(cudnnPoolingForward, handle, pooling, plain.alpha(), BOTH(x), plain.beta(), BOTH(kept));
      CALL(cudnnPoolingBackward, handle, pooling, s.alpha(), BOTH(kept), BOTH(dy), BOTH(x), s.beta(), BOTH(dx));
      s.print("pooling", 10 * rank + mode, {y, dx});
    }
  CHECK(cudnnDestroyPoolingDescriptor(pooling));
}

void response_norms(const Setting& s) {
  cudnnLRNDescriptor_t norm;
  CALL(cudnnCreateLRNDescriptor, &norm);
  for (unsigned size : {3, 4}) {
    const Dims dims = {2, 7, 2, 3};
    const Tensor x = s.input(dims), y = s.output(dims), kept = s.input(dims), dy = s.input(dims), dx = s.output(dims);
    const Setting plain{s.type, s.layout, 1, 0};
    CALL(cudnnSetLRNDescriptor, norm, size, 1.5, 0.75, 2.0);
    CALL(cudnnLRNCrossChannelForward, handle, norm, CUDNN_LRN_CROSS_CHANNEL_DIM1, s.alpha(), BOTH(x), s.beta(), BOTH(y));
    CALL(cudnnLRNCrossChannelForward, handle, norm, CUDNN_LRN_CROSS_CHANNEL_DIM1, plain.alpha(), BOTH(x), plain.beta(), BOTH(kept));
    CALL(cudnnLRNCrossChannelBackward, handle, norm, CUDNN_LRN_CROSS_CHANNEL_DIM1, s.alpha(), BOTH(kept), BOTH(dy), BOTH(x), s.beta(), BOTH(dx));
    s.print("response norm", size, {y, dx});
  }
  CHECK(cudnnDestroyLRNDescriptor(norm));
}

// The tensors of one normalisation.
struct Norm {
  Norm(const Setting& s, Dims dims, Dims each)
      : x(s.input(dims)), z(s.input(dims)), y(s.output(dims)), inferred(s.output(dims)), dy(s.input(dims)), dx(s.output(dims)), dz(s.output(dims)),
        scale(s.real(each)), bias(s.real(each)), mean(s.real(each)), variance(s.real(each, positive)), saved_mean(s.real(each)),
        saved_inverse(s.real(each)), dscale(s.real(each, s.b ? any : unset)), dbias(s.real(each, s.b ? any : unset)) {}
  void print(const Setting& s, const char* what, int mode) const {
    s.print(what, mode, {y, inferred, mean, variance, saved_mean, saved_inverse});
    s.print(std::string(what) + "'s gradient", mode, {dx, dz, dscale, dbias});
  }
  Tensor x, z, y, inferred, dy, dx, dz, scale, bias, mean, variance, saved_mean, saved_inverse, dscale, dbias;
};

Dims dims_of(cudnnTensorDescriptor_t tensor, cudnnDataType_t* type = nullptr) {
  cudnnDataType_t ignored;
  int rank, dims[8], strides[8];
  CHECK(cudnnGetTensorNdDescriptor(tensor, 8, type ? type : &ignored, &rank, dims, strides));
  return Dims(dims, dims + rank);
}

void batch_norms(const Setting& s) {
  for (auto mode : {CUDNN_BATCHNORM_SPATIAL, CUDNN_BATCHNORM_PER_ACTIVATION})
    for (Dims dims : {Dims{6, 4, 5, 3}, Dims{5, 2, 3, 4, 7}}) {
      const Tensor derived = s.real({1, 1, 1, 1});
      cudnnDataType_t type;
      CALL(cudnnDeriveBNTensorDescriptor, derived.descriptor, s.input(dims).descriptor, mode);
      const Norm n(s, dims, dims_of(derived.descriptor, &type));
      const bool saves = dims.size() == 4;
      CALL(cudnnBatchNormalizationForwardInference, handle, mode, s.alpha(), s.beta(), BOTH(n.x), BOTH(n.inferred), derived.descriptor,
           n.scale.data(), n.bias.data(), n.mean.data(), n.variance.data(), 1e-3);
      CALL(cudnnBatchNormalizationForwardTraining, handle, mode, s.alpha(), s.beta(), BOTH(n.x), BOTH(n.y), derived.descriptor, n.scale.data(),
           n.bias.data(), 0.25, saves ? n.mean.data() : nullptr, saves ? n.variance.data() : nullptr, 1e-3, saves ? n.saved_mean.data() : nullptr,
           saves ? n.saved_inverse.data() : nullptr);
      CALL(cudnnBatchNormalizationBackward, handle, mode, s.alpha(), s.beta(), s.alpha(), s.beta(), BOTH(n.x), BOTH(n.dy), BOTH(n.dx),
           derived.descriptor, n.scale.data(), n.dscale.data(), n.dbias.data(), 1e-3, saves ? n.saved_mean.data() : nullptr,
           saves ? n.saved_inverse.data() : nullptr);
      n.print(s, "batch norm", 100 * type + 10 * dims.size() + mode);
    }
}

// NVIDIA fuses only halves with channels last.
void fused_norms() {
  const Setting s{Type::f16, channels_last, 1, 0};
  const auto relu = activation(CUDNN_ACTIVATION_RELU);
  for (int fused : {2, 1, 0}) {
    size_t room, reserved;
    void* reserve = static_cast<char*>(workspace) + ROOM / 2;
    {
      const Norm n(s, SHAPE, CHANNELS);
      const auto mode = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
      const auto ops = cudnnBatchNormOps_t(fused);
      const auto each = n.scale.descriptor, all = n.x.descriptor;
      CALL(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, handle, mode, ops, relu, all, &reserved);
      CALL(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, handle, mode, ops, all, all, all, each, relu, &room);
      CALL(cudnnBatchNormalizationForwardTrainingEx, handle, mode, ops, s.alpha(), s.beta(), BOTH(n.x), BOTH(n.z), BOTH(n.y), BOTH(n.scale), n.bias.data(), 0.25,
           n.mean.data(), n.variance.data(), 1e-3, n.saved_mean.data(), n.saved_inverse.data(), relu, workspace, room, reserve, reserved);
      CALL(cudnnGetBatchNormalizationBackwardExWorkspaceSize, handle, mode, ops, all, all, all, all, all, each, relu, &room);
      CALL(cudnnBatchNormalizationBackwardEx, handle, mode, ops, s.alpha(), s.beta(), s.alpha(), s.beta(), BOTH(n.x), BOTH(n.y), BOTH(n.dy), BOTH(n.dz),
           BOTH(n.dx), BOTH(n.scale), n.bias.data(), n.dscale.data(), n.dbias.data(), 1e-3, n.saved_mean.data(), n.saved_inverse.data(), relu, workspace,
           room, reserve, reserved);
      cudnnStatus_t overflow = CUDNN_STATUS_INTERNAL_ERROR;
      if (!spoiling) CALL(cudnnQueryRuntimeError, handle, &overflow, CUDNN_ERRQUERY_BLOCKING, nullptr);
      n.print(s, "fused batch norm", 10 * overflow + fused);
    }
    const Norm n(s, SHAPE, CHANNELS);
    const auto mode = CUDNN_NORM_PER_CHANNEL;
    const auto ops = cudnnNormOps_t(fused);
    const auto algorithm = CUDNN_NORM_ALGO_PERSIST;
    const auto each = n.scale.descriptor, moments = n.mean.descriptor, all = n.x.descriptor;
    CALL(cudnnDeriveNormTensorDescriptor, each, moments, all, mode, 1);
    CALL(cudnnNormalizationForwardInference, handle, mode, CUDNN_NORM_OPS_NORM, CUDNN_NORM_ALGO_STANDARD, s.alpha(), s.beta(), BOTH(n.x), BOTH(n.scale), n.bias.data(),
         BOTH(n.mean), n.variance.data(), nullptr, nullptr, nullptr, BOTH(n.inferred), 1e-3, 1);
    CALL(cudnnGetNormalizationTrainingReserveSpaceSize, handle, mode, ops, algorithm, relu, all, &reserved, 1);
    CALL(cudnnGetNormalizationForwardTrainingWorkspaceSize, handle, mode, ops, algorithm, all, all, all, each, relu, moments, &room, 1);
    CALL(cudnnNormalizationForwardTraining, handle, mode, ops, algorithm, s.alpha(), s.beta(), BOTH(n.x), BOTH(n.scale), n.bias.data(), 0.25, BOTH(n.mean),
         n.variance.data(), 1e-3, n.saved_mean.data(), n.saved_inverse.data(), relu, BOTH(n.z), BOTH(n.y), workspace, room, reserve, reserved, 1);
    CALL(cudnnGetNormalizationBackwardWorkspaceSize, handle, mode, ops, algorithm, all, all, all, all, all, each, relu, moments, &room, 1);
    CALL(cudnnNormalizationBackward, handle, mode, ops, algorithm, s.alpha(), s.beta(), s.alpha(), s.beta(), BOTH(n.x), BOTH(n.y), BOTH(n.dy), BOTH(n.dz), BOTH(n.dx),
         BOTH(n.scale), n.bias.data(), n.dscale.data(), n.dbias.data(), 1e-3, BOTH(n.saved_mean), n.saved_inverse.data(), relu, workspace, room, reserve,
         reserved, 1);
    n.print(s, "normalisation", fused);
  }
}

void tensor_operations(const Setting& s) {
  const Tensor sum = s.output(), moved(s.type, SHAPE, Layout((s.layout + 1) % 3), s.b ? any : unset), set = s.output(), scaled = s.input();
  const Tensor bias = s.input(CHANNELS), x = s.input(), gradient = s.output(CHANNELS);
  CALL(cudnnAddTensor, handle, s.alpha(), BOTH(bias), s.beta(), BOTH(sum));
  CALL(cudnnTransformTensor, handle, s.alpha(), BOTH(x), s.beta(), BOTH(moved));
  CALL(cudnnSetTensor, handle, BOTH(set), Scalar(real_type(s.type), 1.25).bytes);
  CALL(cudnnScaleTensor, handle, BOTH(scaled), Scalar(real_type(s.type), -3).bytes);
  s.print("add, transform, set and scale", 0, {sum, moved, set, scaled});
  if (s.layout != with_gaps) {
    CALL(cudnnConvolutionBackwardBias, handle, s.alpha(), BOTH(x), s.beta(), BOTH(gradient));
    s.print("bias's gradient", 0, {gradient});
  }

  cudnnOpTensorDescriptor_t operation;
  CALL(cudnnCreateOpTensorDescriptor, &operation);
  for (int op = 0; op <= CUDNN_OP_TENSOR_NOT; op++) {
    const Tensor a = s.input(SHAPE, op == CUDNN_OP_TENSOR_SQRT ? positive : any), b = s.input(op % 2 ? Dims{2, 1, 5, 1} : SHAPE), c = s.output();
    CALL(cudnnSetOpTensorDescriptor, operation, cudnnOpTensorOp_t(op), data_type(real_type(s.type)), CUDNN_PROPAGATE_NAN);
    CALL(cudnnOpTensor, handle, operation, Scalar(real_type(s.type), 1.5).bytes, BOTH(a), s.alpha(), BOTH(b), s.beta(), BOTH(c));
    s.print("operation", op, {c});
  }
  CHECK(cudnnDestroyOpTensorDescriptor(operation));
}

void reductions(const Setting& s) {
  cudnnReduceTensorDescriptor_t reduction;
  CALL(cudnnCreateReduceTensorDescriptor, &reduction);
  for (int op : {3, 0, 1, 2, 4, 5, 6, 7, 8}) {
    const bool seeks = op >= CUDNN_REDUCE_TENSOR_MIN && op <= CUDNN_REDUCE_TENSOR_AMAX;
    const Tensor a = s.input(op == CUDNN_REDUCE_TENSOR_NORM2 ? Dims{2, 40, 5, 9} : SHAPE, [&] { return op == 8 && any() > 0.5 ? 0 : 2 * any(); });
    const Tensor c = s.output({2, 1, 5, 1});
    size_t room, listed;
    int positions[10] = {};
    void* list = static_cast<char*>(workspace) + ROOM / 2;
    CALL(cudnnSetReduceTensorDescriptor, reduction, cudnnReduceTensorOp_t(op), data_type(real_type(s.type)), CUDNN_PROPAGATE_NAN,
         cudnnReduceTensorIndices_t(seeks), CUDNN_32BIT_INDICES);
    CALL(cudnnGetReductionIndicesSize, handle, reduction, a.descriptor, c.descriptor, &listed);
    CALL(cudnnGetReductionWorkspaceSize, handle, reduction, a.descriptor, c.descriptor, &room);
    CALL(cudnnReduceTensor, handle, reduction, list, listed, workspace, room + ROOM / 4, s.alpha(), BOTH(a), s.beta(), BOTH(c));
    s.print("reduction", op, {c});
    if (!seeks) continue;
    CHECK(cudaMemcpy(positions, list, sizeof positions, cudaMemcpyDeviceToHost));
    std::string text;
    for (int position : positions) text += numbers(position);
    show("positions", text);
  }
  CHECK(cudnnDestroyReduceTensorDescriptor(reduction));
}

void spatial_transforms(const Setting& s) {
  if (s.layout != channels_first) return;
  cudnnSpatialTransformerDescriptor_t transformer;
  const Dims out = {2, 4, 3, 6}, points = {2, 3, 6, 2};
  const Tensor theta = s.input({2, 1, 2, 3}), dtheta = s.output(theta.dims), grid = s.output(points), dgrid = s.output(points);
  const Tensor x = s.input(), y = s.output(out), dy = s.input(out), dx = s.output();
  CALL(cudnnCreateSpatialTransformerDescriptor, &transformer);
  CALL(cudnnSetSpatialTransformerNdDescriptor, transformer, CUDNN_SAMPLER_BILINEAR, data_type(s.type), 4, out.data());
  CALL(cudnnSpatialTfGridGeneratorForward, handle, transformer, theta.data(), grid.data());
  CALL(cudnnSpatialTfSamplerForward, handle, transformer, s.alpha(), BOTH(x), grid.data(), s.beta(), BOTH(y));
  CALL(cudnnSpatialTfSamplerBackward, handle, transformer, s.alpha(), BOTH(x), s.beta(), BOTH(dx), s.alpha(), BOTH(dy), grid.data(), s.beta(), dgrid.data());
  CALL(cudnnSpatialTfGridGeneratorBackward, handle, transformer, dgrid.data(), dtheta.data());
  s.print("spatial transformer", 0, {grid, y, dx, dgrid, dtheta});
  CHECK(cudnnDestroySpatialTransformerDescriptor(transformer));
}

// NVIDIA's generator is its own, so this prints what holds for any.
void dropouts(const Setting& s) {
  if (s.layout == with_gaps) return;
  const Dims dims = {4, 5, 25, 21};
  const Tensor x = s.input(dims, positive), dy = s.input(dims, positive), dx = s.input(dims);
  cudnnDropoutDescriptor_t dropout, restored;
  size_t state_size, reserved;
  void *state = static_cast<char*>(workspace) + ROOM / 2, *found_state;
  float probability;
  unsigned long long seed;
  CALL(cudnnCreateDropoutDescriptor, &dropout);
  CALL(cudnnCreateDropoutDescriptor, &restored);
  CALL(cudnnDropoutGetStatesSize, handle, &state_size);
  CALL(cudnnDropoutGetReserveSpaceSize, x.descriptor, &reserved);
  auto draw = [&](cudnnDropoutDescriptor_t descriptor) {
    const Tensor y = s.input(dims, unset);
    CALL(cudnnDropoutForward, handle, descriptor, BOTH(x), BOTH(y), workspace, reserved);
    return y.read();
  };
  auto first_of = [&](unsigned long long seed) {
    CALL(cudnnSetDropoutDescriptor, dropout, handle, 0.25f, state, state_size, seed);
    return draw(dropout);
  };
  const auto other = first_of(8), first = first_of(7), second = draw(dropout), again = first_of(7);
  CALL(cudnnRestoreDropoutDescriptor, restored, handle, 0.25f, state, state_size, 7);
  const auto continued = draw(restored);
  CALL(cudnnDropoutBackward, handle, restored, BOTH(dy), BOTH(dx), workspace, reserved);
  CALL(cudnnGetDropoutDescriptor, restored, handle, &probability, &found_state, &seed);
  const auto gradient = dx.read();
  double dropped = 0, dropped_twice = 0, wrong = 0;
  for (size_t i = 0; i < second.size(); i++) {
    dropped += second[i] == 0, dropped_twice += second[i] == 0 && first[i] == 0;
    const double factor = second[i] ? 1 / 0.75 : 0, bound = 8 * std::max(roundoff(s.type), roundoff(Type::f32));
    wrong += !(std::fabs(second[i] - factor * x.values[i]) < bound && std::fabs(gradient[i] - factor * dy.values[i]) < bound);
  }
  // Five standard deviations are 0.021 and 0.012.
  show("dropout " + name(s.type), numbers(wrong, std::fabs(dropped / second.size() - 0.25) < 0.021, std::fabs(dropped_twice / second.size() - 0.0625) < 0.012,
                                          first == again, first == other, continued == second, probability == 0.25f, found_state == state, seed));
  CHECK(cudnnDestroyDropoutDescriptor(dropout));
  CHECK(cudnnDestroyDropoutDescriptor(restored));
}

void transforms() {
  const Setting s{Type::f32, channels_first, 2, 0};
  const int before[] = {0, 1, 2, 0}, after[] = {1, 3, 0, 1}, none[] = {0, 0, 0, 0};
  cudnnTensorTransformDescriptor_t transform;
  CALL(cudnnCreateTensorTransformDescriptor, &transform);
  CALL(cudnnSetTensorTransformDescriptor, transform, 4, CUDNN_TENSOR_NHWC, before, after, nullptr, CUDNN_TRANSFORM_FOLD);
  cudnnTensorFormat_t format;
  cudnnFoldingDirection_t direction;
  int first[4], last[4];
  unsigned folds[4] = {};
  size_t bytes;
  CALL(cudnnGetTensorTransformDescriptor, transform, 4, &format, first, last, folds, &direction);
  const Tensor x = s.input(), derived = s.input();
  CALL(cudnnInitTransformDest, transform, x.descriptor, derived.descriptor, &bytes);
  show("transform", numbers(format, first[2], last[1], folds[0], folds[1], direction, bytes));
  const Tensor y(s.type, dims_of(derived.descriptor), channels_last, unset), w(s.type, SHAPE, channels_last, unset), half(Type::f16, SHAPE, channels_last, unset);
  CALL(cudnnTransformTensorEx, handle, transform, s.alpha(), BOTH(x), s.beta(), derived.descriptor, y.data());
  CALL(cudnnSetTensorTransformDescriptor, transform, 4, CUDNN_TENSOR_NHWC, none, none, nullptr, CUDNN_TRANSFORM_FOLD);
  CALL(cudnnTransformFilter, handle, transform, s.alpha(), x.filter(), x.data(), s.beta(), w.filter(), w.data());
  CALL(cudnnTransformTensor, handle, s.alpha(), BOTH(x), s.beta(), BOTH(half));
  s.print("padded, filter and halves", 0, {y, w, half});
  CHECK(cudnnDestroyTensorTransformDescriptor(transform));
}

void nans() {
  const Setting s{Type::f32, channels_first, 1, 0};
  for (auto nan : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
    int count = 0;
    const Tensor x = s.input(SHAPE, [&] { return count++ % 7 ? any() : NAN; }), other = s.input();
    const Tensor rectified = s.output(), pooled = s.output({2, 4, 2, 1}), larger = s.output(), largest = s.output({2, 4, 5, 1});
    cudnnPoolingDescriptor_t pooling;
    cudnnOpTensorDescriptor_t operation;
    cudnnReduceTensorDescriptor_t reduction;
    CHECK(cudnnCreatePoolingDescriptor(&pooling) || cudnnCreateOpTensorDescriptor(&operation) || cudnnCreateReduceTensorDescriptor(&reduction));
    CHECK(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, nan, 2, 2, 0, 0, 2, 2));
    CHECK(cudnnSetOpTensorDescriptor(operation, CUDNN_OP_TENSOR_MAX, CUDNN_DATA_FLOAT, nan));
    CHECK(cudnnSetReduceTensorDescriptor(reduction, CUDNN_REDUCE_TENSOR_MAX, CUDNN_DATA_FLOAT, nan, CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES));
    const auto relu = activation(CUDNN_ACTIVATION_RELU, nan);
    CHECK(cudnnActivationForward(handle, relu, s.alpha(), BOTH(x), s.beta(), BOTH(rectified)));
    CHECK(cudnnPoolingForward(handle, pooling, s.alpha(), BOTH(x), s.beta(), BOTH(pooled)));
    CHECK(cudnnOpTensor(handle, operation, s.alpha(), BOTH(x), s.alpha(), BOTH(other), s.beta(), BOTH(larger)));
    CHECK(cudnnReduceTensor(handle, reduction, nullptr, 0, workspace, ROOM, s.alpha(), BOTH(x), s.beta(), BOTH(largest)));
    s.print("NaN", nan, {rectified, pooled, larger, largest});

    // The descriptors give back what they were given.
    cudnnActivationMode_t activation_mode;
    cudnnPoolingMode_t pooling_mode;
    cudnnOpTensorOp_t op;
    cudnnReduceTensorOp_t reducer;
    cudnnReduceTensorIndices_t indices;
    cudnnIndicesType_t index_type;
    cudnnDataType_t type;
    cudnnNanPropagation_t found;
    double coefficient, swish, alpha, beta, k;
    int n[7];
    CALL(cudnnGetActivationDescriptor, relu, &activation_mode, &found, &coefficient);
    CALL(cudnnGetActivationDescriptorSwishBeta, relu, &swish);
    show("activation descriptor", numbers(activation_mode, found, 4 * coefficient, 4 * swish));
    CALL(cudnnGetPooling2dDescriptor, pooling, &pooling_mode, &found, n, n + 1, n + 2, n + 3, n + 4, n + 5);
    show("pooling descriptor", numbers(pooling_mode, found, n[0], n[1], n[2], n[3], n[4], n[5]));
    CALL(cudnnGetPoolingNdDescriptor, pooling, 2, &pooling_mode, &found, n + 6, n + 4, n, n + 2);
    show("pooling descriptor", numbers(pooling_mode, found, n[0], n[1], n[2], n[3], n[4], n[5], n[6]));
    CALL(cudnnGetOpTensorDescriptor, operation, &op, &type, &found);
    show("operation descriptor", numbers(op, type, found));
    CALL(cudnnGetReduceTensorDescriptor, reduction, &reducer, &type, &found, &indices, &index_type);
    show("reduction descriptor", numbers(reducer, type, found, indices, index_type));
    cudnnLRNDescriptor_t norm;
    unsigned size;
    CHECK(cudnnCreateLRNDescriptor(&norm));
    CALL(cudnnGetLRNDescriptor, norm, &size, &alpha, &beta, &k);
    show("a new response norm", numbers(size, std::round(1e6 * alpha), 100 * beta, k));
  }
}

// `passes.cpp` checks the results of convolutions.
void convolutions() {
  const Setting s{Type::f32, channels_first, 1, 0};
  const Tensor x = s.input(), w = s.input({6, 4, 3, 2}), y = s.input({2, 6, 3, 4}), z = s.input(y.dims), bias = s.input({1, 6, 1, 1});
  const Tensor windows = s.output({1, 1, 4 * 3 * 2, 2 * 3 * 4});
  const auto filter = w.filter();
  const auto X = x.descriptor, Y = y.descriptor;
  cudnnConvolutionDescriptor_t c;
  cudnnReorderType_t reorder[2];
  CHECK(cudnnCreateConvolutionDescriptor(&c));
  CHECK(cudnnSetConvolution2dDescriptor(c, 1, 1, 2, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  CALL(cudnnGetConvolutionReorderType, c, reorder);
  CALL(cudnnSetConvolutionReorderType, c, CUDNN_NO_REORDER);
  CALL(cudnnGetConvolutionReorderType, c, reorder + 1);
  CALL(cudnnSetConvolutionReorderType, c, CUDNN_DEFAULT_REORDER);
  CALL(cudnnIm2Col, handle, BOTH(x), filter, c, windows.data());
  s.print("windows", 10 * reorder[0] + reorder[1], {windows});

  int most[2], found[2];
  size_t bytes;
  cudnnConvolutionBwdDataAlgoPerf_t data[8];
  cudnnConvolutionBwdFilterAlgoPerf_t weights[8];
  CALL(cudnnGetConvolutionBackwardDataAlgorithmMaxCount, handle, most);
  CALL(cudnnGetConvolutionBackwardFilterAlgorithmMaxCount, handle, most + 1);
  CALL(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, filter, Y, c, X, 3, found, data);
  CALL(cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, X, Y, c, filter, 2, found + 1, weights);
  show("algorithms", numbers(most[0], most[1], found[0], found[1], data[0].status, weights[0].status, data[0].time));
  CALL(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, filter, Y, c, X, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, &bytes);
  CALL(cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, X, Y, c, filter, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, &bytes);
  CALL(cudnnConvolutionBackwardData, handle, s.alpha(), filter, w.data(), BOTH(y), c, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, workspace, ROOM, s.beta(), BOTH(x));
  CALL(cudnnConvolutionBackwardFilter, handle, s.alpha(), BOTH(x), BOTH(y), c, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, workspace, ROOM, s.beta(), filter, w.data());
  CALL(cudnnConvolutionBiasActivationForward, handle, s.alpha(), BOTH(x), filter, w.data(), c, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, workspace, ROOM,
       s.alpha(), BOTH(z), BOTH(bias), activation(CUDNN_ACTIVATION_RELU), BOTH(y));
}

// Bytes with channels last, into bytes and into floats.
void integer_convolutions() {
  auto bytes = [](size_t count) {
    std::vector<int8_t> values(count);
    for (int8_t& value : values) value = contents.between(-128, 127);
    void* data;
    CHECK(cudaMalloc(&data, count) || cudaMemcpy(data, values.data(), count, cudaMemcpyHostToDevice));
    return data;
  };
  const Setting s{Type::f32, channels_last, 1.0 / 512, 0};
  const Tensor x = s.input({2, 8, 5, 4}), y = s.output({2, 12, 5, 4}), narrow = s.input(y.dims), bias = s.input({1, 12, 1, 1});
  void *input = bytes(320), *weights = bytes(864), *output = bytes(480);
  const auto w = x.filter();
  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  cudnnConvolutionDescriptor_t c;
  CHECK(cudnnCreateConvolutionDescriptor(&c) || cudnnSetConvolution2dDescriptor(c, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_INT32));
  CHECK(cudnnSetTensorNdDescriptorEx(x.descriptor, CUDNN_TENSOR_NHWC, CUDNN_DATA_INT8, 4, x.dims.data()));
  CHECK(cudnnSetTensorNdDescriptorEx(narrow.descriptor, CUDNN_TENSOR_NHWC, CUDNN_DATA_INT8, 4, y.dims.data()));
  CHECK(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_INT8, CUDNN_TENSOR_NHWC, 12, 8, 3, 3));
  show("bytes", " " + brief(cudnnConvolutionForward(handle, s.alpha(), x.descriptor, input, w, weights, c, algorithm, workspace, ROOM, s.beta(), BOTH(y))));
  s.print("bytes to floats", 0, {y});
  show("bytes", " " + brief(cudnnConvolutionBiasActivationForward(handle, s.alpha(), x.descriptor, input, w, weights, c, algorithm, workspace, ROOM, s.beta(), narrow.descriptor, output,
                                                                  BOTH(bias), activation(CUDNN_ACTIVATION_RELU), narrow.descriptor, output)));
  show("bytes", " " + brief(cudnnTransformTensor(handle, s.alpha(), narrow.descriptor, output, s.beta(), BOTH(y))));
  s.print("bytes to bytes", 0, {y});
}

}  // namespace

int main(int argc, char** argv) {
  start(argc, argv);
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnSetStream(handle, stream));
  CHECK(cudaMalloc(&workspace, ROOM));
  for (auto layer : {activations, softmaxes, poolings, response_norms, batch_norms, tensor_operations, reductions, spatial_transforms, dropouts})
    for (const Setting& setting : SETTINGS)
      if (!spoiling || &setting == SETTINGS) layer(setting);
  for (auto others : {fused_norms, transforms, nans, convolutions, integer_convolutions}) others();
  CHECK(cudaDeviceSynchronize());
}
