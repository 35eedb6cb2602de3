#include "spillway/job.hpp"

#include "apps/api/cpp/work.h"
#include "datasets/io/json.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/version.h"
#include "spillway/array.hpp"

namespace spillway {
namespace {

const io::Json& find_entry(const io::Json& summary, const std::string& path) {
  const io::Json* entry = &summary;
  for (const std::string& key : split_list(path, '.')) {
    std::vector<std::string> keys;
    const io::Json* found = nullptr;
    for (const auto& item : entry->items()) {
      keys.push_back(item.key());
      if (item.key() == key) found = &item.value();
    }
    if (!found) {
      refuse("the summary has no '{}'; {}", path,
             entry->is_structured() ? "in place of '" + key + "' it has " + list_names(keys, 20)
                                    : "end the path before '" + key + "'");
    }
    entry = found;
  }
  return *entry;
}

}  // namespace

Options::Value::Value(double number) : text(fmt::format("{}", number)) {}
Options::Value::Value(const Array& input) : array(std::make_shared<Array>(input)) {}

const std::string& Summary::json() const { return tree_->text; }

double Summary::number(const std::string& path) const {
  const io::Json& entry = find_entry(tree_->tree, path);
  if (entry.is_null()) return std::numeric_limits<double>::quiet_NaN();  // Which JSON cannot spell.
  if (!entry.is_number()) refuse("the summary's '{}' is not a number; ask for its text", path);
  return entry.get<double>();
}

std::string Summary::text(const std::string& path) const {
  const io::Json& entry = find_entry(tree_->tree, path);
  return spell_for_program(entry.is_string() ? entry.get<std::string>() : io::json_text(entry));
}

Summary run(const std::string& command, const Options& options) { return perform(command_work(command, options)); }

const char* version() { return release_number(); }

}  // namespace spillway
