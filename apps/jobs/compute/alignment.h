// Matches the axes of operands by their names and coordinates.
#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// Gives the operands one shape, with the same places at the same positions, and returns the labels that they share.
/// Axes without names are paired as in NumPy. Throws `InputError` where there is no one meaning.
labels::ArrayNotes align(std::vector<Labelled>& operands);

/// `second` with its places along an axis in the order that `first` has them. Throws `InputError` if they differ.
Labelled in_order_of(const Labelled& first, size_t first_axis, const Labelled& second, size_t second_axis);

/// Takes the labels from each axis that has the name of an earlier one, as in the result of `a @ a.T`.
void drop_repeated_axes(labels::Labels& labels);

}  // namespace spillway::jobs
