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
  SPILLWAY_HD int64_t offset_in_tokens(int64_t row, int64_t stride) const {
    return static_cast<int32_t>(row) / shared_heads * stride +
           int64_t{static_cast<int32_t>(row) % shared_heads * head_size};
  }
};

struct SplitHeads {
  static constexpr const char* kName = "attention: split heads";

  device::Ports<Port::in, Port::out> ports;
  HeadOverlap overlap;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return {overlap.offset_in_tokens(row, ports.operands[0].stride),
            overlap.row_in_heads(row) * ports.operands[1].stride};
  }
  SPILLWAY_HD void operator()(float of_token, float& of_head) const { of_head = of_token; }
};

struct JoinHeads {
  static constexpr const char* kName = "attention: join heads";

  device::Ports<Port::in, Port::sum> ports;
  HeadOverlap overlap;

  SPILLWAY_HD device::Route route(int64_t row) const {
    return {overlap.row_in_heads(row) * ports.operands[0].stride,
            overlap.offset_in_tokens(row, ports.operands[1].stride)};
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
