#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/element_type.h"

namespace spillway::labels {

/// Holds any stored number exactly, an integer of 64 bits too.
using Number = long double;

Number load_number(ElementType type, const std::byte* stored);
/// `type` is not one of the 16-bit floats.
void store_number(ElementType type, Number value, std::byte* stored);

struct Attributes {
  struct Numbers {
    std::vector<Number> values;
    ElementType type = ElementType::f64;

    bool operator==(const Numbers& other) const;
  };

  /// Empty if there is none.
  std::string text(const std::string& name) const { return texts.contains(name) ? texts.at(name) : ""; }
  /// Also from text, as in missing_value = "-9999".
  std::vector<Number> all_numbers(const std::string& name) const;
  std::optional<double> number(const std::string& name, size_t index = 0) const;

  bool has(const std::string& name) const {
    return texts.contains(name) || numbers.contains(name) || lists.contains(name);
  }
  void erase(std::initializer_list<const char*> names);
  /// An empty text takes the attribute away.
  void set_text(const std::string& name, const std::string& text);
  /// Keeps those that the other has alike, or lacks. With `adds`, it also takes those that only the other has.
  void drop_conflicts(const Attributes& other, bool adds);

  std::map<std::string, std::string> texts;
  std::map<std::string, Numbers> numbers{};
  std::map<std::string, std::vector<std::string>> lists{};  ///< Of several texts.
};

/// Files of frames that Spillway writes carry their version under this name.
inline constexpr const char* kFormatVersionAttribute = "spillway_format_version";
inline constexpr int kFrameFormatVersion = 1;

/// They also say whether time 0 is that of an "analysis", or "arbitrary".
inline constexpr const char* kTimeOriginAttribute = "time_origin";

}  // namespace spillway::labels
