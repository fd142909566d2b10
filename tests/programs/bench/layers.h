// The command line of the programs that run convolutions for the benchmark:
//
//     PROGRAM f32|f16 nchw|nhwc BATCH,INPUTS,OUTPUTS,SIZE,FILTER,STRIDE...
//
// The padding is half the filter. A fill of memory follows each layer, to mark its end among the kernels.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

struct Layer {
  bool is_half, is_channels_last;
  int batch, inputs, outputs, size, filter, stride;
  int output_size() const { return (size - 1) / stride + 1; }
};

inline std::vector<Layer> read_layers(int argc, char** argv) {
  std::vector<Layer> layers;
  for (int i = 3; i < argc; i++) {
    Layer it{!std::strcmp(argv[1], "f16"), !std::strcmp(argv[2], "nhwc")};
    if (std::sscanf(argv[i], "%d,%d,%d,%d,%d,%d", &it.batch, &it.inputs, &it.outputs, &it.size, &it.filter, &it.stride) != 6) std::exit(2);
    layers.push_back(it);
  }
  return layers;
}
