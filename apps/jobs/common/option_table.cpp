#include "apps/jobs/common/option_table.h"

#include "datasets/io/patterns.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {

std::string as_key(const std::string& name) {
  std::string key = lower_case(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  std::ranges::replace(key, '_', '-');
  return key;
}

std::string Option::key() const { return as_key(name()); }

const Option* OptionTable::find(const std::string& name) const {
  const auto found = std::ranges::find_if(options_, [&](const Option& option) {
    return std::ranges::count(split_list(as_key(option.names)), as_key(name)) > 0;
  });
  return found == options_.end() ? nullptr : &*found;
}

std::vector<std::string> OptionTable::keys() const { return collect(options_, &Option::key); }

std::map<std::string, std::string> OptionTable::given_course() const {
  std::map<std::string, std::string> course = *given_;
  std::erase_if(course, [&](const auto& entry) { return find(entry.first)->bearing != Bearing::course; });
  return course;
}

void OptionTable::begin_group(std::string heading, Bearing bearing) {
  group_ = std::move(heading);
  bearing_ = bearing;
}

Option& OptionTable::add(std::string names, std::string value_name, std::string help,
                         std::function<void(const std::string&)> set) {
  Option& option =
      options_.emplace_back(Option{std::move(names), std::move(value_name), std::move(help), group_, bearing_});
  option.set = [name = option.name(), is_positional = option.is_positional(), given = given_,
                set = std::move(set)](const std::string& text) {
    try {
      set(text);
    } catch (const InputError& error) {
      refuse((is_positional ? name : mention(name)) + ": " + error.message());
    }
    (*given)[name] = text;
  };
  return option;
}

Option& OptionTable::array(std::string names, std::string value_name, catalog::ArraySource& target, std::string help) {
  Option& option = text(std::move(names), std::move(value_name), target.name, std::move(help));
  option.array = &target;
  return option;
}

Option& OptionTable::text(std::string names, std::string value_name, std::string& target, std::string help) {
  return add(std::move(names), std::move(value_name), std::move(help), [&target](const std::string& text) {
    if (text.empty()) refuse("the value is empty; give one, or leave the option out");
    target = text;
  });
}

Option& OptionTable::flag(std::string names, bool& target, std::string help) {
  return add(std::move(names), "", std::move(help), [&target](const std::string&) { target = true; });
}

Option& OptionTable::size(std::string names, std::optional<Size>& target, std::string help) {
  return add(std::move(names), "SIZE", std::move(help),
             [&target](const std::string& text) { target = parse_size(text); });
}

Option& OptionTable::duration(std::string names, std::optional<double>& seconds, std::string help) {
  return add(std::move(names), "DURATION", std::move(help),
             [&seconds](const std::string& text) { seconds = parse_duration(text); });
}

Option& OptionTable::files(std::string names, std::vector<std::string>& target, std::string help) {
  Option& option = add(std::move(names), "FILE", std::move(help), [&target](const std::string& text) {
    if (sys::is_there(text)) return target.push_back(text);
    for (const std::string& pattern : split_list(text)) {
      const std::vector<std::string> matches = io::expand_pattern(pattern);
      if (matches.empty()) target.push_back(pattern);
      target.insert(target.end(), matches.begin(), matches.end());
    }
  });
  option.repeatable = true;
  return option;
}

Option& OptionTable::real(std::string names, std::optional<double>& target, Bounds bounds, std::string help) {
  return add(std::move(names), "X", std::move(help),
             [&target, bounds](const std::string& text) { target = parse_real(text, bounds); });
}

}  // namespace spillway::jobs
