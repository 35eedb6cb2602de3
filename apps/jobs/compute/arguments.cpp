#include "apps/jobs/compute/arguments.h"

#include <cmath>
#include <numeric>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

void Arguments::name_positional(const std::string& function, const std::vector<std::string>& known,
                                bool takes_axis_names, bool names_order) {
  // The names of axes may also come in a dictionary, as those must that are no words.
  size_t used = 0;
  if (takes_axis_names && !positional.empty() && positional[0].is_object()) by_axis = positional[used++];
  for (size_t place = 0; used < positional.size(); ++place, ++used) {
    if (place == known.size()) refuse("{} has too many arguments; it takes {}", function, list_names(known));
    // NumPy's diff has the order first, and xarray's the name of the axis.
    if (known[place] == "n" && names_order && positional[used].is_string()) ++place;
    // Where the axes come last, they need no brackets.
    const bool lists_axes = known[place] == "axis" && (place + 1 == known.size() || known[place + 1] == "keepdims");
    if (lists_axes && used + 1 < positional.size()) {
      named["axis"] = io::Json::array_t(positional.begin() + static_cast<int64_t>(used), positional.end());
      break;
    }
    named[known[place]] = positional[used];
  }
}

void Arguments::bind(const std::string& function, const std::vector<std::string>& known, bool takes_axis_names) {
  const io::Json given = std::exchange(named, io::Json::object());
  name_positional(function, known, takes_axis_names, given.contains("n"));
  for (const auto& entry : given.items()) {
    const std::string key = entry.key() == "dim" ? "axis" : entry.key();
    if (key == "keep_attrs" && entry.value() == true) continue;  // They always are.
    if (!contains(known, key) && !takes_axis_names) {
      refuse("there is no setting '{}'; {}", entry.key(),
             known.empty() ? function + " has none" : "the settings are " + list_names(known));
    }
    io::Json& place = contains(known, key) ? named[key] : by_axis[entry.key()];
    if (!place.is_null()) refuse("'{}' is given twice; give it once", entry.key());
    place = entry.value();
  }
  positional.clear();
}

const io::Json& Arguments::operator[](const std::string& name) const {
  static const io::Json none;
  return named.contains(name) ? named.at(name) : none;
}

bool Arguments::flag(const std::string& name, bool usual) const {
  const io::Json& given = (*this)[name];
  if (given.is_null()) return usual;
  if (!given.is_boolean() && given != 0 && given != 1)
    refuse("{} is True or False, and not {}", name, io::json_text(given));
  return given == true || given == 1;
}

double Arguments::number(const std::string& name, double usual) const {
  const io::Json& given = (*this)[name];
  if (!given.is_null() && !given.is_number()) refuse("{} is a number, and not {}", name, io::json_text(given));
  return given.is_null() ? usual : given.get<double>();
}

std::string Arguments::choice(const std::string& name, const std::vector<std::string>& choices) const {
  const std::string chosen = (*this)[name].is_null() ? choices[0] : text_of((*this)[name], name);
  if (!contains(choices, chosen)) refuse("{} cannot be '{}'; the choices are {}", name, chosen, list_names(choices));
  return chosen;
}

std::vector<size_t> Arguments::axes() const {
  if (!(*this)["axis"].is_null()) return find_axes(arrays[0], (*this)["axis"]);
  std::vector<size_t> all(arrays[0].shape().size());
  std::iota(all.rbegin(), all.rend(), 0);
  return all;
}

std::vector<bool> Arguments::reduced_axes() const {
  std::vector<bool> reduced(arrays[0].shape().size());
  for (const size_t one : axes()) reduced[one] = true;
  return reduced;
}

size_t Arguments::axis() const {
  const std::vector<size_t> all = axes();
  if (all.size() != 1) refuse("this goes along one axis of the shape {}; name one", format_shape(arrays[0].shape()));
  return all[0];
}

size_t find_axis(const Labelled& array, const io::Json& word) {
  const int64_t rank = std::ssize(array.shape());
  if (word.is_number_integer()) {
    const int64_t number = word;
    if (number < -rank || number >= rank)
      refuse("the shape {} has no axis {}; they count from 0", format_shape(array.shape()), number);
    return (number + rank) % rank;
  }
  if (!word.is_string()) refuse("{} is no axis; give one by number or by name", io::json_text(word));
  const std::string name = word;
  if (const std::optional<size_t> axis = array.notes.find_axis(name)) return *axis;
  const std::vector<std::string> names = array.notes.axis_names();
  refuse("the array has no axis '{}'; {}{}", name, suggest(name, names),
         names.empty() ? "its axes have only numbers, from 0; to compare two arrays, use minimum or maximum"
                       : "it has " + list_names(names));
}

const labels::Coordinate* find_index(const Labelled& array, const io::Json& word) {
  const size_t axis = find_axis(array, word);
  const labels::Coordinate* const named = word.is_string() ? array.notes.find(word.get<std::string>()) : nullptr;
  if (!named || named == array.notes.own_coordinate(axis)) return array.notes.index_of(axis);
  if (named->axes != std::vector{axis})
    refuse("'{}' lies along {} axes; name a coordinate along one, or select until it is", named->name,
           named->axes.size());
  return named;
}

std::vector<size_t> find_axes(const Labelled& array, const io::Json& words) {
  if (!words.is_array()) return {find_axis(array, words)};
  std::vector<size_t> axes;
  for (const io::Json& word : words) {
    for (const size_t axis : find_axes(array, word)) {
      if (contains(axes, axis)) refuse("an axis is named twice; name each once");
      axes.push_back(axis);
    }
  }
  return axes;
}

int64_t whole_of(const io::Json& setting, const std::string& name, int64_t least) {
  const double number = setting.is_number() ? setting.get<double>() : NAN;
  if (number != std::floor(number) || number < static_cast<double>(least) || number > INT32_MAX) {
    refuse("{} is a whole number from {} to {}, and not {}", name, least, INT32_MAX, io::json_text(setting));
  }
  return static_cast<int64_t>(number);
}

std::string text_of(const io::Json& setting, const std::string& name) {
  if (!setting.is_string())
    refuse("{} is a text, and not {}", name, setting.is_null() ? "None" : io::json_text(setting));
  return setting;
}

}  // namespace spillway::jobs
