#pragma once

#include "apps/jobs/batch/job_file.h"

namespace spillway::jobs {

/// `{JOB.*.out}` stands for the outputs of all of a job's trials. This is the part after JOB and its dot.
inline constexpr const char* kAllOutputs = "*.out";

/// One run of a command: a job, or one point of its sweep.
struct Trial {
  /// "fit", or "fit.lr-0.01_width-64".
  std::string name() const;
  /// The value of a key, or of an axis of the sweep; or nothing.
  std::string value_of(const std::string& key) const;
  /// The file or folder that it writes, relative to the job file; or nothing.
  std::string output() const;

  const JobEntry* job;
  Choices choices;
  Settings settings;                   ///< With the choices put in. References to other jobs are still there.
  std::vector<std::string> needs;      ///< Those that the job names, and those that it refers to.
  std::vector<std::string> gathers{};  ///< Those of them whose every trial it reads.
};

/// All of a file's, in its order. Throws `InputError` for whatever can be seen to be wrong before any runs.
std::vector<Trial> list_trials(const JobFile& file);

/// Replaces each `{job.key}` by what `lookup(job, key)` gives.
Trial with_references_resolved(Trial trial,
                               const std::function<std::string(const std::string&, const std::string&)>& lookup);

/// The words that start a trial as a process of its own, which its record holds too. With `only_decisive`, options that
/// have no bearing on the result are left out.
std::vector<std::string> command_line(const Trial& trial, bool only_decisive = false);

}  // namespace spillway::jobs
