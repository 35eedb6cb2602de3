// What C++23 adds to the standard algorithms.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace spillway {

template <class List, class Value>
bool contains(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

/// What `change` makes of each item, in order.
template <class List, class Change>
auto collect(List&& list, Change change) {
  std::vector<std::decay_t<std::invoke_result_t<Change, decltype(*list.begin())>>> made;
  made.reserve(list.size());
  for (auto&& item : list) made.push_back(std::invoke(change, item));
  return made;
}

template <class Map>
auto keys_of(const Map& map) {
  return collect(map, &Map::value_type::first);
}

/// The first item whose `key` is `value`, or null.
template <class List, class Value, class Key>
auto* find_by(List& list, const Value& value, Key key) {
  const auto found = std::ranges::find_if(list, [&](const auto& item) { return std::invoke(key, item) == value; });
  return found == list.end() ? nullptr : &*found;
}

}  // namespace spillway
