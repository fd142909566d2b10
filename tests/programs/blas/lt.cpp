// cuBLASLt; see `calls.h`. The recordings are `lt-results.txt` and `lt-wrong.txt`.
#include "arrays.h"

namespace {

cublasLtHandle_t handle;
void* workspace;
constexpr size_t ROOM = 4 << 20;

#define SET(Kind, descriptor, attribute, value)                                             \
  do {                                                                                      \
    const auto value_ = value;                                                              \
    CALL(cublasLt##Kind##SetAttribute, descriptor, attribute, &value_, sizeof value_); \
  } while (0)

// Its leading dimension is 8 more than it need be.
struct Matrix {
  Matrix(Type type, int rows, int columns, cublasLtOrder_t order = CUBLASLT_ORDER_COL, int batch = 1, bool is_unset = false)
      : type(type), leading((order == CUBLASLT_ORDER_COL ? rows : columns) + 8), size(leading * (order == CUBLASLT_ORDER_COL ? columns : rows)),
        array(type, is_unset ? std::vector<double>(batch * size, NAN) : random_values(type, batch * size)) {
    CALL(cublasLtMatrixLayoutCreate, &layout, data_type(type), rows, columns, leading);
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
    SET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, size);
  }
  ~Matrix() { CHECK(cublasLtMatrixLayoutDestroy(layout)); }
  std::string text() const { return digest(type, array.read()); }

  Type type;
  int64_t leading, size;
  DeviceArray array;
  cublasLtMatrixLayout_t layout;
};
#define BOTH(matrix) (matrix).array.at(), (matrix).layout

struct Case {
  Type input, output;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  int transposes = 0, orders = 0, batch = 1;  // a bit for each matrix
  double beta = 0;
  bool is_in_place = false, has_device_scalars = false;
};

void multiply(const Case& t) {
  const int m = 72, n = 24, k = 40;
  const Type scalar = t.input == Type::f64 ? Type::f64 : Type::f32;
  const auto compute = scalar == Type::f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  auto order = [&](int bit) { return cublasLtOrder_t(t.orders >> bit & 1); };
  const Matrix a(t.input, t.transposes & 1 ? k : m, t.transposes & 1 ? m : k, order(0), t.batch), b(t.input, t.transposes & 2 ? n : k, t.transposes & 2 ? k : n, order(1), t.batch);
  const Matrix c(t.output, m, n, order(2), t.batch, !t.beta), apart(t.output, m, n, order(2), t.batch), &d = t.is_in_place ? c : apart;
  const DeviceArray bias(t.output, random_values(t.output, t.batch * m)), scalars(scalar, {0.75, t.beta});
  const Scalar alpha(scalar, 0.75), beta(scalar, t.beta);

  cublasLtMatmulDesc_t product;
  cublasLtMatmulPreference_t preference;
  CALL(cublasLtMatmulDescCreate, &product, compute, data_type(scalar));
  SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_TRANSA, cublasOperation_t(t.transposes & 1));
  SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_TRANSB, cublasOperation_t(t.transposes >> 1));
  SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_EPILOGUE, t.epilogue);
  if (t.epilogue & CUBLASLT_EPILOGUE_BIAS) SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.at());
  SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, int64_t(t.batch == 3 ? m : 0));
  SET(MatmulDesc, product, CUBLASLT_MATMUL_DESC_POINTER_MODE, cublasLtPointerMode_t(t.has_device_scalars));
  CALL(cublasLtMatmulPreferenceCreate, &preference);
  SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, ROOM);
  cublasLtMatmulHeuristicResult_t found[2], checked;
  int count = 0;
  CALL(cublasLtMatmulAlgoGetHeuristic, handle, product, a.layout, b.layout, c.layout, d.layout, preference, 2, found, &count);
  if (count) CALL(cublasLtMatmulAlgoCheck, handle, product, a.layout, b.layout, c.layout, d.layout, &found[0].algo, &checked);
  CALL(cublasLtMatmul, handle, product, t.has_device_scalars ? scalars.at(0) : alpha.bytes, BOTH(a), BOTH(b), t.has_device_scalars ? scalars.at(1) : beta.bytes,
       BOTH(c), BOTH(d), t.is_in_place || !count ? nullptr : &found[0].algo, workspace, ROOM, stream);
  // NVIDIA's GELU takes its tanh from an instruction with 11 bits.
  const bool is_coarse = t.epilogue & CUBLASLT_EPILOGUE_GELU && t.output == Type::f32;
  show("product " + name(t.input) + " " + name(t.output) + numbers(t.epilogue, t.transposes, t.orders, t.batch, t.is_in_place, t.has_device_scalars),
       numbers(count > 0, count ? found[0].state : 0) + digest(is_coarse ? Type::f16 : t.output, d.array.read()));
  CHECK(cublasLtMatmulPreferenceDestroy(preference) || cublasLtMatmulDescDestroy(product));
}

