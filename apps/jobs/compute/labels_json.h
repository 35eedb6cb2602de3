// Labels as JSON, which is how programs get and give them.
#pragma once

#include "datasets/io/json.h"
#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// An integer keeps all its digits.
io::Json number_json(labels::Number value, ElementType type);

/// "dims" and "attrs", and `with_coordinates` also "coords", as docs/c.md has them.
io::Json labels_json(const labels::Labels& labels, bool with_coordinates);

/// The opposite, for an array of that shape. Its axes take `origin`. Throws `InputError`.
labels::Labels labels_from_json(const std::string& text, const Shape& shape, const std::string& origin);

}  // namespace spillway::jobs
