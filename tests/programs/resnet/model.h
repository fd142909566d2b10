// A small residual network of the kind that plays Go: its seeded weights and inputs, and its
// evaluation on the CPU, in doubles, which the GPU's answers are checked against.
#pragma once

#include <algorithm>

#include "../libraries/support.h"

constexpr int SIDE = 9, POINTS = SIDE * SIDE;
constexpr int BATCH = 2;
constexpr int BOARD_SIDES[BATCH] = {9, 7};  // the smaller board is masked
constexpr int FEATURES = 22, GLOBAL_FEATURES = 19, TRUNK = 48, POOLED = 16, HEAD = 16, HIDDEN = 24, OUTCOMES = 3;

using Values = std::vector<double>;

// Uniform in ±`range` around `centre`, and exact as a half, so that every mode has the same weights.
inline Values draw(Random& random, int count, double range, double centre = 0) {
  Values values(count);
  for (double& value : values) value = rounded(Type::f16, centre + range * random.real());
  return values;
}

struct Convolution {
  Convolution(Random& random, int inputs, int outputs, int size)
      : inputs(inputs), outputs(outputs), size(size),
        weights(draw(random, outputs * inputs * size * size, std::sqrt(3.0 / (inputs * size * size)))) {}
  int inputs, outputs, size;
  Values weights;  // [output][input][row][column]
};

struct Dense {
  Dense(Random& random, int inputs, int outputs)
      : inputs(inputs), outputs(outputs), weights(draw(random, inputs * outputs, std::sqrt(3.0 / inputs))) {}
  int inputs, outputs;
  Values weights;  // [input][output]
};

enum class Function { relu, mish };

// A scale and a bias for each channel, then a function; points off the board become 0.
struct Activation {
  Activation(Random& random, int channels, Function function)
      : channels(channels), function(function), scale(draw(random, channels, 0.25, 1)), bias(draw(random, channels, 0.25)) {}
  int channels;
  Function function;
  Values scale, bias;
};

// Adds two convolutions to the trunk. Between them, a summary of the whole board shifts each channel.
struct Block {
  Block(Random& r, Function f)
      : before(r, TRUNK, f), first(r, TRUNK, TRUNK, 3), to_pool(r, TRUNK, POOLED, 3), before_pool(r, POOLED, f),
        from_pool(r, 2 * POOLED, TRUNK), between(r, TRUNK, f), second(r, TRUNK, TRUNK, 3) {}
  Activation before;
  Convolution first, to_pool;
  Activation before_pool;
  Dense from_pool;
  Activation between;
  Convolution second;
};

struct Model {
  Random random{2024};
  Convolution stem{random, FEATURES, TRUNK, 5};
  Dense global{random, GLOBAL_FEATURES, TRUNK};
  Block blocks[2] = {{random, Function::relu}, {random, Function::mish}};
  Activation tip{random, TRUNK, Function::mish};
  Convolution head{random, TRUNK, HEAD, 1};
  Activation after_head{random, HEAD, Function::relu};
  Convolution policy{random, HEAD, 1, 1};
  Dense hidden{random, 2 * HEAD, HIDDEN};
  Dense outcome{random, HIDDEN, OUTCOMES};
};

inline bool on_board(int image, int point) { return point / SIDE < BOARD_SIDES[image] && point % SIDE < BOARD_SIDES[image]; }

struct Inputs {
  Inputs() {
    Random random(7);
    for (int image = 0; image < BATCH; image++)
      for (int point = 0; point < POINTS; point++)
        for (int feature = 0; feature < FEATURES; feature++)
          spatial.push_back(on_board(image, point) && (feature == 0 || random.between(0, 3) == 0));
    global = draw(random, BATCH * GLOBAL_FEATURES, 1);
  }
  Values spatial;  // [image][point][feature]; feature 0 marks the board
  Values global;   // [image][feature]
};

struct Outputs {
  Values policy;   // [image][point]
  Values outcome;  // [image][win, loss, draw]
};