void products() {
  int turn = 0;
  for (auto [input, output] : {std::pair{Type::f32, Type::f32}, {Type::f16, Type::f16}, {Type::bf16, Type::bf16}, {Type::f16, Type::f32}, {Type::f64, Type::f64}}) {
    for (int orders : {0, 7, 1, 6}) multiply({input, output, CUBLASLT_EPILOGUE_DEFAULT, turn++ % 4, orders, 1 + orders % 2, orders % 2 ? 0 : -1.5, orders == 6});
    multiply({input, output, CUBLASLT_EPILOGUE_DEFAULT, 0, 0, 1, 2, true, true});
    if (input != output) continue;
    for (auto epilogue : {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS})
      if (input != Type::f64 || !(epilogue & CUBLASLT_EPILOGUE_GELU)) turn++, multiply({input, output, epilogue, turn % 4, 0, 1 + turn % 3, turn % 2 * 0.5});
  }
}

// On descriptors that lie in the caller's memory, and with a handle of cuBLAS, as PyTorch passes one.
void integers() {
  const Typed<int8_t> a(64 * 48, 127), b(64 * 32, 127), narrow(48 * 32, 9);
  const Typed<int> wide(48 * 32, 9);
  cublasHandle_t borrowed;
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatrixLayoutOpaque_t of_a, of_b, of_c;
  const int whole[] = {1, 1};
  const float real[] = {1.0f / 256, 0};
  CHECK(cublasCreate(&borrowed));
  for (bool is_wide : {true, false}) {
    CHECK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32I, is_wide ? CUDA_R_32I : CUDA_R_32F));
    SET(MatmulDesc, &product, CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    CHECK(cublasLtMatrixLayoutInit(&of_a, CUDA_R_8I, 64, 48, 64) || cublasLtMatrixLayoutInit(&of_b, CUDA_R_8I, 64, 32, 64));
    CHECK(cublasLtMatrixLayoutInit(&of_c, is_wide ? CUDA_R_32I : CUDA_R_8I, 48, 32, 48));
    void* c = is_wide ? (void*)wide.data : narrow.data;
    CALL(cublasLtMatmul, cublasLtHandle_t(borrowed), &product, is_wide ? (void*)whole : real, a.data, &of_a, b.data, &of_b, is_wide ? (void*)(whole + 1) : real + 1, c, &of_c,
         c, &of_c, nullptr, workspace, ROOM, stream);
  }
  show("bytes", digest(Type::f64, wide.read()) + digest(Type::f64, narrow.read()));
}

