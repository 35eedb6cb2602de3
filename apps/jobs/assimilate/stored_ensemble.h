// Finds an ensemble's variables and members in a user's files. Everything here throws `InputError`.
#pragma once

#include "apps/jobs/assimilate/assimilate_options.h"
#include "apps/jobs/compute/array_job.h"

namespace spillway::jobs {

/// The variables by their names, and where each comes from.
struct StoredEnsemble {
  StoredEnsemble(Job& job, const AssimilateOptions& options);

  ArrayJob::Arrays arrays;
  std::map<std::string, catalog::ArraySource> sources;

 private:
  void add(const std::string& name, const catalog::ArraySource& source, std::shared_ptr<labels::StoredArray> array);
  void add_all_fields(Job& job, const AssimilateOptions& options, const std::string& path);
};

/// The variables after the selection, with their members first and in one order.
std::map<std::string, Labelled> with_members_first(std::map<std::string, Labelled> variables,
                                                   const AssimilateOptions& options);

}  // namespace spillway::jobs
