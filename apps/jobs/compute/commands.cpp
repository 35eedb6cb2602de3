#include "apps/jobs/compute/commands.h"

#include <fmt/ranges.h>
#include <cstring>
#include <regex>

#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/parser.h"
#include "datasets/formats/flat_writer.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kMostPrinted = 1000;

void require_free_files(Job& job, const std::map<std::string, catalog::ArraySource>& inputs,
                        const std::optional<catalog::ArrayTarget>& target) {
  const JobOptions& options = job.options();
  std::vector<std::string> read;
  for (const auto& [name, source] : inputs) std::ranges::copy(source.files(), std::back_inserter(read));
  if (target) job.claim_output(target->path);
  if (!options.trace.empty()) job.require_free(options.trace, read);
  if (!target) return;
  job.require_free(target->path, read, target->format->holds_several);
  if (options.force || options.is_dry() || !job.leads() || !sys::is_there(target->path)) return;
  refuse(
      "{} exists; add ``force=true`` to replace the arrays that have the results' names and keep its other arrays, or "
      "choose another name",
      target->path);
}

/// A lone input passes its name on.
std::string default_name(const ComputeOptions& options) {
  const std::string name =
      options.inputs.size() == 1 ? catalog::ArrayName(options.inputs.begin()->second.name).name : "";
  return name.empty() || name.find(',') != std::string::npos ? "data" : name.substr(name.rfind('/') + 1);
}

/// As a shell would take it.
std::string quoted_word(const std::string& word) {
  if (std::ranges::all_of(
          word, [](unsigned char letter) { return std::isalnum(letter) != 0 || std::strchr("_-./:=,", letter); }))
    return word;
  return '\'' + std::regex_replace(word, std::regex("'"), R"('\'')") + '\'';
}

using Members = std::vector<std::pair<std::string, Labelled>>;

ComputeResult gather_results(const ArrayJob& work, const Labelled& value, const std::vector<ArrayResult>& results) {
  ComputeResult all{results[0], work.summary()};
  for (size_t index = 0; value.members && index < results.size(); ++index)
    all.named.emplace_back((*value.members)[index].first, results[index]);
  return all;
}

Outcome<ComputeResult> print_result(Job& job, ArrayJob& work, const Labelled& value) {
  const auto kept_type = [](ElementType type) { return is_floating(type) ? ElementType::f64 : type; };
  std::vector<ArrayResult> results;
  std::deque<std::vector<std::byte>> stored;
  std::deque<formats::FlatWriter> writers;
  for (const auto& [name, array] : value.members ? *value.members : Members{{"", value}}) {
    if (element_count(array.shape()) > kMostPrinted) {
      refuse("the result has the shape {}, which is too large to print; name a file with ``out``",
             format_shape(array.shape()));
    }
    const ElementType kept = kept_type(array.node->type);
    const Bytes bytes = stored.emplace_back(element_count(array.shape()) * size_of(kept));
    work.write(array.node, kept, writers.emplace_back(array.shape(), kept, formats::FlatWriter::into(bytes)));
    results.push_back({array.shape(), array.node->type, array.units(), {}, array.is_boolean});
  }
  if (std::optional<Estimate> estimate = job.run(work)) return *estimate;
  for (size_t index = 0; index < results.size(); ++index) {
    const ElementType kept = kept_type(results[index].type);
    for (size_t at = 0; at < stored[index].size(); at += size_of(kept))
      results[index].values.push_back(labels::load_number(kept, &stored[index][at]));
  }
  return gather_results(work, value, results);
}

