#include "apps/jobs/batch/job_file.h"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <cmath>
#include <sstream>

#include "datasets/io/array_reader.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/system/file.h"

namespace spillway::jobs {
namespace {

constexpr int kJobFileVersion = 1;
constexpr size_t kLargestJobFile = 4 * kMiB;
constexpr size_t kLongestLine = 16 * kKiB;  // The library follows a dotted key by recursion.

using KeyedNodes = std::vector<std::pair<std::string, const toml::node*>>;

int64_t line_of(const toml::node& node) { return node.source().begin.line; }

/// `run` gives or leaves out these itself.
bool is_runners_own(const std::string& key) { return key == "json" || key == "dry-run" || key == "resume"; }

class JobFileParser {
 public:
  explicit JobFileParser(JobFile& file) : file_(file) {}

  void parse(const toml::table& root) {
    for (const auto& [key, node] : entries("the file", root)) {
      if (key == "version") {
        io::require_known_version(file_.path, static_cast<double>(whole(key, *node)), kJobFileVersion);
      } else if (key == "defaults") {
        read_defaults(*node);
      } else if (key != "jobs") {
        refuse_key(key, *node, {"version", "defaults", "jobs"}, "a job file has version, [defaults] and [jobs.NAME]");
      }
    }
    if (const toml::node* jobs = root.get("jobs")) {
      for (const auto& [name, node] : entries("jobs", *jobs)) file_.jobs.push_back(read_job(name, *node));
    }
    if (file_.jobs.empty()) refuse(file_.path.string() + " has no jobs; begin one with a line such as [jobs.first]");
  }

 private:
  /// In the order of the file, which the library does not keep.
  KeyedNodes entries(const std::string& name, const toml::node& node) const {
    if (!node.is_table())
      file_.refuse_line(line_of(node),
                        fmt::format("{} must be a table, as in [{}]", name, name == "jobs" ? "jobs.NAME" : name));
    KeyedNodes all;
    for (const auto& [key, value] : *node.as_table()) all.emplace_back(key.str(), &value);
    std::ranges::sort(all,
                      [](const auto& a, const auto& b) { return a.second->source().begin < b.second->source().begin; });
    return all;
  }

  [[noreturn]] void refuse_key(const std::string& key, const toml::node& node, const std::vector<std::string>& known,
                               const std::string& way_out) const {
    file_.refuse_line(line_of(node), fmt::format("there is no key '{}'; did you mean '{}'? {}", key,
                                                 nearest_name(as_key(key), known), way_out));
  }

  std::string text(const std::string& key, const toml::node& node) const {
    if (node.is_string()) return node.as_string()->get();
    if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (!node.is_value())
      file_.refuse_line(line_of(node), key + " takes a single value here; give a number, or text in quotes");
    std::ostringstream stream;
    node.visit([&](const auto& value) { stream << value; });
    return stream.str();
  }

  std::vector<std::string> texts(const std::string& key, const toml::node& node) const {
    if (!node.is_array()) return {text(key, node)};
    return collect(*node.as_array(), [&](const toml::node& element) { return text(key, element); });
  }

  /// Adds the line to what `read` throws.
  template <class Read>
  auto checked(const std::string& key, const toml::node& node, Read read) const {
    const std::string value = text(key, node);
    try {
      return read(value);
    } catch (const InputError& error) {
      file_.refuse_line(line_of(node), key + ": " + error.message());
    }
  }

  int64_t whole(const std::string& key, const toml::node& node) const {
    return checked(key, node, [](const std::string& value) { return parse_whole(value, kAtLeastOne); });
  }

  Setting setting(const Option& option, const toml::node& node) const {
    const std::string key = option.key();
    if (is_runners_own(key))
      file_.refuse_line(line_of(node), fmt::format("'spillway run' decides {} itself; leave it out", key));
    Setting read{{}, line_of(node)};
    if (node.is_table() && option.value_name == "NAME=ARRAY") {
      for (const auto& [name, array] : entries(key, node)) read.values.push_back(name + "=" + text(key, *array));
      return read;
    }
    read.values = texts(key, node);
    if (node.is_array() && !option.repeatable && !option.may_recur) {
      if (option.value_name != "LIST" && option.value_name != "N,N,..." && key != "grid")
        file_.refuse_line(read.line, fmt::format("{0} takes one value; to try several, write sweep.{0} = [...]", key));
      read.values = {fmt::to_string(fmt::join(read.values, ","))};
    }
    return read;
  }

  void read_defaults(const toml::node& table) {
    std::vector<std::string> known;
    std::vector<std::unique_ptr<Request>> all;
    for (const JobKind& kind : job_kinds()) {
      const std::vector<std::string> keys = all.emplace_back(kind.make_request())->table.keys();
      known.insert(known.end(), keys.begin(), keys.end());
    }
    defaults_ = entries("defaults", table);
    for (const auto& entry : defaults_) {
      const auto has_it = [&](const std::unique_ptr<Request>& options) {
        return options->table.find(entry.first) != nullptr;
      };
      if (entry.first != "command" && std::ranges::none_of(all, has_it))
        refuse_key(entry.first, *entry.second, known, "Defaults are the options of any command");
    }
  }

