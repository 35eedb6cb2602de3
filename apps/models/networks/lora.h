#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace spillway::models {

/// The settings of a low-rank adapter, under peft's rules.
struct Lora {
  int64_t rank;
  double alpha;
  double dropout = 0;
  bool is_rank_stabilized = false;
  std::vector<std::string> targets{};  ///< Names of layers, or their ends after a dot. Empty for all linear layers.

  float scale() const {
    return static_cast<float>(alpha /
                              (is_rank_stabilized ? std::sqrt(static_cast<double>(rank)) : static_cast<double>(rank)));
  }

  static bool names(const std::string& target, const std::string& layer) {
    return layer == target || layer.ends_with("." + target);
  }

  bool adapts(const std::string& layer) const {
    return targets.empty() ||
           std::ranges::any_of(targets, [&](const std::string& target) { return names(target, layer); });
  }
};

// peft calls the factors of a layer's change by its name between these.
inline constexpr std::string_view kLoraPrefix = "base_model.model.";
inline constexpr std::string_view kLoraDown = ".lora_A.weight";
inline constexpr std::string_view kLoraUp = ".lora_B.weight";

}  // namespace spillway::models
