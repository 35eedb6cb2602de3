#include "datasets/formats/patterns.h"

#include <glob.h>

#include <algorithm>

#include "engine/core/units.h"

namespace spillway {
namespace {

/// Numbers are padded to one width, so that text order is their order.
std::string sort_key(const std::string& path) {
  std::string padded;
  for (size_t at = 0; at < path.size();) {
    const size_t digits = std::min(path.find_first_not_of("0123456789", at), path.size()) - at;
    padded += std::string(digits > 0 ? left_over(20, digits) : 0, '0') + path.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return padded;
}

}  // namespace

std::vector<std::string> expand_pattern(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos) return {};
  std::vector<std::pair<std::string, std::string>> keyed;
  glob_t found{};
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    for (size_t i = 0; i < found.gl_pathc; ++i) keyed.emplace_back(sort_key(found.gl_pathv[i]), found.gl_pathv[i]);
  }
  globfree(&found);
  std::ranges::sort(keyed);
  std::vector<std::string> paths(keyed.size());
  std::ranges::transform(keyed, paths.begin(), [](const auto& entry) { return entry.second; });
  return paths;
}

}  // namespace spillway
