#pragma once

#include <filesystem>

#include "apps/models/networks/hub_cache.h"
#include "apps/models/networks/layers.h"
#include "datasets/catalog/weight_files.h"
#include "datasets/formats/images/preparation.h"
#include "engine/core/parsing.h"

namespace spillway::models {

/// Class numbers and token ids travel as floats, which hold no more than this exactly.
inline constexpr Bounds kWidths{"from 1 to 16777216", 1, 1 << 24};

/// What a model that a user's program defines is described as.
inline constexpr const char* kCustomModel = "custom";

enum class InputKind : uint8_t { rows, images, tokens };

/// What the data decide about a model.
struct Fit {
  Shape sample_shape;   ///< As stored; for tokens, the context.
  int64_t outputs = 0;  ///< For a last layer whose width is left open.
  bool loss_has_sigmoid = false;
};

/// A file that belongs in the folder of a saved model.
struct CompanionFile {
  std::string name;
  std::string contents{};
  std::filesystem::path copied_from{};  ///< If not empty, in place of `contents`.
};

/// How the makers of published weights prepare a photograph for them.
struct ImagePreset {
  int64_t side = 224;  ///< Of the square that is cropped.
  formats::ImagePreparation images{};
  formats::ColourStatistics colours{};
  double crop_pct = 1;  ///< The share of the shorter side that a square of another size keeps.
};

/// The layers of a model, without their weights.
class Architecture {
 public:
  virtual ~Architecture() = default;

  virtual InputKind input() const = 0;
  /// In the form that `model` takes, unless it is a folder.
  virtual std::string describe(const Fit& fit) const = 0;
  virtual Signal forward(Layers& layers, Signal x, const Fit& fit) const = 0;

  /// That of its published weights, if it is made for colour photographs.
  virtual std::optional<ImagePreset> preset() const { return std::nullopt; }
  bool is_for_photographs() const { return preset().has_value(); }
  /// Zero unless it takes tokens.
  virtual int64_t longest_context() const { return 0; }

  /// Where its own weights are, if it has any.
  virtual std::filesystem::path folder() const { return {}; }
  /// The names that published weights may have for one of its tensors, the likeliest first.
  virtual std::vector<std::string> names_for(const std::string& tensor) const { return {tensor}; }
  /// Null, unless these weights show it to be other than it was described.
  virtual std::shared_ptr<const Architecture> fitted_to(const catalog::WeightFiles& /*weights*/) const {
    return nullptr;
  }
  /// For what published files hold beside the model's tensors, and which has no bearing on it.
  virtual bool is_redundant(const std::string& /*tensor*/) const { return false; }
  /// The first is its config.
  virtual std::vector<CompanionFile> companions() const { return {}; }
  /// What the user should know about how it was read.
  virtual std::vector<std::string> remarks() const { return {}; }
};

/// Nothing if `model` was given one of Spillway's own models or a list of layers.
std::optional<ModelFolder> folder_named_by(const std::string& text);

/// Reads a name or a list of layers. Throws `InputError`.
std::shared_ptr<const Architecture> parse_architecture(const std::string& text);

}  // namespace spillway::models
