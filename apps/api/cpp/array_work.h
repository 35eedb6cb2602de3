// The jobs that give an `Array` its values.
#pragma once

#include "apps/api/cpp/array_recipe.h"
#include "apps/api/cpp/work.h"
#include "apps/jobs/compute/commands.h"

namespace spillway {

/// The nodes of some arrays, on one job.
class ArrayGraph {
 public:
  ArrayGraph(jobs::Job& job, const std::vector<Array>& results, io::Wholes wholes = io::Wholes::checked);

  jobs::ArrayJob& work() { return work_; }
  /// What the results are read from, each under its own name.
  std::map<std::string, catalog::ArraySource> files() const;

  /// Unless a kernel of the program's own has a part in the results, and cannot be described.
  void allow_checkpoints(const catalog::ArrayTarget& target);

  /// Null unless it is one of the results, or is needed for one.
  const jobs::Labelled* find(const Array& array) const;

 private:
  struct Sources {
    jobs::ArrayJob::Arrays arrays;
    size_t made_bytes = 0;
  };

  ArrayGraph(jobs::Job& job, const std::vector<Array>& results, const Sources& sources);
  static Sources open_sources(jobs::Job& job, const std::vector<Array>& results, io::Wholes wholes);
  const jobs::Labelled& make(const Array& array);
  /// Adds the inputs, and all that is done to them.
  void describe(jobs::RunIdentity& identity) const;

  jobs::ArrayJob work_;
  Workspace workspace_;
  std::map<const detail::ArrayRecipe*, jobs::Labelled> made_;
  std::vector<const detail::ArrayRecipe*> in_order_;  // Each after its inputs.
};

/// The options of every job, and with `has_file` those for how a result is stored.
jobs::ComputeOptions parse_array_options(const char* subject, const Options& given, bool has_file);

Work read_work(const Array& array, Bytes out, const std::string& type, const Options& options);
Work save_work(const Array& array, const std::string& file, const Options& options);

/// The values, in a file without a name that lives as long as the result.
catalog::HeldArray copy_to_scratch(const Array& array, const jobs::JobOptions& options, jobs::Listener& listener,
                                   const StopFlag& stop);

}  // namespace spillway
