#include "apps/api/cpp/given_options.h"

#include <set>

#include "apps/api/cpp/array_work.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway {
namespace {

const jobs::Option& require_option(const std::string& subject, const std::string& name,
                                   const jobs::OptionTable& table) {
  if (const jobs::Option* option = table.find(name)) return *option;
  const std::vector<std::string> names = table.keys();
  const std::string near_miss = suggest(name, names);
  refuse("{} has no option '{}'; {}", subject, name,
         near_miss.empty() ? "it has " + list_names(names, names.size()) : near_miss.substr(0, near_miss.size() - 1));
}

bool is_true(const std::string& name, const std::string& text) {
  if (lower_case(text) == "true" || text == "1" || text.empty()) return true;
  if (lower_case(text) == "false" || text == "0") return false;
  refuse("'{}' is a flag, and cannot be '{}'; give true or false", name, text);
}

}  // namespace

void apply_options(const std::string& subject, const Options& options, const jobs::OptionTable& table) {
  std::set<const jobs::Option*> given;
  std::map<const jobs::Option*, bool> flags;  // A table cannot take one back, so only the last word counts.
  for (const auto& [name, value] : options.entries()) {
    const jobs::Option& option = require_option(subject, name, table);
    given.insert(&option);
    if (value.array && !option.array) refuse("'{}' takes no array; give {}", name, option.value_name);
    if (value.array) continue;
    if (option.is_flag()) {
      flags[&option] = is_true(name, value.text);
    } else {
      option.set(value.text);
    }
  }
  for (const auto& [option, is_set] : flags) {
    if (is_set) option->set("");
  }
  for (const jobs::Option& option : table.options()) {
    if (option.required && !given.contains(&option))
      refuse("{} needs the option '{}': {}", subject, option.key(), option.help);
  }
}

void apply_options(const std::string& subject, const Options& options, const jobs::OptionTable& table,
                   jobs::Listener& listener, const StopFlag& stop) {
  apply_options(subject, options, table);
  std::map<const jobs::Option*, const Array*> last_given;
  for (const auto& [name, value] : options.entries()) last_given[table.find(name)] = value.array.get();
  for (const auto& [option, array] : last_given) {
    if (array)
      *option->array = source_of(*array, "the array given as " + mention(option->key()), options, listener, stop);
  }
}

catalog::ArraySource source_of(const Array& array, const std::string& label, const Options& options,
                               jobs::Listener& listener, const StopFlag& stop) {
  const detail::ArrayRecipe& recipe = detail::ArrayRecipe::of(array);
  if (!recipe.source.name.empty()) return recipe.source;
  jobs::JobOptions job;
  jobs::OptionTable resources;
  job.declare_resources(resources);
  job.declare_reporting(resources);
  for (const auto& [name, value] : options.entries()) {
    if (resources.find(name)) apply_options("an array", {{name, value}}, resources);
  }
  catalog::HeldArray held = recipe.source.held ? *recipe.source.held : copy_to_scratch(array, job, listener, stop);
  held.info.label = label;
  return {.held = std::make_shared<catalog::HeldArray>(std::move(held))};
}

void require_real_run(const jobs::JobOptions& options) {
  if (options.is_dry()) refuse("only commands can be forecast; leave out 'dry-run'");
}

}  // namespace spillway
