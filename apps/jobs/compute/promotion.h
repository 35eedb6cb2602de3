// The types of results.
#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// That of a sum or a product in floating point: float32 if no operand is wider, and otherwise double.
ElementType arithmetic_type(const std::vector<Labelled>& operands);

/// The result's node, in the type that follows from those of the operands, which have one shape. It has no labels.
/// Throws `InputError` for a bitwise operator on floats.
Labelled apply_typed(expression::Operator op, std::vector<Labelled> operands);

/// The result, if the operands are all constants and it is a number.
std::optional<Labelled::Constant> fold(expression::Operator op, const std::vector<Labelled>& operands);

}  // namespace spillway::jobs
