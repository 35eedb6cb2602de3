// stats, convert and compute.

#pragma once

#include "apps/jobs/compute/array_job.h"
#include "apps/jobs/compute/selection.h"
#include "apps/jobs/compute/storage_options.h"
#include "datasets/labels/decoding.h"

namespace spillway::jobs {

void declare_selection(OptionTable& table, Selection& selection);

struct StatsOptions {
  JobOptions job;
  catalog::ArraySource array;
  Selection selection;

  void declare(OptionTable& table);
};

struct StatsResult {
  JobSummary job;
  Shape shape;
  std::string units;
  int64_t count;
  int64_t missing;
  double least;  ///< NaN if no value is present, as are the next three.
  double greatest;
  double mean;
  double spread;
};

Outcome<StatsResult> stats(const StatsOptions& options, Listener& listener, const StopFlag& stop);

struct ComputeOptions {
  JobOptions job;
  std::string expression;
  std::map<std::string, catalog::ArraySource> inputs;
  Selection selection;
  StorageOptions storage;

  void declare(OptionTable& table);
  /// Adds what decides the values, for a checkpoint.
  void describe(RunIdentity& identity) const;

 protected:
  void declare_result(OptionTable& table, const std::string& out_help);
};

/// An expression that is one input.
struct ConvertOptions : ComputeOptions {
  void declare(OptionTable& table);
};

/// What became of one array.
struct ArrayResult {
  Shape shape;
  ElementType type;
  std::string units;
  std::vector<labels::Number> values;  ///< In C order, unless they went to a file.
  bool is_boolean = false;

  std::string_view type_name() const { return is_boolean ? "bool" : name_of(type); }
};

/// Of several results, it stands for the first.
struct ComputeResult : ArrayResult {
  JobSummary job;
  std::vector<std::pair<std::string, ArrayResult>> named{};  ///< If the results have names.
};

/// The line that a result's `history` gains. It has no date, so that the same job writes the same file.
std::string describe_command(const ComputeOptions& options);
void add_history(labels::Labels& labels, const std::string& line);

/// Runs a job on integers as they are stored, and again on floats if one of them turns out to be missing.
template <class Run>
auto keeping_integers(Run run) {
  try {
    return run(io::Wholes::checked);
  } catch (const labels::MissingWhole&) {
    return run(io::Wholes::as_floats);
  }
}

/// A job that is to resume loses nothing by a stop before its first step, which is therefore a suspension.
template <class Run>
Outcome<ComputeResult> run_array_command(const JobOptions& options, Run run) {
  return options.resume && !options.out.empty() ? run_resumably(options, [&] { return keeping_integers(run); })
                                                : keeping_integers(run);
}

/// Stands for the result on the ranks that do not write it.
class AbsentWriter final : public formats::FileWriter {
 public:
  ArrayWriter& array(const std::string& /*path*/) override { return *this; }
  void write(const Box& /*box*/, ConstBytes /*values*/) override { throw std::logic_error("only the leader writes"); }
  void commit() override {}
};

/// Where `out` leads, if anywhere, once it is known to be free.
std::optional<catalog::ArrayTarget> claim_target(Job& job, const ComputeOptions& options);
/// Runs `work` to write `value` there.
Outcome<ComputeResult> write_result(Job& job, ArrayJob& work, const Labelled& value, const ComputeOptions& options,
                                    catalog::ArrayTarget target);

Outcome<ComputeResult> compute(const ComputeOptions& options, Listener& listener, const StopFlag& stop);
Outcome<ComputeResult> convert(const ConvertOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
