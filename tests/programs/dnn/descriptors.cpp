// Prints what cuDNN answers to the calls that need no GPU: names, versions and descriptors.
// `descriptors-8.txt` and `descriptors-9.txt` are NVIDIA's output.
#include <cudnn.h>

#include "../libraries/record.h"
#include "../libraries/support.h"

namespace {

constexpr auto NCHW = CUDNN_TENSOR_NCHW, NHWC = CUDNN_TENSOR_NHWC, VECT_C = CUDNN_TENSOR_NCHW_VECT_C;
constexpr auto FLOAT = CUDNN_DATA_FLOAT, HALF = CUDNN_DATA_HALF;
constexpr auto CORRELATION = CUDNN_CROSS_CORRELATION;
constexpr auto BAD_FORMAT = cudnnTensorFormat_t(3);
constexpr auto BAD_TYPE = cudnnDataType_t(31);

std::string describe(cudnnStatus_t status) { return cudnnGetErrorString(status); }

// An array argument, written in place.
const int* of(const std::initializer_list<int>& values) { return values.begin(); }

std::string list(const int* values, int count) {
  std::string text = " [";
  for (int i = 0; i < count; i++) text += numbers(values[i]);
  return text + " ]";
}

std::string contents(cudnnTensorDescriptor_t tensor) {
  cudnnDataType_t type;
  int rank, dims[8], strides[8];
  size_t bytes;
  if (auto status = cudnnGetTensorNdDescriptor(tensor, 8, &type, &rank, dims, strides)) return describe(status);
  if (auto status = cudnnGetTensorSizeInBytes(tensor, &bytes)) return describe(status);
  return "type" + numbers(type) + list(dims, rank) + list(strides, rank) + " bytes" + numbers(bytes);
}

std::string contents(cudnnFilterDescriptor_t filter) {
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  int rank, dims[8];
  size_t bytes;
  if (auto status = cudnnGetFilterNdDescriptor(filter, 8, &type, &format, &rank, dims)) return describe(status);
  if (auto status = cudnnGetFilterSizeInBytes(filter, &bytes)) return describe(status);
  return "type, format" + numbers(type, format) + list(dims, rank) + " bytes" + numbers(bytes);
}

std::string contents(cudnnConvolutionDescriptor_t convolution) {
  cudnnDataType_t type;
  cudnnConvolutionMode_t mode;
  cudnnMathType_t math;
  int rank, groups, pads[6], strides[6], dilations[6];
  if (auto status = cudnnGetConvolutionNdDescriptor(convolution, 6, &rank, pads, strides, dilations, &mode, &type))
    return describe(status);
  CHECK(cudnnGetConvolutionMathType(convolution, &math));
  CHECK(cudnnGetConvolutionGroupCount(convolution, &groups));
  return "type, mode, math, groups" + numbers(type, mode, math, groups) + list(pads, rank) + list(strides, rank) +
         list(dilations, rank);
}

// Prints the descriptor `d` after a call that succeeds, and else the status.
#define SET(call)                                     \
  record(#call, [&] {                                 \
    auto status_ = call;                              \
    return status_ ? describe(status_) : contents(d); \
  })

void names() {
  for (int category = 0; category <= 5000; category += 1000)
    for (int code = category; code < category + 16; code++)
      std::printf("status %d: %s\n", code, cudnnGetErrorString(cudnnStatus_t(code)));
  int value;
  RECORD_OUTPUTS(cudnnGetProperty(MAJOR_VERSION, &value), value, cudnnGetVersion() / (CUDNN_MAJOR == 8 ? 1000 : 10000));
  RECORD(cudnnGetProperty(libraryPropertyType(3), &value));
  RECORD(cudnnGetProperty(MAJOR_VERSION, nullptr));
}

