#pragma once

#include "apps/jobs/compute/arguments.h"
#include "apps/jobs/compute/indexing.h"
#include "apps/jobs/compute/pending.h"
#include "engine/core/registry.h"

namespace spillway::jobs {

/// With a `Registered<ArrayFunction>`, expressions and Python's arrays have it. Names are NumPy's or xarray's.
struct ArrayFunction {
  /// As its number of arrays: it takes a list of any length.
  static constexpr size_t kList = 0;

  /// Throws `InputError`, also for a function that there is not.
  static const ArrayFunction& named(const std::string& name);

  /// Throws `InputError`.
  Labelled operator()(Arguments arguments, Reducer& reducer) const;

  std::string name;
  size_t arrays;  ///< How many it takes.
  std::function<Labelled(const Arguments&, Reducer&)> make;
  std::vector<std::string> settings{};  ///< In the order in which they may follow the arrays.
  bool takes_axis_names = false;        ///< As in `shift(time=1)`.
  bool takes_pending = false;
};

}  // namespace spillway::jobs
