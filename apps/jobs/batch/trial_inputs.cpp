#include "apps/jobs/batch/trial_inputs.h"

#include <fmt/format.h>

#include "apps/jobs/common/checkpoint/checksum.h"
#include "datasets/catalog/open_array.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

/// Patterns, and the names of files inside HDF5 files, must mean here what they will in the trial's own process.
class WorkingFolder {
 public:
  explicit WorkingFolder(const fs::path& folder) { fs::current_path(folder); }
  WorkingFolder(const WorkingFolder&) = delete;
  WorkingFolder& operator=(const WorkingFolder&) = delete;
  ~WorkingFolder() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
  }

 private:
  fs::path before_ = fs::current_path();
};

/// The files that one value of an option names. It is empty for an option that names no input.
FileSet::Lister lister_for(const Option& option, const std::string& value) {
  const std::string key = option.key();
  const std::string& kind = option.value_name;
  if (key == "result" || key == "trace") return {};
  if (key == "id" || kind == "ARRAY" || kind == "FILE[:NAME]") return std::bind_front(for_each_data_file, value);
  if (kind == "NAME=ARRAY") return std::bind_front(for_each_data_file, value.substr(value.find('=') + 1));
  if (kind == "FILE" && option.repeatable) {
    return [value](const FileVisitor& visit) {
      for (const std::string& part : sys::is_there(value) ? std::vector{value} : split_list(value))
        for_each_data_file(part, visit);
    };
  }
  if (kind == "FILE" || kind == "FOLDER" || kind == "MODEL") return std::bind_front(for_each_model_file, value);
  return {};
}

}  // namespace

TrialInputs::TrialInputs(fs::path folder) : folder_(std::move(folder)), host_(kMiB, "", 1, never_) {}

io::Json TrialInputs::describe(const Trial& trial) {
  const WorkingFolder inside(folder_);
  const std::unique_ptr<Request> options = job_kind(trial.job->command).make_request();
  io::Json inputs = io::Json::object();
  for (const auto& [key, setting] : trial.settings) {
    for (const std::string& value : setting.values) {
      // A folder of results may well be called resnet18, as its model is.
      if (key == "model" && value == trial.output()) continue;
      const FileSet::Lister list = lister_for(*options->table.find(key), value);
      if (const std::string text = list ? describe(list, trial.output()) : ""; !text.empty())
        inputs[fmt::format("{} {}", key, value)] = text;
    }
  }
  return io::Json::parse(io::json_text(inputs));
}

bool TrialInputs::lacks_own_array(const Trial& trial) {
  const std::string out = trial.value_of("out");
  if (out.empty() || out == trial.output()) return false;
  const WorkingFolder inside(folder_);
  try {
    catalog::open_array({out}, host_);
    return false;
  } catch (const InputError&) {
    return true;
  }
}

std::string TrialInputs::describe(const FileSet::Lister& list, const fs::path& own_output) {
  const FileSet files([&](const FileVisitor& visit) {
    list([&](const std::string& path) {
      // A pattern may match the trial's own result, once that is there.
      if (std::error_code ignored; !fs::equivalent(path, own_output, ignored)) visit(path);
    });
  });
  if (files.count() == 0) return "";
  // The names of images give their classes and label their answers.
  Checksum names;
  files.for_each([&](const fs::path& path) {
    const std::string name = (path.is_relative() ? path : path.filename()).string() + '\n';
    names.add(std::as_bytes(std::span(name)));
  });
  const std::string outline =
      fmt::format("{} files named {:016x}, {} bytes", files.count(), names.value(), files.bytes());
  if (files.is_large()) return fmt::format("{} with the version {:016x}", outline, files.versions());
  try {
    return fmt::format("{} with the checksum {:016x}", outline, checksums_.of(files).value());
  } catch (const InputError&) {
    return outline + " that cannot be read";  // The trial itself says why.
  }
}

}  // namespace spillway::jobs
