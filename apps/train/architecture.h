#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/shape.h"

namespace spillway {

struct Layer {
  enum class Kind : uint8_t { flatten, linear, relu, gelu, tanh, sigmoid, dropout };

  Kind kind;
  int64_t inputs = 0;  ///< Of a linear layer, once the architecture is fitted.
  int64_t width = 0;   ///< Of a linear layer; 0 if the targets decide.
  double rate = 0;     ///< Of dropout.
};

/// A list of layers, numbered as in `torch.nn.Sequential`.
class Architecture {
 public:
  /// Reads "mlp:128,64" or "flatten, linear 128, relu, linear 10". Throws `InputError`.
  explicit Architecture(const std::string& text);

  /// Sets the sizes that follow from the data. `outputs` counts only if the list leaves that open.
  void fit(const Shape& sample_shape, int64_t outputs);

  const std::vector<Layer>& layers() const { return layers_; }

  /// Zero while the targets have yet to decide it.
  int64_t outputs() const;

  int64_t parameter_count() const;

  /// The full list, in the form that the constructor reads.
  std::string describe() const;

 private:
  std::vector<Layer> layers_;
};

}  // namespace spillway
