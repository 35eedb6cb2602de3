// How units and attributes follow through arithmetic.
#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// Converts the last operand to the units of the one before it, where the operator needs like units. Throws
/// `InputError` if they measure different things.
void match_units(expression::Operator op, std::vector<Labelled>& operands);

/// Gives a result the units that follow from those of its operands, and the attributes that still hold of it.
void derive_units(expression::Operator op, const std::vector<Labelled>& operands, Labelled& result);

/// The same for a statistic, each value of which is made of `count`.
void derive_units(const expression::Statistic& statistic, int64_t count, const Labelled& operand, Labelled& result);

}  // namespace spillway::jobs
