#pragma once

#include <variant>

#include "apps/jobs/compute/indexing.h"
#include "apps/jobs/compute/reducer.h"
#include "engine/core/registry.h"

namespace spillway::jobs {

/// An axis as it was typed: a number or a name.
using AxisWord = std::variant<int64_t, std::string>;

struct Arguments {
  std::vector<Labelled> arrays;
  std::optional<std::vector<AxisWord>> axes;
  bool keeps_axes = false;
  double lost_degrees = 0;
};

/// With a `Registered<ArrayFunction>`, expressions and Python's arrays have it. Names are NumPy's.
struct ArrayFunction {
  /// Throws `InputError`, also for a function that there is not.
  static const ArrayFunction& named(const std::string& name);

  /// Throws `InputError`.
  Labelled operator()(const Arguments& arguments, Reducer& reducer) const;

  std::string name;
  size_t arrays;  ///< How many it takes.
  std::function<Labelled(const Arguments&, Reducer&)> make;
  bool takes_axes = false;  ///< They follow its one array.
};

}  // namespace spillway::jobs
