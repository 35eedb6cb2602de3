#pragma once

#include "apps/jobs/common/checkpoint/run_identity.h"
#include "apps/jobs/common/option_table.h"
#include "apps/models/weather/cases/weather_case.h"

namespace spillway::jobs {

/// Reads "1.5km", "500 m" or a number of metres. Throws `InputError`.
double parse_length(const std::string& text, Bounds bounds);

void declare_storm_options(OptionTable& table, models::CaseSettings& settings);
/// Records them by their values, however those were spelt.
void identify_storm(RunIdentity& identity, const models::CaseSettings& settings);

}  // namespace spillway::jobs
