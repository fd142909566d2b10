// Trains boosted trees with XGBoost's own DLL, once for each tree method on the command line, and
// prints each method's predictions on one line.
#include <windows.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

HMODULE xgboost;

template <class Result, class... Arguments>
Result invoke(const char* name, Arguments... arguments) {
  void* address = reinterpret_cast<void*>(GetProcAddress(xgboost, name));
  return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  if (invoke<int>(name, arguments...) == 0) return;
  std::printf("%s: %s\n", name, invoke<const char*>("XGBGetLastError"));
  std::exit(1);
}

constexpr uint64_t ROWS = 500, COLUMNS = 4;

int main(int argc, char** argv) {
  // XGBoost's runtime is static, and takes a driver from beside the program only if it is loaded.
  xgboost = LoadLibraryA("nvcuda.dll") ? LoadLibraryA("xgboost.dll") : nullptr;
  if (!xgboost) return 2;

  std::vector<float> features, labels;
  uint32_t state = 1;
  for (uint64_t row = 0; row < ROWS; row++) {
    for (uint64_t column = 0; column < COLUMNS; column++) features.push_back((state = state * 1664525 + 1013904223) >> 29);
    const float* x = &features[row * COLUMNS];
    labels.push_back(3 * x[0] - x[1] * x[2] + (x[3] > 4 ? 7 : 0));
  }

  for (int method = 1; method < argc; method++) {
    void *data, *booster;
    call("XGDMatrixCreateFromMat", features.data(), ROWS, COLUMNS, -1.0f, &data);
    call("XGDMatrixSetFloatInfo", data, "label", labels.data(), ROWS);
    call("XGBoosterCreate", &data, uint64_t{1}, &booster);
    const char* settings[][2] = {{"tree_method", argv[method]}, {"max_depth", "3"}, {"nthread", "1"}};
    for (auto [name, value] : settings) call("XGBoosterSetParam", booster, name, value);
    for (int round = 0; round < 3; round++) call("XGBoosterUpdateOneIter", booster, round, data);

    uint64_t count;
    const float* predictions;
    call("XGBoosterPredict", booster, data, 0, 0u, 0, &count, &predictions);
    for (uint64_t i = 0; i < count; i++) std::printf("%.9g ", predictions[i]);
    std::puts("");
    call("XGBoosterFree", booster);
    call("XGDMatrixFree", data);
  }
}
