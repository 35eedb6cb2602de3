#pragma once

#include <string>
#include <string_view>

namespace spillway::describe {

/// Each of `special` gets a backslash in front.
inline std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

inline std::string replaced(std::string_view text, char letter, std::string_view by) {
  std::string result;
  for (const char& one : text) result += one == letter ? by : std::string_view(&one, 1);
  return result;
}

}  // namespace spillway::describe