void tensors() {
  cudnnTensorDescriptor_t d;
  cudnnDataType_t type;
  int rank, v[16] = {};
  size_t bytes;
  RECORD(cudnnCreateTensorDescriptor(nullptr));
  SET(cudnnCreateTensorDescriptor(&d));
  RECORD_OUTPUTS(cudnnGetTensor4dDescriptor(d, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7), type, v[0], v[3], v[4], v[7]);
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 2, 3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, NHWC, HALF, 2, 3, 4, 5));
  RECORD_OUTPUTS(cudnnGetTensor4dDescriptor(d, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7), type, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
  RECORD(cudnnGetTensor4dDescriptor(d, nullptr, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7));
  RECORD(cudnnGetTensor4dDescriptor(d, &type, nullptr, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, nullptr));
  RECORD(cudnnGetTensor4dDescriptor(nullptr, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7));
  v[2] = -1;
  RECORD_OUTPUTS(cudnnGetTensorNdDescriptor(d, 2, &type, &rank, v, v + 8), rank, v[0], v[1], v[2]);
  RECORD(cudnnGetTensorNdDescriptor(d, 0, &type, &rank, v, v + 8));
  RECORD(cudnnGetTensorNdDescriptor(d, -1, &type, &rank, v, v + 8));
  RECORD(cudnnGetTensorNdDescriptor(d, 9, &type, &rank, v, v + 7));
  RECORD(cudnnGetTensorNdDescriptor(d, 4, nullptr, nullptr, v, v + 8));
  RECORD(cudnnGetTensorNdDescriptor(d, 4, &type, &rank, nullptr, nullptr));
  RECORD(cudnnGetTensorNdDescriptor(nullptr, 4, &type, &rank, v, v + 8));
  RECORD(cudnnGetTensorSizeInBytes(d, nullptr));
  RECORD(cudnnGetTensorSizeInBytes(nullptr, &bytes));
  for (int code : {1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13})
    record("tensor of type" + numbers(code), [&] {
      auto status = cudnnSetTensor4dDescriptor(d, NCHW, cudnnDataType_t(code), 2, 32, 4, 5);
      return status ? describe(status) : contents(d);
    });
  SET(cudnnSetTensor4dDescriptor(nullptr, NCHW, FLOAT, 2, 3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, BAD_FORMAT, FLOAT, 2, 3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, VECT_C, FLOAT, 2, 4, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, BAD_TYPE, 2, 3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 0, 3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 2, 3, 4, 0));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 2, -3, 4, 5));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 2, 1024, 1024, 1023));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 4, 1024, 1024, 1024));
  SET(cudnnSetTensor4dDescriptor(d, NCHW, FLOAT, 1, 4096, 1024, 1024));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 2, 3, 4, 5, 200, 50, 10, 2));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 2, 3, 4, 5, 1, 1, 1, 1));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 2, 3, 4, 5, 60, 20, 5, 0));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 2, 3, 4, 5, 60, -20, 5, 1));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 0, 3, 4, 5, 60, 20, 5, 1));
  SET(cudnnSetTensor4dDescriptorEx(d, BAD_TYPE, 2, 3, 4, 5, 60, 20, 5, 1));
  SET(cudnnSetTensor4dDescriptorEx(d, FLOAT, 8, 3, 4, 5, 1 << 30, 20, 5, 1));
  for (int count = -1; count <= 9; count++) {
    record("strided tensor of rank" + numbers(count), [&] {
      auto status = cudnnSetTensorNdDescriptor(d, FLOAT, count, of({2, 3, 2, 2, 2, 2, 2, 2, 2}), of({384, 128, 64, 32, 16, 8, 4, 2, 1}));
      return status ? describe(status) : contents(d);
    });
    if (count == 2) continue;  // cuDNN 9 gives an uninitialised stride
    record("NHWC tensor of rank" + numbers(count), [&] {
      auto status = cudnnSetTensorNdDescriptorEx(d, NHWC, FLOAT, count, of({2, 3, 4, 5, 2, 2, 2, 2, 2}));
      return status ? describe(status) : contents(d);
    });
  }
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 3, of({2, 3, 4}), of({12, 4, 1})));
  RECORD_OUTPUTS(cudnnGetTensor4dDescriptor(d, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7), v[0], v[1], v[2], v[4], v[5], v[6]);
  SET(cudnnSetTensorNdDescriptorEx(d, NCHW, FLOAT, 5, of({2, 3, 4, 5, 6})));
  RECORD_OUTPUTS(cudnnGetTensor4dDescriptor(d, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7), v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 4, of({2, 0, 4, 5}), of({60, 20, 5, 1})));
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 4, of({2, 3, 4, 5}), of({60, 0, 5, 1})));
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 4, of({2, 3, 4, 5}), of({60, -20, 5, 1})));
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 4, nullptr, of({60, 20, 5, 1})));
  SET(cudnnSetTensorNdDescriptor(d, FLOAT, 4, of({2, 3, 4, 5}), nullptr));
  SET(cudnnSetTensorNdDescriptorEx(d, BAD_FORMAT, FLOAT, 4, of({2, 3, 4, 5})));
  SET(cudnnSetTensorNdDescriptorEx(d, NCHW, FLOAT, 4, nullptr));
  RECORD(cudnnDestroyTensorDescriptor(d));
  RECORD(cudnnDestroyTensorDescriptor(nullptr));
}

