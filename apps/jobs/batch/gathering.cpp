#include "apps/jobs/batch/gathering.h"

#include <fmt/format.h>

#include "apps/jobs/common/checkpoint/checksum.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

std::string gather_outputs(const JobOutcome& job, const std::filesystem::path& records) {
  namespace fs = std::filesystem;
  std::map<int64_t, const Trial*> in_order;
  for (const TrialOutcome& outcome : job.trials) in_order[outcome.index] = &outcome.trial;
  const Trial& first = *in_order.begin()->second;
  // An output such as "all.h5:x" names an array within its file.
  const auto array_of = [](const Trial& trial) { return trial.value_of("out").substr(trial.output().size()); };

  // The folder is named after what it holds, so it never changes while another process of a Slurm array reads it.
  Checksum outputs;
  for (const auto& [index, trial] : in_order) {
    if (array_of(*trial) != array_of(first))
      refuse("the trials of {} cannot be gathered, since one writes {} and another {}; give their arrays one name",
             first.job->name, first.value_of("out"), trial->value_of("out"));
    const std::string line = trial->output() + '\n';
    outputs.add(std::as_bytes(std::span(line)));
  }
  const fs::path folder = records / fmt::format("{}.all-{:016x}", first.job->name, outputs.value());

  std::error_code failure;
  fs::create_directories(folder, failure);
  const fs::path way_back = fs::relative(records.parent_path(), folder);
  for (int64_t number = 0; const auto& [index, trial] : in_order) {
    const fs::path output = trial->output();
    fs::create_symlink(way_back / output, folder / fmt::format("{:05}-{}", ++number, output.filename().string()),
                       failure);
    if (failure && failure != std::errc::file_exists)
      throw Error(fmt::format("cannot make a link in {}: {}; name the outputs by a pattern instead", folder.string(),
                              failure.message()));
  }
  return (records.filename() / folder.filename() / "*").string() + array_of(first);
}

}  // namespace spillway::jobs