// Arrays are [image][point][channel] here.
namespace cpu {

inline Values apply(const Convolution& layer, const Values& in) {
  Values out(BATCH * POINTS * layer.outputs);
  const int taps = layer.size * layer.size;
  for (int at = 0; at < BATCH * POINTS; at++)
    for (int tap = 0; tap < taps; tap++) {
      int down = tap / layer.size - layer.size / 2, right = tap % layer.size - layer.size / 2;
      int row = at % POINTS / SIDE + down, column = at % SIDE + right;
      if (row < 0 || row >= SIDE || column < 0 || column >= SIDE) continue;
      const double* source = &in[(at + down * SIDE + right) * layer.inputs];
      for (int k = 0; k < layer.outputs; k++) {
        const double* weights = &layer.weights[k * layer.inputs * taps + tap];
        double sum = 0;
        for (int c = 0; c < layer.inputs; c++) sum += source[c] * weights[c * taps];
        out[at * layer.outputs + k] += sum;
      }
    }
  return out;
}

inline Values apply(const Dense& layer, const Values& in) {
  Values out(BATCH * layer.outputs);
  for (int image = 0; image < BATCH; image++)
    for (int i = 0; i < layer.inputs; i++)
      for (int o = 0; o < layer.outputs; o++)
        out[image * layer.outputs + o] += in[image * layer.inputs + i] * layer.weights[i * layer.outputs + o];
  return out;
}

inline Values apply(const Activation& layer, Values values) {
  for (size_t i = 0; i < values.size(); i++) {
    int channel = i % layer.channels, at = i / layer.channels;
    double x = values[i] * layer.scale[channel] + layer.bias[channel];
    x = layer.function == Function::relu ? std::max(x, 0.0) : x * std::tanh(std::log1p(std::exp(x)));
    values[i] = on_board(at / POINTS, at % POINTS) ? x : 0;
  }
  return values;
}

inline Values shift(Values values, const Values& shifts) {
  const int channels = shifts.size() / BATCH;
  for (size_t i = 0; i < values.size(); i++) values[i] += shifts[i / (POINTS * channels) * channels + i % channels];
  return values;
}

// Each image's channel means over the board, then its channel maxima.
inline Values pool(const Values& in) {
  const int channels = in.size() / (BATCH * POINTS);
  Values out(BATCH * 2 * channels);
  for (int image = 0; image < BATCH; image++)
    for (int c = 0; c < channels; c++) {
      double sum = 0, largest = -INFINITY;
      for (int point = 0; point < POINTS; point++) {
        if (!on_board(image, point)) continue;
        double value = in[(image * POINTS + point) * channels + c];
        sum += value;
        largest = std::max(largest, value);
      }
      out[image * 2 * channels + c] = sum / (BOARD_SIDES[image] * BOARD_SIDES[image]);
      out[(image * 2 + 1) * channels + c] = largest;
    }
  return out;
}

inline Outputs evaluate(const Model& model, const Inputs& inputs) {
  Values trunk = shift(cpu::apply(model.stem, inputs.spatial), cpu::apply(model.global, inputs.global));
  for (const Block& block : model.blocks) {
    Values active = cpu::apply(block.before, trunk);
    Values summary = pool(cpu::apply(block.before_pool, cpu::apply(block.to_pool, active)));
    Values middle = shift(cpu::apply(block.first, active), cpu::apply(block.from_pool, summary));
    Values residual = cpu::apply(block.second, cpu::apply(block.between, middle));
    for (size_t i = 0; i < trunk.size(); i++) trunk[i] += residual[i];
  }
  Values head = cpu::apply(model.after_head, cpu::apply(model.head, cpu::apply(model.tip, trunk)));
  Values hidden = cpu::apply(model.hidden, pool(head));
  for (double& value : hidden) value = std::max(value, 0.0);
  return {cpu::apply(model.policy, head), cpu::apply(model.outcome, hidden)};
}

}  // namespace cpu
