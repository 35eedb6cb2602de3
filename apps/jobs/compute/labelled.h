// NumPy's operations on arrays that know their coordinates and units. They throw `InputError`.
#pragma once

#include "datasets/labels/stored_array.h"
#include "engine/expression/operations.h"

namespace spillway::jobs {

class Pending;

struct Labelled {
  expression::NodePtr node;
  labels::ArrayNotes notes{};  ///< With a label, perhaps empty, for every axis.
  bool is_literal = false;     ///< Made of typed numbers alone, which leave the type to the other operand.
  bool is_boolean = false;     ///< Truth values, as stored or from a comparison.
  bool is_transposed = false;  ///< The user has put its axes in another order.

  struct Constant {
    labels::Number value;
    bool is_whole;  ///< It was typed as an integer.
  };
  std::optional<Constant> constant{};

  /// What its attribute `units` leaves unsaid.
  struct Quantity {
    /// Its units before a number scaled it, which may have been meant to change them.
    std::string former_units{};
    /// How often it holds the zero of its units: once for a temperature, never for a difference, and NaN if unknown.
    double zeros = 1;
    bool is_factor = false;  ///< A count or the like, which leaves units as they are.
  } quantity{};

  std::shared_ptr<const Pending> pending{};  ///< How its next reduction is to go.
  /// Where it stands for several named results. It is then like the first.
  std::shared_ptr<const std::vector<std::pair<std::string, Labelled>>> members{};

  const Shape& shape() const { return node->shape; }
  std::string units() const { return notes.attributes.text("units"); }
};

Labelled literal(labels::Number value, bool is_whole = false);

Labelled several(std::vector<std::pair<std::string, Labelled>> members);

/// Matches the operands' axes and units. Beside the groups of one of two, the other has a value for each group.
Labelled combine(expression::Operator op, const std::vector<Labelled>& operands);

/// NumPy's `~`.
Labelled invert(const Labelled& array);

Labelled matrix_product(const Labelled& a, const Labelled& b);

}  // namespace spillway::jobs
