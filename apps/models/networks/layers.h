#pragma once

#include <deque>
#include <optional>
#include <string>

#include "apps/models/networks/lora.h"
#include "engine/nn/attention/attention.h"
#include "engine/nn/dense/linear.h"
#include "engine/nn/norm/batch_norm.h"

namespace spillway::models {

/// What a tensor holds if it is not loaded.
struct Initializer {
  enum class Kind : uint8_t { uniform, normal, constant };

  Kind kind;
  float amount;  ///< The bound, the spread or the value.
};

/// A tensor of a model, under the name and shape that PyTorch gives it.
struct TensorSpec {
  enum class Role : uint8_t { weight, statistic, counter };

  std::string name;
  Shape shape;
  Initializer start;
  /// The rows and columns of the matrix that holds it.
  std::function<std::pair<tiles::Tiling, tiles::Tiling>(const nn::TileRule&)> cut;
  Role role = Role::weight;
  bool frozen = false;
  bool is_of_adapter = false;
  /// For the weights of a linear layer. The two factors of its adapter follow its tensors.
  std::optional<nn::WeightLayout> layout{};

  /// The name without its last part.
  std::string layer() const { return name.substr(0, name.rfind('.')); }
};

/// What passes from one layer to the next.
struct Signal {
  ImageShape shape;  ///< Of one sample or token. The channels of a flat signal are its features.
  bool is_image = false;
  nn::Variable variable{};           ///< Empty in a survey.
  nn::Parameter* readout = nullptr;  ///< As in `Outputs`.
  ImageShape flattened{};            ///< The image that its features are, if they are one.
  bool is_bounded = false;           ///< In a survey: it comes from an activation, and cannot take every value.

  static Signal flat(int64_t features, nn::Variable variable = {}) {
    return {{features, 1, 1}, false, std::move(variable)};
  }
};

struct DenseOptions {
  bool biased = true;
  float spread = 0;  ///< Of normally drawn weights, beside zero biases. Zero means PyTorch's default for both.
  nn::WeightLayout layout = nn::WeightLayout::row_per_output;
  bool ends_block = false;  ///< Nothing but `dropout` and `add` follow it in its `block`.
  nn::Variable (*activation)(nn::Tape&, const nn::Variable&) = nullptr;  ///< It is applied to the result.
};

struct Window2d {
  int32_t size;
  int32_t stride = 1;
  int32_t pad = 0;
};

struct FilterOptions {
  int64_t groups = 1;
  bool biased = true;
  bool he_start = false;  ///< He's normal weights for the fan-out, as torchvision draws them, and zero biases.
};

/// An embedding or output table. It has no parameter in a survey.
struct Embedding {
  int64_t rows;
  int64_t width;
  nn::Parameter* parameter;
};

/// The layers that models are written in. A model is a function that calls them, always in the same order: once
/// as a survey, which lists the tensors and checks the shapes, and then for each batch. A survey throws
/// `InputError` for a layer that does not suit its input.
class Layers {
 public:
  /// One pass over a batch.
  struct Pass {
    nn::Tape* tape;
    std::deque<nn::Parameter>& parameters;  ///< One for each tensor of the survey.
    nn::TileRule rule;
    RandomStream random;
    std::optional<double> dropout;  ///< Replaces every rate.
    nn::Sequences sequences{};
    int64_t recomputed_blocks = 0;  ///< So many of the first keep nothing but their input for the backward pass.
  };

  explicit Layers(std::vector<TensorSpec>& survey) : survey_(&survey) {}
  explicit Layers(Pass pass) : pass_(std::move(pass)) {}

  /// From now on the model's own tensors are frozen, and its linear layers get an adapter. `lora` outlives the pass.
  void adapt(const Lora& lora) { lora_ = &lora; }

  /// One of a model's repeated parts, whose output is like its input. `body` may run again in the backward pass, so it
  /// captures by value.
  Signal block(const Signal& x, const std::function<Signal(Layers&, const Signal&)>& body);

  Signal linear(const std::string& name, const Signal& x, int64_t outputs, const DenseOptions& options = {});
  Signal activate(const std::function<nn::Variable(nn::Tape&, const nn::Variable&)>& function, const Signal& x) const;
  Signal dropout(const Signal& x, double rate);
  Signal add(const Signal& a, const Signal& b) const;
  /// A linear layer on silu(gate) * x.
  Signal gated_linear(const std::string& name, const Signal& gate, const Signal& x, int64_t outputs,
                      const DenseOptions& options);

  Signal batch_norm(const std::string& name, const Signal& x, nn::Clamp clamp = {});
  Signal layer_norm(const std::string& name, const Signal& x, double eps);
  Signal rms_norm(const std::string& name, const Signal& x, double eps);
  Signal rms_norm_of_heads(const std::string& name, const Signal& x, int64_t head_size, double eps);

  Signal convolution(const std::string& name, const Signal& x, int64_t filters, Window2d window,
                     const FilterOptions& options);
  Signal max_pool(const Signal& x, Window2d window) const;
  Signal average_pool(const Signal& x, Window2d window) const;
  /// To `side` by `side` pixels, whatever the input has.
  Signal adaptive_pool(const Signal& x, int32_t side) const;
  Signal flatten(const Signal& x) const;

  Embedding table(const std::string& name, int64_t rows, int64_t width, float spread);
  Signal embed(const Embedding& table, const Signal& ids, std::optional<int64_t> untrained_id = std::nullopt) const;
  /// The place of each token in its sequence, as an id.
  Signal positions(const Signal& ids) const;
  /// Takes queries, keys and values apart, or as one signal that has them side by side.
  Signal attention(const std::vector<Signal>& inputs, nn::Attention attention);
  /// Ends a language model, leaving the product with the table to whoever uses the logits.
  static Signal read_out(const Embedding& table, const Signal& x);

  /// After a survey: how many numbers the layers that have weights make for each sample or token.
  double surveyed_outputs() const { return surveyed_outputs_; }
  int64_t blocks() const { return blocks_; }
  /// How many numbers enter a block for each token.
  int64_t block_width() const { return block_width_; }

 private:
  /// Null in a survey.
  nn::Parameter* tensor(TensorSpec spec);
  /// A tensor with a number for each feature or channel of `x`.
  nn::Parameter* row_for(const Signal& x, std::string name, Initializer start,
                         TensorSpec::Role role = TensorSpec::Role::weight);

  Signal add_adapter(const std::string& layer, const Signal& x, const Signal& y);

  std::vector<TensorSpec>* survey_ = nullptr;
  std::optional<Pass> pass_;
  const Lora* lora_ = nullptr;
  bool is_repeat_ = false;
  int64_t blocks_ = 0;
  int64_t block_width_ = 0;
  size_t tensors_used_ = 0;
  double surveyed_numbers_ = 0;
  double surveyed_outputs_ = 0;
  uint64_t random_draws_ = 0;
};

}  // namespace spillway::models