void filters() {
  cudnnFilterDescriptor_t d;
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  int rank, v[16] = {};
  RECORD(cudnnCreateFilterDescriptor(nullptr));
  SET(cudnnCreateFilterDescriptor(&d));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, NCHW, 2, 3, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, HALF, NHWC, 2, 3, 4, 5));
  RECORD_OUTPUTS(cudnnGetFilter4dDescriptor(d, &type, &format, v, v + 1, v + 2, v + 3), type, format, v[0], v[1], v[2], v[3]);
  RECORD(cudnnGetFilter4dDescriptor(d, nullptr, nullptr, v, v + 1, v + 2, nullptr));
  RECORD(cudnnGetFilter4dDescriptor(nullptr, &type, &format, v, v + 1, v + 2, v + 3));
  v[2] = -1;
  RECORD_OUTPUTS(cudnnGetFilterNdDescriptor(d, 2, &type, &format, &rank, v), rank, v[0], v[1], v[2]);
  RECORD(cudnnGetFilterNdDescriptor(d, 0, &type, &format, &rank, v));
  RECORD(cudnnGetFilterNdDescriptor(d, -1, &type, &format, &rank, v));
  RECORD(cudnnGetFilterNdDescriptor(d, 9, &type, &format, &rank, v));
  RECORD(cudnnGetFilterNdDescriptor(d, 4, nullptr, nullptr, nullptr, nullptr));
  RECORD(cudnnGetFilterSizeInBytes(d, nullptr));
  for (int code : {1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
    record("filter of type" + numbers(code), [&] {
      auto status = cudnnSetFilter4dDescriptor(d, cudnnDataType_t(code), NCHW, 2, 32, 4, 5);
      return status ? describe(status) : contents(d);
    });
  SET(cudnnSetFilter4dDescriptor(nullptr, FLOAT, NCHW, 2, 3, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, BAD_TYPE, NCHW, 2, 3, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, BAD_FORMAT, 2, 3, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, VECT_C, 2, 4, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, NCHW, 0, 3, 4, 5));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, NCHW, 2, 3, 4, -5));
  SET(cudnnSetFilter4dDescriptor(d, FLOAT, NCHW, 4, 1024, 1024, 1024));
  for (int count = -1; count <= 9; count++)
    record("filter of rank" + numbers(count), [&] {
      auto status = cudnnSetFilterNdDescriptor(d, FLOAT, NCHW, count, of({2, 3, 4, 5, 2, 2, 2, 2, 2}));
      return status ? describe(status) : contents(d);
    });
  SET(cudnnSetFilterNdDescriptor(d, FLOAT, NHWC, 5, of({2, 3, 4, 5, 6})));
  RECORD_OUTPUTS(cudnnGetFilter4dDescriptor(d, &type, &format, v, v + 1, v + 2, v + 3), v[0], v[1], v[2], v[3]);
  SET(cudnnSetFilterNdDescriptor(d, FLOAT, NCHW, 4, nullptr));
  RECORD(cudnnDestroyFilterDescriptor(d));
  RECORD(cudnnDestroyFilterDescriptor(nullptr));
}

