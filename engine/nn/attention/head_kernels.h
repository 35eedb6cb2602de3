// Attention works on tiles whose rows go by sequence, key head, token and query head of that key head. So the queries
// that share some keys are one matrix, and so is any run of their tokens.

#pragma once

#include "engine/nn/attention/attention_kernels.h"

namespace spillway::nn {

/// The part that a tile of heads shares with a tile that has a row for each token. Kernels run over each shared head of
/// each shared token, and its features.
struct HeadOverlap {
  int32_t tokens;       ///< Of each sequence in the tile of heads.
  int32_t key_heads;    ///< In the tile of heads.
  int32_t group;        ///< Its heads for each of those.
  int32_t first_token;  ///< The first that is shared, counted through the sequences of the tile of heads.
  int32_t first_head;
  int32_t shared_heads;
  int32_t head_size;

  SPILLWAY_HD int32_t row_in_heads(int64_t row) const {
    const int32_t token = first_token + static_cast<int32_t>(row) / shared_heads;
    const int32_t head = first_head + static_cast<int32_t>(row) % shared_heads;
    return ((token / tokens * key_heads + head / group) * tokens + token % tokens) * group + head % group;
  }
  SPILLWAY_HD device::Route to_heads(int64_t row, const device::Floats& of_tokens,
                                     const device::Floats& of_heads) const {
    const int32_t column = static_cast<int32_t>(row) % shared_heads * head_size;
    return {static_cast<int32_t>(row) / shared_heads * of_tokens.stride + column, row_in_heads(row) * of_heads.stride};
  }
};

struct SplitHeads {
  static constexpr const char* kName = "attention: split heads";

  device::Ports<Port::in, Port::out> ports;
  HeadOverlap overlap;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return overlap.to_heads(row, ports.operands[0], ports.operands[1]);
  }
  SPILLWAY_HD void operator()(float of_token, float& of_head) const { of_head = of_token; }
};

/// Splits the outputs' gradient into heads, and on the way sums its product with the outputs.
struct SplitGradient : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "attention: split gradient";

  device::Ports<Port::in, Port::in, Port::out> ports;
  device::View<RunningSoftmax> softmax;
  HeadOverlap overlap;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return overlap.to_heads(row, ports.operands[0], ports.operands[2]);
  }
  SPILLWAY_HD static State load(float output, float gradient, float& of_head) {
    of_head = gradient;
    return output * gradient;
  }
  SPILLWAY_HD void store(int64_t row, State sum) const { softmax(overlap.row_in_heads(row), 0).drift += sum; }
};

struct JoinHeads {
  static constexpr const char* kName = "attention: join heads";

  device::Ports<Port::in, Port::sum> ports;
  HeadOverlap overlap;

  SPILLWAY_HD device::Route route(int64_t row) const {
    const device::Route opposite = overlap.to_heads(row, ports.operands[1], ports.operands[0]);
    return {opposite.to, opposite.from};
  }
  SPILLWAY_HD void operator()(float of_head, float& of_token) const { of_token += of_head; }
};

/// The same for weighted sums of values, which it divides by the sum of their weights.
struct JoinOutputs : JoinHeads {
  device::View<const RunningSoftmax> softmax;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*feature*/, float sum, float& output) const {
    output += sum * (1 / softmax(overlap.row_in_heads(row), 0).sum);
  }
};

/// Takes from each key the origin of its head and sequence.
struct CentreKeys {
  static constexpr const char* kName = "attention: centre keys";

  device::Ports<Port::in, Port::update> ports;
  int32_t tokens;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return {static_cast<int32_t>(row) / tokens * ports.operands[0].stride, row * ports.operands[1].stride};
  }
  SPILLWAY_HD void operator()(float origin, float& key) const { key -= origin; }
};

/// Turns each feature of a head's first half with its partner in the second half, by its position's angle.
struct Rotate {
  static constexpr const char* kName = "attention: rotary positions";
  static constexpr int64_t kCost = 3;

  struct Settings {
    int32_t tokens;
    int32_t group;
    float direction;
  };

  device::Ports<Port::in, Port::in, Port::update, Port::update> ports;
  Settings settings;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return {static_cast<int32_t>(row) / settings.group % settings.tokens * ports.operands[0].stride,
            row * ports.operands[2].stride};
  }
  SPILLWAY_HD void operator()(float cosine, float unsigned_sine, float& first, float& second) const {
    const float sine = unsigned_sine * settings.direction;
    const float turned = first * cosine - second * sine;
    second = second * cosine + first * sine;
    first = turned;
  }
};

}  // namespace spillway::nn