void transforms() {
  cublasLtMatrixTransformDesc_t transform;
  CALL(cublasLtMatrixTransformDescCreate, &transform, CUDA_R_32F);
  SET(MatrixTransformDesc, transform, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, CUBLAS_OP_T);
  const Matrix a(Type::f32, 5, 7, CUBLASLT_ORDER_ROW, 2), b(Type::f32, 7, 5, CUBLASLT_ORDER_COL, 2), c(Type::f32, 5, 7, CUBLASLT_ORDER_COL, 2), half(Type::f16, 5, 7, CUBLASLT_ORDER_COL, 2);
  const float alpha = 2, beta = -0.5, zero = 0;
  CALL(cublasLtMatrixTransform, handle, transform, &alpha, BOTH(a), &beta, BOTH(b), BOTH(c), stream);
  CALL(cublasLtMatrixTransform, handle, transform, &alpha, BOTH(a), &zero, nullptr, nullptr, BOTH(half), stream);
  show("transforms", c.text() + half.text());
  CHECK(cublasLtMatrixTransformDescDestroy(transform));
}

// Each attribute's size and first value, and what a wrong size gives.
template <class Descriptor, class Pointer, class Attribute>
void attributes(const char* what, Descriptor* descriptor, cublasStatus_t (*get)(Pointer, Attribute, void*, size_t, size_t*),
                cublasStatus_t (*set)(Descriptor*, Attribute, const void*, size_t), std::vector<int> known) {
  for (int attribute : known) {
    size_t size = 0, written = 0;
    uint64_t value[2] = {}, other[2] = {};
    std::string text = " " + brief(get(descriptor, Attribute(attribute), nullptr, 0, &size));
    text += " " + brief(get(descriptor, Attribute(attribute), value, size, &written));
    text += numbers(size, written, value[0]);
    for (size_t given : {size, size + 4, size / 2}) text += " " + brief(get(descriptor, Attribute(attribute), other, given, nullptr)) + " " + brief(set(descriptor, Attribute(attribute), value, given));
    show(what + numbers(attribute), text);
  }
}

void descriptors() {
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixTransformDescOpaque_t transform;
  CHECK(cublasLtMatrixLayoutInit(&layout, CUDA_R_16F, 3, 4, 5) || cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  CHECK(cublasLtMatmulPreferenceInit(&preference) || cublasLtMatrixTransformDescInit(&transform, CUDA_R_64F));
#define ATTRIBUTES(Kind, descriptor, ...) attributes(#Kind, descriptor, cublasLt##Kind##GetAttribute, cublasLt##Kind##SetAttribute, {__VA_ARGS__})
  ATTRIBUTES(MatrixLayout, &layout, 0, 1, 2, 3, 4, 5, 6, 7, 8, 99);
  ATTRIBUTES(MatmulDesc, &product, 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 31, 32, 33, 34, 35, 99);
  ATTRIBUTES(MatmulPreference, &preference, 0, 1, 3, 5, 6, 7, 8, 9, 12, 99);
  ATTRIBUTES(MatrixTransformDesc, &transform, 0, 1, 2, 3, 99);
  size_t capacity[2];
  CALL(cublasLtHeuristicsCacheGetCapacity, capacity);
  CALL(cublasLtHeuristicsCacheSetCapacity, 3);
  CALL(cublasLtHeuristicsCacheGetCapacity, capacity + 1);
  show("settings", numbers(capacity[0], capacity[1]));
}

// As a program that tunes does: the first algorithm that passes its check must give the product.
void tuning() {
  const auto F = CUDA_R_32F;
  const Matrix a(Type::f32, 16, 8), b(Type::f32, 8, 24), c(Type::f32, 16, 24);
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatmulAlgo_t algorithm;
  cublasLtMatmulHeuristicResult_t checked;
  int ids[100], count = 0, id, splits = 1, option = -1;
  size_t bytes;
  const float one = 1;
  CHECK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, F));
  CALL(cublasLtMatmulAlgoGetIds, handle, CUBLAS_COMPUTE_32F, F, F, F, F, F, 100, ids, &count);
  for (int i = 0; i < count; i++) {
    CALL(cublasLtMatmulAlgoInit, handle, CUBLAS_COMPUTE_32F, F, F, F, F, F, ids[i], &algorithm);
    CALL(cublasLtMatmulAlgoCapGetAttribute, &algorithm, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX, &option, sizeof option, &bytes);
    CALL(cublasLtMatmulAlgoCapGetAttribute, &algorithm, CUBLASLT_ALGO_CAP_TILE_IDS, nullptr, 0, &bytes);
    std::vector<int> tiles(bytes / 4 + 1);
    if (bytes) CALL(cublasLtMatmulAlgoCapGetAttribute, &algorithm, CUBLASLT_ALGO_CAP_TILE_IDS, tiles.data(), bytes, &bytes);
    SET(MatmulAlgoConfig, &algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID, tiles[0]);
    SET(MatmulAlgoConfig, &algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 1);
    CALL(cublasLtMatmulAlgoConfigGetAttribute, &algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id, &bytes);
    CALL(cublasLtMatmulAlgoConfigGetAttribute, &algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits, sizeof splits, &bytes);
    if (cublasLtMatmulAlgoCheck(handle, &product, a.layout, b.layout, c.layout, c.layout, &algorithm, &checked)) continue;
    CALL(cublasLtMatmul, handle, &product, &one, BOTH(a), BOTH(b), &one, BOTH(c), BOTH(c), &algorithm, workspace, ROOM, stream);
    return show("tuned", numbers(id == ids[i], splits, option >= 0) + c.text());
  }
}

