#include "apps/jobs/batch/trials.h"

#include <fmt/format.h>

#include <set>

#include "datasets/catalog/array_target.h"

namespace spillway::jobs {
namespace {

/// Replaces each `{name}` by what `lookup` gives, unless that is nothing.
std::string fill_in(std::string text, const std::function<std::optional<std::string>(const std::string&)>& lookup) {
  for (size_t open = text.find('{'); open != std::string::npos; open = text.find('{', open)) {
    const size_t close = text.find('}', open);
    if (close == std::string::npos) break;
    const std::optional<std::string> value = lookup(text.substr(open + 1, close - open - 1));
    if (value) text.replace(open, close + 1 - open, *value);
    open += value ? value->size() : 1;
  }
  return text;
}

std::pair<std::string, std::string> split_reference(const std::string& name) {
  const size_t dot = name.find('.');
  return {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)};
}

bool writes_an_array(const JobEntry& job) { return job.command == "convert" || job.command == "compute"; }

/// Gives each trial of a sweep an output of its own.
std::string labelled_output(const std::string& key, const Trial& trial) {
  const std::string out = trial.value_of(key);
  const std::string label = label_of(trial.choices);
  if (trial.job->command == "train" && key == "out") return std::filesystem::path(out) / label;
  const std::filesystem::path file = key == "trace" || key == "plot" ? out : trial.output();
  const size_t stem_end = file.string().size() - file.extension().string().size();
  return out.substr(0, stem_end) + "-" + label + out.substr(stem_end);
}

class TrialMaker {
 public:
  TrialMaker(const JobFile& file, const JobEntry& job) : file_(file), job_(job) {}

  Trial make(const Choices& choices) {
    const std::unique_ptr<Request> options = job_kind(job_.command).make_request();
    Trial trial{&job_, choices, job_.settings, job_.needs};
    used_.clear();
    for (size_t axis = 0; axis < choices.size(); ++axis) {
      const auto& [name, value] = choices[axis];
      const Option* const option = options->table.find(name);
      if (!option) continue;
      trial.settings[option->key()] = {{value}, job_.sweep.axes[axis].line};
      used_.insert(name);
    }
    for (auto& [key, setting] : trial.settings) fill_in_and_check(*options->table.find(key), setting, trial);
    require_complete(trial, options->table);
    for (const char* key : {"out", "result", "trace", "plot"}) {
      if (choices.empty() || !job_.settings.contains(key) || trial.value_of(key) != job_.settings.at(key).values.at(0))
        continue;
      trial.settings[key].values[0] = labelled_output(key, trial);
    }
    return trial;
  }

 private:
  void fill_in_and_check(const Option& option, Setting& setting, Trial& trial) {
    for (std::string& value : setting.values) {
      bool refers = false;
      value = fill_in(value, [&](const std::string& name) -> std::optional<std::string> {
        for (const auto& [axis, choice] : trial.choices) {
          if (axis != name) continue;
          used_.insert(name);
          return choice;
        }
        trial.needs.push_back(referred_job(name, setting.line));
        if (split_reference(name).second == kAllOutputs) trial.gathers.push_back(trial.needs.back());
        refers = true;
        return std::nullopt;
      });
      const bool is_flag = option.is_flag();
      if (is_flag && value != "true" && value != "false")
        file_.refuse_line(setting.line, option.key() + " is a flag; give true or false");
      try {
        if (!refers && !is_flag) option.set(value);
      } catch (const InputError& error) {
        file_.refuse_line(setting.line, error.message());
      }
    }
  }

  std::string referred_job(const std::string& reference, int64_t line) const {
    const auto [name, key] = split_reference(reference);
    auto known = collect(job_.sweep.axes, &SweepAxis::name);
    for (const JobEntry& other : file_.jobs) {
      for (const auto& [own, setting] : other.settings) known.push_back(other.name + "." + own);
      for (const SweepAxis& axis : other.sweep.axes) known.push_back(other.name + "." + axis.name);
      if (contains(known, other.name + ".out")) known.push_back(other.name + "." + kAllOutputs);
    }
    if (contains(known, reference)) return name;
    file_.refuse_line(
        line, fmt::format("{{{}}} names nothing; {}braces hold an axis of this job's sweep, JOB.KEY, or JOB.*.out",
                          reference, suggest(reference, known)));
  }

  void require_complete(const Trial& trial, const OptionTable& table) const {
    std::vector<std::string> keys;
    for (const Option& option : table.options()) {
      keys.push_back(option.key());
      if (option.required && !trial.settings.contains(keys.back()))
        file_.refuse_line(job_.line, fmt::format("the job {} needs the key {}; see 'spillway {} --help'", job_.name,
                                                 keys.back(), job_.command));
    }
    for (const SweepAxis& axis : job_.sweep.axes) {
      if (used_.contains(axis.name)) continue;
      file_.refuse_line(axis.line,
                        fmt::format("there is no key '{0}' to sweep; {1}name an option, or put {{{0}}} in a value",
                                    axis.name, suggest(axis.name, keys)));
    }
  }

