#include "engine/core/error.h"

#include <algorithm>
#include <numeric>
#include <system_error>
#include <utility>

namespace spillway {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string mention(std::string_view option, std::string_view value) {
  return "``" + std::string(option) + (value.empty() ? "" : "=") + std::string(value) + "``";
}

std::string spell_mentions(std::string_view text, const Speller& speller) {
  constexpr std::string_view kMark = "``";
  std::string spelt;
  for (size_t open = text.find(kMark); open != std::string_view::npos; open = text.find(kMark)) {
    const size_t close = text.find(kMark, open + kMark.size());
    if (close == std::string_view::npos) break;
    const std::string inner(text.substr(open + kMark.size(), close - open - kMark.size()));
    const std::string name = inner.substr(0, inner.find('='));
    const bool is_option = !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos;
    spelt += text.substr(0, is_option ? open : open + 1);
    if (is_option) spelt += speller(name, inner.substr(std::min(inner.size(), name.size() + 1)));
    text.remove_prefix(is_option ? close + kMark.size() : open + 1);
  }
  return spelt += text;
}

std::string spell_for_program(std::string_view text) {
  return spell_mentions(text, [](std::string name, const std::string& value) {
    std::ranges::replace(name, '-', '_');
    const bool is_bare = value.find_first_not_of("0123456789.e+-") == std::string::npos || value.starts_with('\'');
    return name + "=" + (value == "true" ? "True" : (is_bare ? value : "'" + value + "'"));
  });
}

std::string system_message(int code) { return std::generic_category().message(code); }

std::string list_names(const std::vector<std::string>& names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  std::string text;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += names[i];
  }
  return shown < names.size() ? text + " and " + std::to_string(names.size() - shown) + " more" : text;
}

const std::string& nearest_name(std::string_view word, const std::vector<std::string>& known) {
  return *std::ranges::min_element(known, [&](const std::string& a, const std::string& b) {
    // Between equally near ones, swapped letters are the likelier slip.
    return std::pair(edit_distance(word, a), !std::ranges::is_permutation(word, a)) <
           std::pair(edit_distance(word, b), !std::ranges::is_permutation(word, b));
  });
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "";
  const std::string& nearest = nearest_name(word, known);
  return edit_distance(word, nearest) < std::min<size_t>(3, word.size()) ? "did you mean '" + nearest + "'? " : "";
}

}  // namespace spillway
