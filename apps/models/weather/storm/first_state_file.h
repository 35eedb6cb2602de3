// A storm's first state in a user's file, or in a frame that an earlier run wrote.
#pragma once

#include "apps/models/weather/model.h"
#include "apps/models/weather/stored_frame.h"
#include "apps/models/weather/storm/setup.h"

namespace spillway::models::storm {

bool is_moist(const StoredFrame& frame);

/// The sounding for a file that has none.
struct OtherSounding {
  std::function<Sounding(const Direction& z)> make;
  bool is_chosen;  ///< By the user. Otherwise a file with the whole of theta takes its own means.
};

/// Fills in the grid, the sounding and the fields, and whatever physics the file states. Throws `InputError`.
void read_first_state(Setup& setup, const std::shared_ptr<StoredFrame>& frame, const std::string& time,
                      const OtherSounding& other);

/// Adds the profiles and attributes from which a run can be continued.
void describe_setup(const Setup& setup, double gust, ModelFacts& facts);

}  // namespace spillway::models::storm
