#pragma once

#include "apps/jobs/compute/reducer.h"

namespace spillway::jobs {

/// Reads an expression in NumPy's syntax over the named inputs. Throws `InputError` that points at the mistake.
Labelled parse_expression(const std::string& text, const std::map<std::string, Labelled>& inputs, Reducer& reducer);

}  // namespace spillway::jobs
