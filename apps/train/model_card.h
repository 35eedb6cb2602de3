#pragma once

#include <filesystem>

#include "apps/train/architecture.h"
#include "apps/train/normalization.h"
#include "engine/nn/losses.h"

namespace spillway {

inline constexpr const char* kCardFile = "model.json";
inline constexpr const char* kWeightsFile = "model.safetensors";

/// All that defines a model but its weights.
struct ModelCard {
  Architecture architecture;
  Shape sample_shape;
  Loss loss;
  Normalization normalization;

  bool has_accuracy() const { return loss != Loss::mse; }
};

std::string format_model_card(const ModelCard& card);

/// Throws `InputError`.
ModelCard read_model_card(const std::filesystem::path& folder);

}  // namespace spillway
