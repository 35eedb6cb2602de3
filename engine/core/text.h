#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace spillway {

/// In lower case, and without the characters in `dropped`.
inline std::string lower_case(std::string_view text, std::string_view dropped = "") {
  std::string lower;
  for (const char letter : text) {
    if (dropped.find(letter) == std::string_view::npos)
      lower += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

}  // namespace spillway
