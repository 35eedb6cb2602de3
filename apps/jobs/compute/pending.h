// `groupby`, `resample`, `rolling` and `weighted` give no array yet, but wait for a reduction. They throw `InputError`.
#pragma once

#include "apps/jobs/compute/reducer.h"

namespace spillway::jobs {

class Pending {
 public:
  virtual ~Pending() = default;

  /// "groupby"
  virtual std::string name() const = 0;
  /// `array` is without it. `reduced` is empty unless the user has named axes.
  virtual Labelled reduce(const Labelled& array, const std::vector<bool>& reduced,
                          const expression::Statistic& statistic, Reducer& reducer) const = 0;
  /// `other` has a value for each group. This gives it one for each place of `array`, if that has a meaning.
  virtual std::optional<Labelled> spread(const Labelled& /*array*/, const Labelled& /*other*/) const {
    return std::nullopt;
  }
};

inline Labelled without_pending(Labelled array) {
  array.pending.reset();
  return array;
}

/// Refuses one that waits for a reduction, and several arrays in one.
const Labelled& finished(const Labelled& array);

/// An axis whose coordinates will be compared with those of any other, since it is a slice of none.
labels::Axis new_axis(const std::string& name, const labels::Axis& beside);

/// Whole numbers, as a coordinate has them.
labels::Values whole_values(std::vector<double> numbers);

}  // namespace spillway::jobs