/// They go into the group that the target names, if any.
Outcome<ComputeResult> write_several(Job& job, ArrayJob& work, const Labelled& value, const ComputeOptions& options,
                                     catalog::ArrayTarget target) {
  if (!target.format->holds_several) refuse("{} can hold only one array; name a .nc file for several", target.path);
  const std::string group = catalog::ArrayTarget(options.job.out).name;
  labels::Labels file{.groups = {{"", {}}}};
  formats::FilePlan plan;
  for (const auto& [name, array] : *value.members) {
    if (name.empty() || name.find('/') != std::string::npos || name.starts_with('.'))
      refuse("a result cannot be called '{}'; give it a name without a slash or a leading dot", name);
    if (plan.arrays.empty() && array.notes.groups.contains("")) file.groups[""] = array.notes.groups.at("");
    const std::string path = ("/" / std::filesystem::path(group) / name).lexically_normal().relative_path();
    plan.arrays.push_back({{array.shape(), target.storable(array.node->type), array.notes, array.is_boolean}, path});
  }
  add_history(file, describe_command(options));
  plan.groups = std::move(file.groups);
  options.storage.apply(plan);
  target.path = job.place_to_write(target.path);
  const std::unique_ptr<formats::FileWriter> writer =
      job.leads() ? target.create(plan, true, job.host()) : std::make_unique<AbsentWriter>();
  std::vector<ArrayResult> results;
  size_t bytes = 0;
  for (const formats::PlannedArray& planned : plan.arrays) {
    const Labelled& array = (*value.members)[results.size()].second;
    work.write(array.node, planned.type, writer->array(planned.path));
    bytes += target.least_bytes(planned);
    results.push_back({planned.shape, planned.type, array.units(), {}, array.is_boolean});
  }
  work.expect_output(bytes);
  if (std::optional<Estimate> estimate = work.run(*writer)) return *estimate;
  return gather_results(work, value, results);
}

Outcome<ComputeResult> compute_once(const ComputeOptions& options, Listener& listener, const StopFlag& stop) {
  Job job(options.job, listener, stop);
  const std::optional<catalog::ArrayTarget> target = claim_target(job, options);
  ArrayJob work(job, options.inputs, options.selection);
  Reducer reducer;
  const Labelled value = parse_expression(options.expression, work.inputs(), reducer);
  if (target) work.allow_checkpoints(*target, std::bind_front(&ComputeOptions::describe, &options));
  return target ? write_result(job, work, value, options, *target) : print_result(job, work, value);
}

}  // namespace

void declare_selection(OptionTable& table, Selection& selection) {
  table
      .add("sel", "AXIS=VALUE,...", "Read only these coordinates, as in level=500,lat=30:60,time=2020-01",
           [&selection](const std::string& text) {
             for (const std::string& entry : split_list(text)) selection.entries.push_back(entry);
           })
      .may_recur = true;
  table.flag("nearest", selection.nearest, "Take the closest place to each single value that is selected");
}

void StatsOptions::declare(OptionTable& table) {
  table.array("ARRAY", "FILE[:NAME]", array, "The array, as FILE[:NAME]").required = true;
  declare_selection(table, selection);
  job.declare_reading(table);
  job.declare(table, "");
}

Outcome<StatsResult> stats(const StatsOptions& options, Listener& listener, const StopFlag& stop) {
  Job job(options.job, listener, stop);
  require_free_files(job, {{"", options.array}}, std::nullopt);
  ArrayJob work(job, {{"", options.array}}, options.selection);
  work.leave_cores_for_reading();
  const Labelled& array = work.inputs().at("");
  Reducer reducer;
  using Kind = expression::Statistic::Kind;
  std::map<Kind, const double*> found;
  for (const Kind kind : {Kind::count, Kind::least, Kind::greatest, Kind::mean, Kind::spread}) {
    found[kind] =
        work.keep(reducer.reduce(array, std::vector(array.shape().size(), true), {kind, true}, false).node).data();
  }
  if (std::optional<Estimate> estimate = job.run(work)) return *estimate;
  const auto count = static_cast<int64_t>(*found[Kind::count]);
  return StatsResult{job.summary(),
                     array.shape(),
                     array.units(),
                     count,
                     element_count(array.shape()) - count,
                     *found[Kind::least],
                     *found[Kind::greatest],
                     *found[Kind::mean],
                     *found[Kind::spread]};
}

void ComputeOptions::declare(OptionTable& table) {
  Option& formula = table.text(
      "EXPRESSION", "TEXT", expression,
      "In the syntax of NumPy and xarray, such as '(a - mean(a, 0)) / std(a, 0)', or several named results as in "
      "'low = a.min(time); high = a.max(time)'. The functions are " +
          list_names(Registered<ArrayFunction>::names(), SIZE_MAX));
  formula.required = true;
  formula.bearing = Bearing::indirect;
  Option& named = table.add(
      "INPUTS", "NAME=ARRAY", "The arrays that it names, each as NAME=FILE[:NAME]", [this](const std::string& text) {
        std::smatch match;
        if (!std::regex_match(text, match, std::regex(R"(([A-Za-z_]\w*)=(.+))")))
          refuse("'{}' is not like a=data.h5:x; put quotes round the expression, and round a pattern", text);
        if (!inputs.emplace(match[1], catalog::ArraySource{match[2]}).second)
          refuse("'{}' is given twice; give each input a name of its own", match[1].str());
      });
  named.repeatable = true;
  named.bearing = Bearing::indirect;
  declare_result(table, "Where to write it: " + catalog::ArrayTarget::describe_endings() +
                            " (default: a small result is printed)");
}

