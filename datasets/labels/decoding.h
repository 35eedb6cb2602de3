#pragma once

#include "datasets/io/read_options.h"
#include "datasets/labels/stored_array.h"
#include "engine/core/error.h"

namespace spillway::labels {

/// An array that was opened with `Wholes::checked` has turned out to lack a value.
class MissingWhole : public InputError {
 public:
  using InputError::InputError;
};

/// Applies what a variable's attributes say of its sign, its missing values and its packing, and leaves the other
/// attributes in its notes. `unwritten` is what the format gives for a place that was never written, unless the
/// attributes name another such value.
std::shared_ptr<StoredArray> decoded(std::shared_ptr<StoredArray> stored, Attributes attributes,
                                     std::optional<Number> unwritten, io::Wholes wholes);

}  // namespace spillway::labels
