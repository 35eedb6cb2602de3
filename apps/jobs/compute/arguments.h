// What a function of an expression is called with. Everything here throws `InputError`.
#pragma once

#include "apps/jobs/compute/labelled.h"
#include "datasets/io/json.h"

namespace spillway::jobs {

/// Its settings are Python's literals. A slice is an object with a list under "slice", and an axis is a number or a
/// text.
struct Arguments {
  /// Gives the positional settings the names in `known`, and refuses other names unless `takes_axis_names`.
  void bind(const std::string& function, const std::vector<std::string>& known, bool takes_axis_names);

  /// The first half of `bind`. `names_order` says that `n` is among the named ones.
  void name_positional(const std::string& function, const std::vector<std::string>& known, bool takes_axis_names,
                       bool names_order);

  /// Null where it is missing, which is the same as None.
  const io::Json& operator[](const std::string& name) const;
  bool flag(const std::string& name, bool usual = false) const;
  double number(const std::string& name, double usual) const;
  /// One of `choices`, of which the first is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const;

  /// Of the first array, that the setting "axis" names. All of them in reverse if it is missing.
  std::vector<size_t> axes() const;
  /// The same as a flag for each axis.
  std::vector<bool> reduced_axes() const;
  /// The one that "axis" names, which may be left out where the array has no other.
  size_t axis() const;

  std::vector<Labelled> arrays;
  io::Json positional = io::Json::array();
  io::Json named = io::Json::object();
  io::Json by_axis = io::Json::object();  ///< Settings such as `time=31`, after `bind`.
};

size_t find_axis(const Labelled& array, const io::Json& word);
/// The coordinate that `word` names, or else the one that identifies the places of that axis. Null if there is none.
const labels::Coordinate* find_index(const Labelled& array, const io::Json& word);
std::vector<size_t> find_axes(const Labelled& array, const io::Json& words);

/// `name` is what a message calls it.
int64_t whole_of(const io::Json& setting, const std::string& name, int64_t least = -INT32_MAX);
std::string text_of(const io::Json& setting, const std::string& name);

}  // namespace spillway::jobs
