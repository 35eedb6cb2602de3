#include "datasets/io/read_options.h"

#include <algorithm>

#include "engine/core/text.h"

namespace spillway::io {
namespace {

std::optional<double> plain_number(std::string text) {
  // A comma before three digits may separate thousands.
  if (const size_t comma = text.find(','); comma != std::string::npos && comma + 4 != text.size()) text[comma] = '.';
  return parse_plain(text);
}

}  // namespace

bool ReadOptions::lists_as_missing(std::string_view cell) const {
  if (!na_values) return false;
  const std::optional<double> number = plain_number(std::string(cell));
  return std::ranges::any_of(*na_values, [&](const std::string& marker) {
    return marker == cell || (number && plain_number(marker) == number);
  });
}

}  // namespace spillway::io
