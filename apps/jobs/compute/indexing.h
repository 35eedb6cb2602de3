// Views of labelled arrays. They throw `InputError`.
#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// What one place between the brackets of an index asks for.
struct Subscript {
  enum class Kind : uint8_t { index, slice, new_axis, ellipsis };

  Kind kind = Kind::slice;
  std::optional<int64_t> start{};
  std::optional<int64_t> stop{};
  int64_t step = 1;
};

Labelled subscript(const Labelled& array, std::vector<Subscript> subscripts);

/// `order` names each axis once.
Labelled transpose(const Labelled& array, const std::vector<size_t>& order);

/// Keeps these places along an axis, in this order.
Labelled pick(const Labelled& array, size_t axis, const Picks& picks);

/// `corner` is the element that comes first. An axis that is left out leaves its coordinates as single values.
Labelled view_of(const Labelled& array, Shape corner, const std::vector<expression::ViewAxis>& axes);

/// The same values without names, coordinates or units, so that only NumPy's rules apply to them.
Labelled unlabelled(const Labelled& array);

}  // namespace spillway::jobs
