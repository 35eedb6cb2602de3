#include "apps/jobs/batch/record.h"

#include "datasets/io/array_reader.h"
#include "datasets/io/json.h"
#include "engine/system/output.h"

namespace spillway::jobs {
namespace {

constexpr int kRecordVersion = 1;

}  // namespace

std::optional<Record> Record::load(const std::filesystem::path& path) {
  try {
    const io::Json stored = io::Json::parse(io::read_json_text(path).value_or(""));
    io::require_known_version(path, stored.at("version"), kRecordVersion);
    return Record{stored.at("recipe"), stored.at("output"), stored.at("mark"), stored.at("summary"),
                  stored.value("inputs", io::Json())};
  } catch (const io::Json::exception&) {
    return std::nullopt;
  }
}

bool Record::has_read(const io::Json& present_inputs) const {
  if (!inputs.is_object()) return true;
  io::Json merged = inputs;
  merged.update(present_inputs);
  return merged == inputs;
}

void Record::store(const std::filesystem::path& path) const {
  const io::Json stored{{"version", kRecordVersion}, {"recipe", recipe}, {"output", output}, {"mark", mark},
                        {"summary", summary},        {"inputs", inputs}};
  sys::write_own_file(path, io::json_text(stored) + "\n");
}

}  // namespace spillway::jobs
