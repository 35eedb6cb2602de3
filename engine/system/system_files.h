// The small text files of /proc and /sys, and the environment. What is missing reads as empty.
#pragma once

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::sys {

inline std::string read_line(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

/// What follows `key` on the first line of the form "key value" or "key: value".
inline std::string read_field(const std::filesystem::path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with(key)) continue;
    const size_t value = line.find_first_not_of(": \t", key.size());
    if (value != key.size() && value != std::string::npos) return line.substr(value);
  }
  return "";
}

inline std::optional<size_t> leading_number(std::string_view text) {
  size_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

/// The value of a variable of this process's environment; empty if it is not set.
inline std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

inline bool is_set(const char* variable) { return !environment_variable(variable).empty(); }

}  // namespace spillway::sys
