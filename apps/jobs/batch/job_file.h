#pragma once

#include <filesystem>
#include <map>

#include "apps/jobs/batch/sweep.h"
#include "apps/jobs/registry/registry.h"

namespace spillway::jobs {

/// One key of a job. A flag has the value "true" or "false".
struct Setting {
  std::vector<std::string> values;
  int64_t line = 0;
};

using Settings = std::map<std::string, Setting>;

struct JobEntry {
  std::string name;
  int64_t line = 0;
  std::string command{};
  std::vector<std::string> needs{};
  Settings settings{};  ///< Under the first name of each option, with the defaults that apply.
  ParameterSweep sweep{};
  std::string rank_by{};
  std::optional<bool> highest_first{};
};

/// A file of jobs, in its own order.
struct JobFile {
  /// Throws `InputError`, naming the line.
  explicit JobFile(std::filesystem::path file);

  const JobEntry* find(const std::string& name) const;
  std::vector<std::string> names() const;
  [[noreturn]] void refuse_line(int64_t line, const std::string& problem) const;

  std::filesystem::path path;
  std::vector<JobEntry> jobs;
};

}  // namespace spillway::jobs
