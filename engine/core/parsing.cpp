#include "engine/core/parsing.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway {
namespace {

template <class Number>
Number parse_within(const std::string& text, Bounds bounds, const char* kind) {
  Number number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data(), end, number);
  const auto value = static_cast<double>(number);
  if (failure == std::errc() && stop == end && value >= bounds.least && value <= bounds.most) return number;
  refuse("'{}' will not do; give {} that is {}", text, kind, bounds.description);
}

}  // namespace

std::vector<std::string> split_list(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) {
    parts.push_back(part.substr(0, part.find_last_not_of(" \t\r\n") + 1));
  }
  return parts;
}

double parse_real(const std::string& text, Bounds bounds) { return parse_within<double>(text, bounds, "a number"); }

int64_t parse_whole(const std::string& text, Bounds bounds) {
  return parse_within<int64_t>(text, bounds, "a whole number");
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  std::string word = lower_case(text);
  std::ranges::replace(word, '_', '-');
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found != choices.end()) return found - choices.begin();
  refuse("'{}' is not known; {}the choices are {}", text, suggest(word, choices), list_names(choices));
}

}  // namespace spillway