  const JobFile& file_;
  const JobEntry& job_;
  std::set<std::string> used_;  // Axes.
};

/// `chain` leads to the job, and `cleared` need nothing that needs them.
void require_no_circle(const JobFile& file, const std::map<std::string, std::vector<std::string>>& needs,
                       std::vector<std::string> chain, std::set<std::string>& cleared) {
  const JobEntry& job = *file.find(chain.back());
  if (cleared.contains(job.name)) return;
  for (const std::string& need : needs.at(job.name)) {
    if (!file.find(need)) {
      const std::vector<std::string> names = file.names();
      file.refuse_line(job.line, fmt::format("{} needs '{}', which is no job; {}the jobs are {}", job.name, need,
                                             suggest(need, names), list_names(names)));
    }
    if (const auto start = std::find(chain.begin(), chain.end(), need); start != chain.end())
      file.refuse_line(job.line, fmt::format("{} would wait in a circle; take one of those needs away",
                                             list_names({start, chain.end()})));
    chain.push_back(need);
    require_no_circle(file, needs, chain, cleared);
    chain.pop_back();
  }
  cleared.insert(job.name);
}

}  // namespace

std::string Trial::name() const { return choices.empty() ? job->name : job->name + "." + label_of(choices); }

std::string Trial::value_of(const std::string& key) const {
  for (const auto& [axis, value] : choices) {
    if (axis == key) return value;
  }
  const auto found = settings.find(key);
  return found == settings.end() || found->second.values.empty() ? "" : found->second.values[0];
}

std::string Trial::output() const {
  const std::string out = value_of(settings.contains("out") ? "out" : "result");
  return writes_an_array(*job) && !out.empty() ? catalog::ArrayTarget(out).path : out;
}

std::vector<Trial> list_trials(const JobFile& file) {
  std::vector<Trial> trials;
  std::map<std::string, std::vector<std::string>> needs;
  std::map<std::string, std::string> writers;
  std::set<std::string> names;
  for (const JobEntry& job : file.jobs) {
    const auto on_its_line = [&](auto work) {
      try {
        return work();
      } catch (const InputError& error) {
        if (std::string_view(error.message()).starts_with(file.path.string() + ", line")) throw;
        file.refuse_line(job.line, error.message());
      }
    };
    TrialMaker maker(file, job);
    for (const Choices& choices : on_its_line([&] { return job.sweep.points(); })) {
      const Trial& trial = trials.emplace_back(on_its_line([&] { return maker.make(choices); }));
      needs[job.name].insert(needs[job.name].end(), trial.needs.begin(), trial.needs.end());
      if (!names.insert(trial.name()).second)
        file.refuse_line(job.line, fmt::format("the sweep has {} twice; list each value once", trial.name()));
      const std::string output = std::filesystem::path(on_its_line([&] { return trial.output(); })).lexically_normal();
      if (const auto [writer, is_first] = writers.emplace(output, trial.name()); !is_first && !output.empty())
        file.refuse_line(job.line, fmt::format("{} and {} both write {}; give each a file of its own", writer->second,
                                               trial.name(), output));
    }
  }
  std::set<std::string> cleared;
  for (const JobEntry& job : file.jobs) require_no_circle(file, needs, {job.name}, cleared);
  return trials;
}

Trial with_references_resolved(Trial trial,
                               const std::function<std::string(const std::string&, const std::string&)>& lookup) {
  for (auto& [key, setting] : trial.settings) {
    for (std::string& value : setting.values)
      value = fill_in(value, [&](const std::string& name) { return std::apply(lookup, split_reference(name)); });
  }
  return trial;
}

std::vector<std::string> command_line(const Trial& trial, bool only_decisive) {
  std::vector<std::string> words{trial.job->command};
  std::vector<std::string> named;
  const std::unique_ptr<Request> options = job_kind(trial.job->command).make_request();
  for (const Option& option : options->table.options()) {
    const auto found = trial.settings.find(option.key());
    if (found == trial.settings.end() || (only_decisive && option.bearing >= Bearing::none)) continue;
    for (const std::string& value : found->second.values) {
      if (option.is_positional()) {
        words.push_back(value);
      } else if (!option.is_flag() || value == "true") {
        named.push_back("--" + option.name() + (option.is_flag() ? "" : "=" + value));
      }
    }
  }
  // Records hold the result, so it must not depend on the order in which a release declares its options.
  std::ranges::stable_sort(named, [](const std::string& a, const std::string& b) {
    return a.substr(0, a.find('=')) < b.substr(0, b.find('='));
  });
  words.insert(words.end(), named.begin(), named.end());
  return words;
}

}  // namespace spillway::jobs
