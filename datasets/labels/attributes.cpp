#include "datasets/labels/attributes.h"

#include <algorithm>
#include <cmath>

#include "engine/core/parsing.h"
#include "engine/core/text.h"

namespace spillway::labels {

Number load_number(ElementType type, const std::byte* stored) {
  return visit_type(type, [&]<class T>(T value) -> Number {
    std::memcpy(&value, stored, sizeof value);
    return static_cast<std::conditional_t<std::is_arithmetic_v<T>, Number, double>>(value);
  });
}

void store_number(ElementType type, Number value, std::byte* stored) {
  visit_type(type, [&]<class T>(T narrow) {
    if constexpr (std::is_arithmetic_v<T>) narrow = static_cast<T>(value);
    std::memcpy(stored, &narrow, sizeof narrow);
  });
}

bool Attributes::Numbers::operator==(const Numbers& other) const {
  return std::ranges::equal(values, other.values,
                            [](Number a, Number b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

std::vector<Number> Attributes::all_numbers(const std::string& name) const {
  if (const auto found = numbers.find(name); found != numbers.end()) return found->second.values;
  std::vector<Number> all;
  if (!texts.contains(name)) return all;
  std::string list = text(name);
  std::ranges::replace(list, ',', ' ');
  for (const std::string& word : split_list(list, ' ')) {
    const std::optional<double> value = parse_plain(word.ends_with('f') ? word.substr(0, word.size() - 1) : word);
    if (!value) return {};
    all.push_back(*value);
  }
  return all;
}

std::optional<double> Attributes::number(const std::string& name, size_t index) const {
  const std::vector<Number> all = all_numbers(name);
  return index < all.size() ? std::optional(static_cast<double>(all[index])) : std::nullopt;
}

void Attributes::erase(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    texts.erase(name);
    numbers.erase(name);
    lists.erase(name);
  }
}

void Attributes::set_text(const std::string& name, const std::string& text) {
  erase({name.c_str()});
  if (!text.empty()) texts[name] = text;
}

void Attributes::drop_conflicts(const Attributes& other, bool adds) {
  const Attributes before = *this;
  const auto settle = [&](auto& mine, const auto& theirs) {
    std::erase_if(mine, [&](const auto& entry) {
      return other.has(entry.first) && !(theirs.contains(entry.first) && theirs.at(entry.first) == entry.second);
    });
    for (const auto& entry : theirs) {
      if (adds && !before.has(entry.first)) mine.insert(entry);
    }
  };
  settle(texts, other.texts);
  settle(numbers, other.numbers);
  settle(lists, other.lists);
}

}  // namespace spillway::labels