void convolutions() {
  cudnnConvolutionDescriptor_t d;
  cudnnDataType_t type;
  cudnnConvolutionMode_t mode;
  int rank, v[24] = {};
  RECORD(cudnnCreateConvolutionDescriptor(nullptr));
  SET(cudnnCreateConvolutionDescriptor(&d));
  SET(cudnnSetConvolutionMathType(d, CUDNN_TENSOR_OP_MATH));
  SET(cudnnSetConvolutionGroupCount(d, 3));
  SET(cudnnSetConvolution2dDescriptor(d, 0, 1, 2, 3, 4, 5, CORRELATION, HALF));
  RECORD_OUTPUTS(cudnnGetConvolution2dDescriptor(d, v, v + 1, v + 2, v + 3, v + 4, v + 5, &mode, &type), v[0], v[1], v[2], v[3], v[4], v[5], mode, type);
  RECORD(cudnnGetConvolution2dDescriptor(d, nullptr, v + 1, v + 2, v + 3, v + 4, v + 5, nullptr, nullptr));
  RECORD(cudnnGetConvolution2dDescriptor(nullptr, v, v + 1, v + 2, v + 3, v + 4, v + 5, &mode, &type));
  v[1] = -1;
  RECORD_OUTPUTS(cudnnGetConvolutionNdDescriptor(d, 1, &rank, v, v + 8, v + 16, &mode, &type), rank, v[0], v[1]);
  RECORD(cudnnGetConvolutionNdDescriptor(d, 0, &rank, v, v + 8, v + 16, &mode, &type));
  RECORD(cudnnGetConvolutionNdDescriptor(d, -1, &rank, v, v + 8, v + 16, &mode, &type));
  RECORD(cudnnGetConvolutionNdDescriptor(d, 7, &rank, v, v + 8, v + 16, &mode, &type));
  RECORD(cudnnGetConvolutionNdDescriptor(d, 2, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr));
  SET(cudnnSetConvolutionMathType(d, CUDNN_FMA_MATH));
  SET(cudnnSetConvolutionMathType(d, cudnnMathType_t(4)));
  SET(cudnnSetConvolutionMathType(nullptr, CUDNN_FMA_MATH));
  RECORD(cudnnGetConvolutionMathType(d, nullptr));
  SET(cudnnSetConvolutionMathType(d, CUDNN_DEFAULT_MATH));
  SET(cudnnSetConvolutionGroupCount(d, 0));
  SET(cudnnSetConvolutionGroupCount(d, -1));
  SET(cudnnSetConvolutionGroupCount(nullptr, 1));
  RECORD(cudnnGetConvolutionGroupCount(d, nullptr));
  SET(cudnnSetConvolutionGroupCount(d, 1));
  SET(cudnnSetConvolution2dDescriptor(nullptr, 0, 0, 1, 1, 1, 1, CORRELATION, FLOAT));
  SET(cudnnSetConvolution2dDescriptor(d, -1, 0, 1, 1, 1, 1, CORRELATION, FLOAT));
  SET(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 0, 1, 1, CORRELATION, FLOAT));
  SET(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 0, 1, CORRELATION, FLOAT));
  SET(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 1, 1, cudnnConvolutionMode_t(2), FLOAT));
  for (int code : {1, 3, 4, 5, 9, 10, 31})
    record("compute type" + numbers(code), [&] {
      return describe(cudnnSetConvolution2dDescriptor(d, 0, 0, 1, 1, 1, 1, CUDNN_CONVOLUTION, cudnnDataType_t(code)));
    });
  const int counting[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  for (int count = -1; count <= 7; count++)
    record("convolution of rank" + numbers(count), [&] {
      auto status = cudnnSetConvolutionNdDescriptor(d, count, counting, counting + 1, counting + 2, CORRELATION, FLOAT);
      return status ? describe(status) : contents(d);
    });
  RECORD_OUTPUTS(cudnnGetConvolution2dDescriptor(d, v, v + 1, v + 2, v + 3, v + 4, v + 5, &mode, &type), v[0], v[1]);
  SET(cudnnSetConvolutionNdDescriptor(d, 2, nullptr, counting, counting, CORRELATION, FLOAT));
  SET(cudnnSetConvolutionNdDescriptor(d, 2, counting, counting, nullptr, CORRELATION, FLOAT));
  RECORD(cudnnDestroyConvolutionDescriptor(d));
  RECORD(cudnnDestroyConvolutionDescriptor(nullptr));
}

