#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/tiles/matrix.h"
#include "engine/tiles/portion.h"
#include "engine/tiles/stored_matrix.h"

namespace spillway::nn {

/// A batch of activations, one sample a row. Value and gradient are owned apart, so that a backward step keeps
/// alive only what it reads.
struct Variable {
  std::shared_ptr<tiles::Matrix> value;
  std::shared_ptr<tiles::Matrix> gradient;  ///< Null where nobody needs it.

  static Variable constant(tiles::Matrix value) { return {std::make_shared<tiles::Matrix>(std::move(value)), nullptr}; }

  Variable keeping_value_if(bool needed) const { return {needed ? value : nullptr, gradient}; }
};

/// Weights that training changes.
struct Parameter {
  Parameter(schedule::TaskQueue& queue, tiles::Tiling rows, tiles::Tiling columns)
      : value(queue, rows, columns), gradient(value.like()) {}

  /// The rank that updates a tile, and alone has the optimizer's state for it.
  int keeper(tiles::TileIndex at) const {
    return keepers.empty() ? 0 : keepers[at.row * value.columns().count() + at.column];
  }

  tiles::Matrix value;
  tiles::Matrix gradient;            ///< Each tile exists only until it is complete and has been used.
  std::vector<tiles::Matrix> state;  ///< The optimizer's.
  std::vector<int> keepers;
  bool frozen = false;
  /// For frozen weights that stay in their file. `value` then only says how they are cut.
  std::optional<tiles::StoredMatrix> stored;
};

/// Takes each tile of a parameter's gradient as soon as it is complete, and releases it once it is used. On a rank that
/// does not keep the tile, it has gone to its keeper by then.
using GradientSink = std::function<void(Parameter&, tiles::TileIndex)>;

/// Records how to run a forward pass backwards.
class Tape {
 public:
  /// A tape for inference, which records nothing.
  explicit Tape(tiles::Portion portion = {}) : portion_(portion) {}
  explicit Tape(GradientSink sink, tiles::Portion portion = {}) : sink_(std::move(sink)), portion_(portion) {}

  const tiles::Portion& portion() const { return portion_; }
  bool is_training() const { return static_cast<bool>(sink_); }

  /// Whether an activation that is cheap to compute is computed again for the backward pass, and not kept.
  bool recomputes() const { return recomputes_; }
  void set_recomputes(bool recomputes) { recomputes_ = recomputes; }

  /// Wraps the result of an operation. It gets a gradient if that is `needed` and the tape is training.
  Variable result(tiles::Matrix value, bool needed) const {
    Variable variable = Variable::constant(std::move(value));
    if (needed && is_training()) variable.gradient = std::make_shared<tiles::Matrix>(variable.value->like());
    return variable;
  }

  /// Whether a parameter, which may be null, is being trained. If so, the caller owes a share to each tile of its
  /// gradient.
  bool enlist(const Parameter* parameter) {
    if (!parameter || parameter->frozen || !is_training()) return false;
    std::vector<int>& owed = owed_[parameter];
    owed.resize(parameter->value.rows().count() * parameter->value.columns().count());
    for (int& shares : owed) ++shares;
    return true;
  }

  void record(std::function<void()> backward_step) {
    if (!forgets_) steps_.push_back(std::move(backward_step));
  }

  /// Called by a backward step that has added its share to a tile, and will not read that tile's value again.
  void contributed(Parameter& parameter, tiles::TileIndex at) {
    if (--owed_.at(&parameter)[at.row * parameter.value.columns().count() + at.column] == 0) sink_(parameter, at);
  }

  /// Runs `block` and keeps nothing of it but what it has captured. The backward pass runs it again, in the same way,
  /// and so with the same bits. It is told whether its result is then unused, and so may be left unwritten.
  Variable checkpoint(std::function<Variable(Tape&, bool is_repeat)> block) {
    Tape forgotten(sink_, portion_);
    forgotten.forgets_ = true;
    Variable y = block(forgotten, false);
    if (y.gradient)
      record([this, block = std::move(block), dy = y.gradient] { std::swap(*block(*this, true).gradient, *dy); });
    return y;
  }

  /// Submits the backward steps, last first, letting go of each one's activations as it goes. A step may record more.
  void backward() {
    while (!steps_.empty()) {
      const std::function<void()> step = std::move(steps_.back());
      steps_.pop_back();
      step();
    }
  }

 private:
  GradientSink sink_;
  tiles::Portion portion_;
  bool recomputes_ = false;
  bool forgets_ = false;
  std::map<const Parameter*, std::vector<int>> owed_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace spillway::nn
