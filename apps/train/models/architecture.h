#pragma once

#include <filesystem>

#include "apps/job/option_table.h"
#include "apps/train/models/layers.h"

namespace spillway {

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

/// The layers of a model, without their weights.
class Architecture {
 public:
  virtual ~Architecture() = default;

  virtual InputKind input() const = 0;
  /// In the form that `--model` takes, unless it is a folder.
  virtual std::string describe(const Fit& fit) const = 0;
  virtual Signal forward(Layers& layers, Signal x, const Fit& fit) const = 0;

  /// Whether it is made for colour photographs, and its published weights for ImageNet's.
  virtual bool is_for_photographs() const { return false; }
  /// Zero unless it takes tokens.
  virtual int64_t longest_context() const { return 0; }

  /// Where its own weights are, if it has any.
  virtual std::filesystem::path folder() const { return {}; }
  /// Published weights may leave this out of their names.
  virtual std::string optional_prefix() const { return ""; }
  /// For what published files hold beside the model's tensors, and which has no bearing on it.
  virtual bool is_redundant(const std::string& /*tensor*/) const { return false; }
  virtual std::vector<CompanionFile> companions() const { return {}; }
  /// What the user should know about how it was read.
  virtual std::vector<std::string> remarks() const { return {}; }
};

/// Reads what `--model` was given: a name, a list of layers or a folder. Throws `InputError`.
std::shared_ptr<const Architecture> open_architecture(const std::string& text);

/// The same, for text that names no folder.
std::shared_ptr<const Architecture> parse_architecture(const std::string& text);

}  // namespace spillway
