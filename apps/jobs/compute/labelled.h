// NumPy's operations on arrays that know their coordinates and units. They throw `InputError`.
#pragma once

#include "datasets/labels/stored_array.h"
#include "engine/expression/operations.h"

namespace spillway::jobs {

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

  const Shape& shape() const { return node->shape; }
  std::string units() const { return notes.attributes.text("units"); }
};

Labelled literal(labels::Number value, bool is_whole = false);

/// Matches the operands' axes and units.
Labelled combine(expression::Operator op, const std::vector<Labelled>& operands);

/// NumPy's `~`.
Labelled invert(const Labelled& array);

Labelled matrix_product(const Labelled& a, const Labelled& b);

}  // namespace spillway::jobs
