#pragma once

#include <string>
#include <vector>

#include "engine/core/lists.h"

namespace spillway {

/// Adds an entry to the list of its type while the program starts, so that a new layer, format or case needs no line in
/// any other file. An `Entry` has a `name`, by which the list is sorted.
template <class Entry>
class Registered {
 public:
  explicit Registered(Entry entry) {
    const auto place = std::ranges::upper_bound(entries(), entry.name, {}, &Entry::name);
    entries().insert(place, std::move(entry));
  }

  static const std::vector<Entry>& all() { return entries(); }

  /// Null if there is none.
  static const Entry* find(std::string_view name) {
    const auto found = std::ranges::find(all(), name, &Entry::name);
    return found == all().end() ? nullptr : &*found;
  }

  static std::vector<std::string> names() { return collect(all(), &Entry::name); }

 private:
  static std::vector<Entry>& entries() {
    static std::vector<Entry> list;
    return list;
  }
};

}  // namespace spillway