void ComputeOptions::declare_result(OptionTable& table, const std::string& out_help) {
  declare_selection(table, selection);
  storage.declare(table);
  job.declare_reading(table);
  job.declare(table, out_help, Resumable::yes);
  job.declare_ranks(table);
}

void ConvertOptions::declare(OptionTable& table) {
  expression = "a";
  Option& array = table.array("ARRAY", "FILE[:NAME]", inputs["a"], "The array, as FILE[:NAME]");
  array.required = true;
  array.bearing = Bearing::indirect;
  table.text("RESULT", "FILE[:NAME]", job.out, "Where to write it: " + catalog::ArrayTarget::describe_endings())
      .bearing = Bearing::extent;
  declare_result(table, "Another way to give RESULT");
}

std::optional<catalog::ArrayTarget> claim_target(Job& job, const ComputeOptions& options) {
  std::optional<catalog::ArrayTarget> target;
  if (!options.job.out.empty() && target.emplace(options.job.out).name.empty()) target->name = default_name(options);
  require_free_files(job, options.inputs, target);
  // The time limit is not for opening the inputs, or a job might never get further than the last.
  job.keep_checkpoints(target && Checkpoints::are_kept(options.job));
  return target;
}

void ComputeOptions::describe(RunIdentity& identity) const {
  identity.add("the expression", expression);
  identity.add(mention("sel"), fmt::to_string(fmt::join(selection.entries, ",")));
  for (const auto& [name, source] : inputs) identity.add_array("the input " + name, source);
}

Outcome<ComputeResult> write_result(Job& job, ArrayJob& work, const Labelled& value, const ComputeOptions& options,
                                    catalog::ArrayTarget target) {
  if (value.members && (target.format->holds_several || value.members->size() > 1))
    return write_several(job, work, value, options, std::move(target));
  formats::ArrayPlan plan{value.shape(), target.storable(value.node->type), value.notes, value.is_boolean};
  options.storage.apply(plan);
  add_history(plan.notes, describe_command(options));
  target.path = job.place_to_write(target.path);
  const std::unique_ptr<formats::ArrayWriter> writer =
      job.leads() ? target.create(plan, job.host()) : std::make_unique<AbsentWriter>();
  work.write(value.node, plan.type, *writer);
  work.expect_output(target.least_bytes(plan));
  if (std::optional<Estimate> estimate = work.run(*writer)) return *estimate;
  return ComputeResult{{plan.shape, plan.type, value.units(), {}, value.is_boolean}, work.summary()};
}

Outcome<ComputeResult> compute(const ComputeOptions& options, Listener& listener, const StopFlag& stop) {
  if (options.job.text.wholes == io::Wholes::as_stored) return compute_once(options, listener, stop);
  return run_array_command(options.job, [&](io::Wholes wholes) {
    ComputeOptions attempt = options;
    attempt.job.text.wholes = wholes;
    return compute_once(attempt, listener, stop);
  });
}

std::string describe_command(const ComputeOptions& options) {
  if (options.expression.empty()) return "spillway: saved by a program";
  const bool converts = options.expression == "a" && options.inputs.size() == 1;
  std::string line = converts ? "spillway convert" : "spillway compute " + quoted_word(options.expression);
  for (const auto& [name, source] : options.inputs)
    line += ' ' + quoted_word(converts ? source.name : name + '=' + source.name);
  for (const std::string& entry : options.selection.entries) line += " --sel " + quoted_word(entry);
  return options.selection.nearest ? line + " --nearest" : line;
}

void add_history(labels::Labels& labels, const std::string& line) {
  labels::Attributes& attributes = labels.groups[""];
  if (attributes.lists.contains("history")) return attributes.lists["history"].push_back(line);
  const std::string earlier = attributes.text("history");
  attributes.set_text("history", earlier + (earlier.empty() || earlier.ends_with('\n') ? "" : "\n") + line);
}

}  // namespace spillway::jobs
