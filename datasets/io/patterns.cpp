#include "datasets/io/patterns.h"

#include <glob.h>

#include "engine/core/lists.h"
#include "engine/core/units.h"
#include "engine/system/file.h"

namespace spillway::io {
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

std::string escaped(const std::string& text, std::string_view special) {
  std::string plain;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) plain += '\\';
    plain += letter;
  }
  return plain;
}

/// Adds what one part of a pattern matches in `folder`, which is empty or ends in a slash. What has the part itself as
/// its name is meant, and brackets that match nothing as a set of letters stand for themselves.
void add_matches(const std::string& folder, const std::string& part, std::vector<std::string>& paths) {
  if (part.empty() || sys::is_there(folder + part)) return paths.push_back(folder + part);
  for (const std::string& form : {part, escaped(part, "[")}) {
    glob_t found{};
    const bool matches = glob((escaped(folder, R"(*?[\)") + form).c_str(), GLOB_NOSORT, nullptr, &found) == 0;
    if (matches) paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (matches || part.find('[') == std::string::npos) return;
  }
}

std::vector<std::string> matches_of(const std::string& pattern) {
  const size_t slash = pattern.rfind('/');
  std::vector<std::string> paths;
  if (slash == std::string::npos) {
    add_matches("", pattern, paths);
    return paths;
  }
  for (const std::string& folder : matches_of(pattern.substr(0, slash)))
    add_matches(folder + '/', pattern.substr(slash + 1), paths);
  return paths;
}

}  // namespace

std::vector<std::string> expand_pattern(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos) return {};
  std::vector<std::pair<std::string, std::string>> keyed;
  for (const std::string& path : matches_of(pattern)) keyed.emplace_back(sort_key(path), path);
  std::ranges::sort(keyed);
  return collect(keyed, [](const auto& entry) { return entry.second; });
}

}  // namespace spillway::io