  std::string read_command(const JobEntry& job, const toml::table& table) const {
    const toml::node* node = table.get("command");
    for (const auto& [key, value] : defaults_) node = !node && key == "command" ? value : node;
    auto names = collect(job_kinds(), &JobKind::name);
    if (node)
      return checked("command", *node, [&](const std::string& value) { return names[parse_choice(value, names)]; });
    for (const auto& [key, value] : entries(job.name, table)) {
      if (!suggest(key, {"command"}).empty()) refuse_key(key, *value, {"command"}, "Every job needs one");
    }
    file_.refuse_line(job.line,
                      fmt::format("the job {} has no command; add a line such as command = \"train\"", job.name));
  }

  JobEntry read_job(const std::string& name, const toml::node& table) const {
    JobEntry job{name, line_of(table)};
    const KeyedNodes keys = entries("jobs." + name, table);
    if (!is_plain_name(name))
      file_.refuse_line(job.line, fmt::format("'{}' cannot name a job; use letters, digits, '-' and '_'", name));
    job.command = read_command(job, *table.as_table());
    const std::unique_ptr<Request> options = job_kind(job.command).make_request();
    for (const auto& [key, node] : defaults_) {
      if (const Option* option = options->table.find(key)) job.settings[option->key()] = setting(*option, *node);
    }
    for (const auto& [key, node] : keys) {
      if (const Option* option = options->table.find(key)) {
        job.settings[option->key()] = setting(*option, *node);
      } else if (!read_own_key(job, as_key(key), *node)) {
        std::vector<std::string> known = options->table.keys();
        known.insert(known.end(), {"command", "needs", "sweep", "samples", "rank-by", "rank-order"});
        refuse_key(key, *node, known, fmt::format("See 'spillway {} --help'", job.command));
      }
    }
    return job;
  }

  bool read_own_key(JobEntry& job, const std::string& key, const toml::node& node) const {
    if (key == "needs") {
      job.needs = texts(key, node);
    } else if (key == "sweep") {
      for (const auto& [name, values] : entries(key, node)) job.sweep.axes.push_back(read_axis(name, *values));
    } else if (key == "samples") {
      job.sweep.samples = whole(key, node);
    } else if (key == "rank-by") {
      job.rank_by = text(key, node);
    } else if (key == "rank-order") {
      job.highest_first = checked(key, node, [](const std::string& value) {
        return parse_choice(value, {"lowest", "highest"}) == 1;
      });
    } else {
      return key == "command";
    }
    return true;
  }

  SweepAxis read_axis(const std::string& name, const toml::node& node) const {
    SweepAxis axis{name, line_of(node)};
    if (!node.is_table()) {
      axis.values = texts(name, node);
      if (axis.values.empty()) file_.refuse_line(axis.line, fmt::format("sweep.{} has no values; list some", name));
      return axis;
    }
    const toml::table& range = *node.as_table();
    const std::string way_out = "A range is like {min = 1e-4, max = 1e-2, log = true}";
    for (const auto& [key, value] : entries(name, node)) {
      if (key != "min" && key != "max" && key != "log") refuse_key(key, *value, {"min", "max", "log"}, way_out);
      if (key == "log" ? !value->is_boolean() : !value->is_number())
        file_.refuse_line(axis.line, fmt::format("{} will not do. {}", key, way_out));
    }
    axis.least = range["min"].value_or(std::nan(""));
    axis.most = range["max"].value_or(std::nan(""));
    axis.logarithmic = range["log"].value_or(false);
    axis.whole = range["min"].is_integer() && range["max"].is_integer();
    const bool is_ordered = axis.whole ? axis.least <= axis.most : axis.least < axis.most;
    if (!(is_ordered && std::isfinite(axis.most - axis.least)) || (axis.logarithmic && axis.least <= 0))
      file_.refuse_line(axis.line,
                        fmt::format("sweep.{} needs a min below its max, and with log above 0. {}", name, way_out));
    return axis;
  }

  JobFile& file_;
  KeyedNodes defaults_;
};

}  // namespace

JobFile::JobFile(std::filesystem::path file) : path(std::move(file)) {
  const std::optional<std::string> text = sys::File::read_whole(path, kLargestJobFile);
  if (!text)
    refuse("{} is too large for a job file; name a TOML file of at most {}", path.string(),
           format_size(kLargestJobFile));
  const std::string& contents = *text;
  if (contents.substr(0, 4).find('\0') != std::string::npos || contents.starts_with("\xff\xfe") ||
      contents.starts_with("\xfe\xff"))
    refuse(path.string() + " is not in UTF-8, which TOML must be; save it as that");
  std::istringstream lines(contents);
  std::string line;
  for (int64_t number = 1; std::getline(lines, line); ++number) {
    if (line.size() > kLongestLine)
      refuse_line(number, "it is longer than " + format_size(kLongestLine) + "; break it up");
  }
  try {
    JobFileParser(*this).parse(toml::parse(contents));
  } catch (const toml::parse_error& error) {
    refuse_line(
        error.source().begin.line,
        fmt::format("this is not TOML ({}); text needs quotes, and the file must be in UTF-8", error.description()));
  }
}

const JobEntry* JobFile::find(const std::string& name) const {
  const auto found = std::ranges::find_if(jobs, [&](const JobEntry& job) { return job.name == name; });
  return found == jobs.end() ? nullptr : &*found;
}

std::vector<std::string> JobFile::names() const { return collect(jobs, &JobEntry::name); }

void JobFile::refuse_line(int64_t line, const std::string& problem) const {
  refuse("{}, line {}: {}", path.string(), line, problem);
}

}  // namespace spillway::jobs
