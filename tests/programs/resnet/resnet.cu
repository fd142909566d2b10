// Evaluates a small residual network with its own kernels, cuBLAS and cuDNN, and checks the answers
// against the CPU. The exit status is 0 if they agree.
//
//     resnet [fp32] [fp16-nchw] [fp16-nhwc]      (all three by default)
//
// It calls CUDA the way Go engines do: a worker thread owns the handles; copies use the per-thread
// stream and everything else the legacy stream, with no synchronisation between them; every layer
// is queried at every batch size, and all share one workspace, which kernels overwrite too.
#include <cublas_v2.h>
#include <cudnn.h>

#include <thread>
#include <type_traits>
#include <unordered_map>

#include "kernels.cuh"

// What `cudaMemcpy` becomes in a file compiled for the per-thread default stream.
extern "C" cudaError_t cudaMemcpy_ptds(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);

namespace {

constexpr int LARGEST_BATCH = 8;

// Device memory that lives as long as the network.
class Arena {
 public:
  ~Arena() {
    for (void* block : blocks_) CHECK(cudaFree(block));
  }
  template <class T>
  T* allocate(size_t count) {
    CHECK(cudaMalloc(&blocks_.emplace_back(), count * sizeof(T)));
    return static_cast<T*>(blocks_.back());
  }
  template <class T>
  T* upload(const Values& values) {
    std::vector<T> converted;
    for (double value : values) converted.push_back(T(float(value)));
    T* on_device = allocate<T>(values.size());
    CHECK(cudaMemcpy_ptds(on_device, converted.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return on_device;
  }

 private:
  std::vector<void*> blocks_;
};

Values download(const float* on_device, size_t count) {
  std::vector<float> values(count);
  CHECK(cudaMemcpy_ptds(values.data(), on_device, count * sizeof(float), cudaMemcpyDeviceToHost));
  return Values(values.begin(), values.end());
}

// A convolution's weights on the device, and its descriptors for each batch size.
class ConvolutionLayer {
 public:
  ConvolutionLayer(cudnnHandle_t cudnn, Arena& arena, const Convolution& layer, bool half, bool nhwc_input, bool nhwc) {
    const auto type = half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    auto format = [](bool channels_last) { return channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW; };
    CHECK(cudnnCreateFilterDescriptor(&filter_));
    CHECK(cudnnSetFilter4dDescriptor(filter_, type, format(nhwc), layer.outputs, layer.inputs, layer.size, layer.size));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution_));
    CHECK(cudnnSetConvolution2dDescriptor(convolution_, layer.size / 2, layer.size / 2, 1, 1, 1, 1,
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    // FMA_MATH keeps NVIDIA's GPUs from rounding float inputs to TF32.
    CHECK(cudnnSetConvolutionMathType(convolution_, half ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
    for (int batch = 1; batch <= LARGEST_BATCH; batch++) {
      Sized& sized = by_batch_[batch - 1];
      CHECK(cudnnCreateTensorDescriptor(&sized.x));
      CHECK(cudnnCreateTensorDescriptor(&sized.y));
      CHECK(cudnnSetTensor4dDescriptor(sized.x, format(nhwc_input), type, batch, layer.inputs, SIDE, SIDE));
      CHECK(cudnnSetTensor4dDescriptor(sized.y, format(nhwc), type, batch, layer.outputs, SIDE, SIDE));
      if (!half) {
        cudnnConvolutionFwdAlgoPerf_t ranked[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
        int count;
        CHECK(cudnnGetConvolutionForwardAlgorithm_v7(cudnn, sized.x, filter_, convolution_, sized.y,
                                                     CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &count, ranked));
        sized.algorithm = ranked[0].algo;
      }
      size_t bytes;
      CHECK(cudnnGetConvolutionForwardWorkspaceSize(cudnn, sized.x, filter_, convolution_, sized.y, sized.algorithm, &bytes));
      workspace_bytes = std::max(workspace_bytes, bytes);
    }
    Values weights = layer.weights;
    const int taps = layer.size * layer.size;
    for (size_t i = 0; nhwc && i < weights.size(); i++)
      weights[(i / (taps * layer.inputs) * taps + i % taps) * layer.inputs + i / taps % layer.inputs] = layer.weights[i];
    weights_ = half ? static_cast<void*>(arena.upload<__half>(weights)) : arena.upload<float>(weights);
  }
  ConvolutionLayer(const ConvolutionLayer&) = delete;
  ~ConvolutionLayer() {
    for (Sized& sized : by_batch_) {
      CHECK(cudnnDestroyTensorDescriptor(sized.x));
      CHECK(cudnnDestroyTensorDescriptor(sized.y));
    }
    CHECK(cudnnDestroyFilterDescriptor(filter_));
    CHECK(cudnnDestroyConvolutionDescriptor(convolution_));
  }

  void run(cudnnHandle_t cudnn, const void* in, void* out, float beta, void* workspace, size_t bytes) const {
    const float alpha = 1;
    const Sized& sized = by_batch_[BATCH - 1];
    CHECK(cudnnConvolutionForward(cudnn, &alpha, sized.x, in, filter_, weights_, convolution_, sized.algorithm,
                                  workspace, bytes, &beta, sized.y, out));
  }

  size_t workspace_bytes = 0;

 private:
  struct Sized {
    cudnnTensorDescriptor_t x, y;
    cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  } by_batch_[LARGEST_BATCH];
  cudnnFilterDescriptor_t filter_;
  cudnnConvolutionDescriptor_t convolution_;
  void* weights_;
};

// The model on the GPU. The trunk is in `T`; the outputs are always computed in floats.
template <class T>
class Network {
 public:
  Network(const Model& model, bool nhwc) : model_(model), nhwc_(nhwc) {
    CHECK(cublasCreate(&cublas_));
    CHECK(cudnnCreate(&cudnn_));
    prepare(model.stem, HALF, true);  // the input is NHWC in every mode
    for (const Block& block : model.blocks) {
      for (const Convolution* layer : {&block.first, &block.to_pool, &block.second}) prepare(*layer, HALF, nhwc);
      for (const Activation* layer : {&block.before, &block.before_pool, &block.between}) prepare(*layer);
      prepare<T>(block.from_pool.weights);
    }
    prepare<T>(model.global.weights);
    prepare(model.tip);
    prepare(model.head, HALF, nhwc);
    prepare(model.after_head);
    prepare(model.policy, false, nhwc);
    prepare<float>(model.hidden.weights);
    prepare<float>(model.outcome.weights);
    workspace_ = arena_.allocate<char>(workspace_bytes_);
  }
  ~Network() {
    CHECK(cublasDestroy(cublas_));
    CHECK(cudnnDestroy(cudnn_));
  }

  Outputs evaluate(const Inputs& inputs) {
    const T* spatial = converted<T>(arena_.upload<float>(inputs.spatial), inputs.spatial.size());
    const T* global = arena_.upload<T>(inputs.global);
    mask_ = planes<T>(1);
    areas_ = arena_.allocate<float>(BATCH);
    extract_mask<<<BATCH, POINTS>>>(spatial, mask_, areas_);

    T *trunk = planes<T>(TRUNK), *active = planes<T>(TRUNK), *middle = planes<T>(TRUNK), *side = planes<T>(POOLED);
    convolve(model_.stem, spatial, trunk);
    shift_by(model_.global, global, trunk);
    for (const Block& block : model_.blocks) {
      apply(block.before, trunk, active);
      convolve(block.first, active, middle);
      convolve(block.to_pool, active, side);
      apply(block.before_pool, side, side);
      shift_by(block.from_pool, pooled(side, POOLED), middle);
      apply(block.between, middle, middle);
      convolve(block.second, middle, trunk, 1);
    }
    T* head = planes<T>(HEAD);
    apply(model_.tip, trunk, active);
    convolve(model_.head, active, head);
    apply(model_.after_head, head, head);

    float *policy = planes<float>(1), *hidden = arena_.allocate<float>(BATCH * HIDDEN);
    float* outcome = arena_.allocate<float>(BATCH * OUTCOMES);
    convolve(model_.policy, converted<float>(head, BATCH * POINTS * HEAD), policy);
    multiply(model_.hidden, converted<float>(pooled(head, HEAD), BATCH * 2 * HEAD), hidden);
    rectify<<<1, BATCH * HIDDEN>>>(hidden);
    multiply(model_.outcome, hidden, outcome);
    CHECK(cudaPeekAtLastError());
    return {download(policy, BATCH * POINTS), download(outcome, BATCH * OUTCOMES)};
  }

 private:
  static constexpr bool HALF = std::is_same<T, __half>::value;

  void prepare(const Convolution& layer, bool half, bool nhwc_input) {
    auto made = convolutions_.try_emplace(&layer, cudnn_, arena_, layer, half, nhwc_input, nhwc_).first;
    workspace_bytes_ = std::max(workspace_bytes_, made->second.workspace_bytes);
  }
  void prepare(const Activation& layer) {
    prepare<T>(layer.scale);
    prepare<T>(layer.bias);
  }
  template <class Element>
  void prepare(const Values& weights) {
    weights_[&weights] = arena_.upload<Element>(weights);
  }
  template <class Element>
  const Element* on_device(const Values& weights) const {
    return static_cast<const Element*>(weights_.at(&weights));
  }
  template <class Element>
  Element* planes(int channels) {
    return arena_.allocate<Element>(BATCH * POINTS * channels);
  }
  template <class To, class From>
  To* converted(const From* in, int count) {
    To* out = arena_.allocate<To>(count);
    convert<<<(count + 509) / 510, 510>>>(in, out, count);
    return out;
  }

  void convolve(const Convolution& layer, const void* in, void* out, float beta = 0) {
    convolutions_.at(&layer).run(cudnn_, in, out, beta, workspace_, workspace_bytes_);
  }
  void multiply(const Dense& layer, const float* in, float* out) {
    const float one = 1, zero = 0;
    CHECK(cublasSgemm(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, layer.outputs, BATCH, layer.inputs, &one,
                      on_device<float>(layer.weights), layer.outputs, in, layer.inputs, &zero, out, layer.outputs));
  }
  void multiply(const Dense& layer, const __half* in, __half* out) {
    const __half one = __float2half(1), zero = __float2half(0);
    CHECK(cublasHgemm(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, layer.outputs, BATCH, layer.inputs, &one,
                      on_device<__half>(layer.weights), layer.outputs, in, layer.inputs, &zero, out, layer.outputs));
  }
  void apply(const Activation& layer, const T* in, T* out) {
    auto kernel = layer.function == Function::relu ? activate<T, Function::relu> : activate<T, Function::mish>;
    kernel<<<dim3((layer.channels + 5) / 6, BATCH), dim3(POINTS, 6)>>>(
        in, out, on_device<T>(layer.scale), on_device<T>(layer.bias), mask_, {layer.channels, nhwc_});
  }
  void shift_by(const Dense& layer, const T* in, T* values) {
    T* shifts = static_cast<T*>(workspace_);
    multiply(layer, in, shifts);
    shift<<<dim3((layer.outputs + 4) / 5, BATCH), dim3(POINTS, 5)>>>(values, shifts, {layer.outputs, nhwc_});
  }
  T* pooled(const T* in, int channels) {
    T* out = arena_.allocate<T>(BATCH * 2 * channels);
    const dim3 block(64, 7);
    pool<<<dim3((channels + block.y - 1) / block.y, BATCH), block, 2 * block.x * block.y * sizeof(float)>>>(
        in, out, mask_, areas_, {channels, nhwc_});
    return out;
  }

  const Model& model_;
  const bool nhwc_;
  cublasHandle_t cublas_;
  cudnnHandle_t cudnn_;
  Arena arena_;
  std::unordered_map<const Convolution*, ConvolutionLayer> convolutions_;
  std::unordered_map<const Values*, void*> weights_;
  void* workspace_;
  size_t workspace_bytes_ = BATCH * TRUNK * sizeof(T);
  T* mask_;
  float* areas_;
};

// The largest difference, as a share of the largest expected value. A NaN gives NaN.
double relative_error(const Values& actual, const Values& expected) {
  double error = 0, scale = 0;
  for (size_t i = 0; i < expected.size(); i++) {
    if (std::isnan(actual[i])) return NAN;
    error = std::max(error, std::fabs(actual[i] - expected[i]));
    scale = std::max(scale, std::fabs(expected[i]));
  }
  return error / scale;
}

void print_answers(const char* name, const Outputs& outputs) {
  std::printf("%-10s", name);
  for (int image = 0; image < BATCH; image++) {
    int best = 0;
    for (int point = 0; point < POINTS; point++)
      if (on_board(image, point) && outputs.policy[image * POINTS + point] > outputs.policy[image * POINTS + best]) best = point;
    double total = 0;
    for (int i = 0; i < OUTCOMES; i++) total += std::exp(outputs.outcome[image * OUTCOMES + i]);
    std::printf("  %dx%d: move %c%d, win %.1f%%", BOARD_SIDES[image], BOARD_SIDES[image], "ABCDEFGHJ"[best % SIDE],
                best / SIDE + 1, 100 * std::exp(outputs.outcome[image * OUTCOMES]) / total);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> all = {"fp32", "fp16-nchw", "fp16-nhwc"};
  const std::vector<std::string> modes = argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : all;
  for (const std::string& mode : modes)
    if (!std::count(all.begin(), all.end(), mode)) {
      std::fprintf(stderr, "usage: %s [fp32] [fp16-nchw] [fp16-nhwc]\n", argv[0]);
      return 2;
    }
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  std::printf("A residual network on %s\n", device.name);

  const Model model{};
  const Inputs inputs;
  const Outputs expected = cpu::evaluate(model, inputs);
  print_answers("CPU", expected);
  std::puts("");

  bool all_agree = true;
  for (const std::string& mode : modes) {
    Outputs actual;
    std::thread([&] {
      CHECK(cudaSetDevice(0));
      actual = mode == "fp32" ? Network<float>(model, false).evaluate(inputs)
                              : Network<__half>(model, mode == "fp16-nhwc").evaluate(inputs);
    }).join();
    // Halves are rounded about 20 times on the way, by up to 2^-11 each. The limit for floats
    // leaves room for long sums and Winograd's method, and still tells them from halves.
    const double limit = mode == "fp32" ? 2e-5 : 1e-2;
    const double policy = relative_error(actual.policy, expected.policy);
    const double outcome = relative_error(actual.outcome, expected.outcome);
    const bool agrees = policy <= limit && outcome <= limit;
    print_answers(mode.c_str(), actual);
    std::printf("  error %.0e, limit %.0e: %s\n", std::max(policy, outcome), limit, agrees ? "ok" : "WRONG");
    std::fflush(stdout);
    all_agree &= agrees;
  }
  CHECK(cudaDeviceReset());
  return !all_agree;
}
