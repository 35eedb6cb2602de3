// Units as UDUNITS-2 reads them.
#pragma once

#include <optional>
#include <string>

#include "datasets/labels/attributes.h"

namespace spillway::labels {

struct Conversion {
  Number scale = 1;
  Number offset = 0;

  Number operator()(Number value) const { return value * scale + offset; }
  bool is_identity() const { return scale == 1 && offset == 0; }
};

/// Nothing unless both measure the same thing. Units that are not known equal only themselves.
std::optional<Conversion> conversion(const std::string& from, const std::string& to);

/// "m2 s-2" for "m s-1" squared, and "1" where nothing is left. Empty if a power would not be whole.
std::string product_of_units(const std::string& first, double first_power, const std::string& second = "1",
                             double second_power = 1);

/// In lower case, without spaces, `**` and `^`, so that spellings of names and units can be compared.
std::string simplified(const std::string& text);

}  // namespace spillway::labels