void misfits() {
  const Matrix a(Type::f32, 16, 8), b(Type::f32, 8, 24), c(Type::f32, 16, 24), half(Type::f16, 8, 24), two(Type::f32, 8, 24, CUBLASLT_ORDER_COL, 2);
  cublasLtMatmulDescOpaque_t product;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixLayoutOpaque_t narrow, empty_a, empty_b;
  CHECK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F) || cublasLtMatmulPreferenceInit(&preference));
  CHECK(cublasLtMatrixLayoutInit(&narrow, CUDA_R_32F, 8, 24, 7) || cublasLtMatrixLayoutInit(&empty_a, CUDA_R_32F, 16, 0, 16) || cublasLtMatrixLayoutInit(&empty_b, CUDA_R_32F, 0, 24, 8));
  auto attempt = [&](const char* what, cublasLtMatrixLayout_t of_a, cublasLtMatrixLayout_t of_b) {
    const float two = 2;
    cublasLtMatmulHeuristicResult_t found;
    int count;
    std::string text = " " + brief(cublasLtMatmulAlgoGetHeuristic(handle, &product, of_a, of_b, c.layout, c.layout, &preference, 1, &found, &count));
    text += " " + brief(cublasLtMatmul(handle, &product, &two, a.array.at(), of_a, b.array.at(), of_b, &two, BOTH(c), BOTH(c), nullptr, nullptr, 0, stream));
    show(what, text + c.text());
  };
  attempt("sizes that differ", a.layout, c.layout);
  attempt("types that differ", a.layout, half.layout);
  attempt("batches that differ", a.layout, two.layout);
  attempt("a short leading dimension", a.layout, &narrow);
  attempt("an empty sum", &empty_a, &empty_b);
  SET(MatmulDesc, &product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, a.array.at());
  attempt("a bias that is not asked for", a.layout, b.layout);
  SET(MatmulDesc, &product, CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F);
  attempt("another type of scalars", a.layout, b.layout);
}

}  // namespace

int main(int argc, char** argv) {
  start(argc, argv);
  CALL(cublasLtCreate, &handle);
  CHECK(cudaMalloc(&workspace, ROOM));
  for (auto part : {descriptors, products, integers, transforms, tuning, misfits}) part();
  int major;
  CALL(cublasLtGetProperty, MAJOR_VERSION, &major);
  show("version", numbers(major, cublasLtGetVersion() / 10000, cublasLtGetCudartVersion() / 1000) + " " + cublasLtGetStatusString(CUBLAS_STATUS_SUCCESS));
  CHECK(cudaDeviceSynchronize() || cublasLtDestroy(handle));
}