void output_dimensions() {
  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t d;
  CHECK(cudnnCreateTensorDescriptor(&x));
  CHECK(cudnnCreateFilterDescriptor(&w));
  CHECK(cudnnCreateConvolutionDescriptor(&d));
  int v[8] = {};
  auto output = [&](const char* label) {
    record(label + std::string(", 2d"), [&] {
      auto status = cudnnGetConvolution2dForwardOutputDim(d, x, w, v, v + 1, v + 2, v + 3);
      return describe(status) + list(v, status ? 0 : 4);
    });
    for (int rank : {3, 4, 5})
      record(label + (", rank" + numbers(rank)), [&] {
        std::memset(v, 0, sizeof v);
        auto status = cudnnGetConvolutionNdForwardOutputDim(d, x, w, rank, v);
        return describe(status) + list(v, status ? 0 : rank);
      });
  };
  output("nothing set");
  CHECK(cudnnSetTensor4dDescriptor(x, NCHW, FLOAT, 2, 6, 20, 31));
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 8, 6, 3, 5));
  output("convolution not set");
  CHECK(cudnnSetConvolution2dDescriptor(d, 1, 2, 2, 3, 2, 1, CORRELATION, FLOAT));
  output("strided and dilated");
  RECORD(cudnnGetConvolution2dForwardOutputDim(nullptr, x, w, v, v + 1, v + 2, v + 3));
  RECORD(cudnnGetConvolution2dForwardOutputDim(d, nullptr, w, v, v + 1, v + 2, v + 3));
  RECORD(cudnnGetConvolution2dForwardOutputDim(d, x, nullptr, v, v + 1, v + 2, v + 3));
  RECORD(cudnnGetConvolution2dForwardOutputDim(d, x, w, nullptr, v + 1, v + 2, v + 3));
  RECORD(cudnnGetConvolutionNdForwardOutputDim(d, x, w, 4, nullptr));
  CHECK(cudnnSetFilter4dDescriptor(w, HALF, NHWC, 8, 6, 3, 5));
  output("types differ");
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 8, 3, 3, 5));
  output("channels differ");
  CHECK(cudnnSetConvolutionGroupCount(d, 2));
  output("two groups");
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 8, 6, 3, 5));
  output("two groups, but all channels in the filter");
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 7, 3, 3, 5));
  output("uneven groups");
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 8, 3, 3, 36));
  output("filter too wide by 1");
  CHECK(cudnnSetFilter4dDescriptor(w, FLOAT, NCHW, 8, 3, 3, 50));
  output("filter far too wide");
  CHECK(cudnnSetTensorNdDescriptorEx(x, NCHW, FLOAT, 5, of({2, 6, 9, 10, 11})));
  output("ranks differ");
  CHECK(cudnnSetFilterNdDescriptor(w, FLOAT, NCHW, 5, of({8, 3, 1, 2, 3})));
  output("convolution's rank differs");
  CHECK(cudnnSetConvolutionNdDescriptor(d, 3, of({0, 1, 2}), of({1, 2, 3}), of({1, 1, 2}), CORRELATION, FLOAT));
  output("three dimensions");
}

}  // namespace

int main() {
  names();
  tensors();
  filters();
  convolutions();
  output_dimensions();
}
