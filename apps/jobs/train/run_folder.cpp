#include "apps/jobs/train/run_folder.h"

#include <unistd.h>

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/train/curves.h"
#include "apps/jobs/train/metrics_table.h"
#include "apps/jobs/train/saved_model.h"
#include "apps/jobs/train/tensorboard.h"
#include "datasets/io/json.h"
#include "engine/core/refusal.h"
#include "engine/system/system_files.h"

namespace spillway::jobs {
namespace {

constexpr const char* kCurvesFile = "curves.svg";

void copy_contents(const sys::File& source,
                   const std::function<void(uint64_t offset, const std::string& piece)>& write) {
  std::string piece;
  for (uint64_t done = 0; done < source.size(); done += piece.size()) {
    piece.resize(std::min<uint64_t>(64 * kKiB, source.size() - done));
    source.read(done, std::as_writable_bytes(std::span(piece)));
    write(done, piece);
  }
}

/// Whether it has a run's header and then nothing but numbers, and so is not a file that a user has written or added
/// to.
bool is_metrics_table(const std::filesystem::path& path) {
  if (!sys::is_plain_file(path)) return false;
  sys::Traffic uncounted;
  bool is_table = false;
  copy_contents(*sys::File::open_input(path, uncounted), [&](uint64_t offset, std::string_view piece) {
    if (offset == 0) {
      const std::string_view header = piece.substr(0, piece.find('\n'));
      is_table = header.starts_with(kMetricsStart) && header.ends_with(kMetricsEnd);
      piece.remove_prefix(header.size());
    }
    is_table = is_table && piece.find_first_not_of("0123456789.,+-einfa\n") == std::string_view::npos;
  });
  return is_table;
}

/// What a run leaves that is killed before its first checkpoint.
bool has_only_unfinished_metrics(const std::filesystem::path& folder) {
  return !sys::is_there(folder / kCardFile) && is_metrics_table(folder / kMetricsFile);
}

/// As the folder's card names them. Empty unless Spillway wrote that.
std::string layers_saved_in(const std::filesystem::path& folder) {
  try {
    return StoredCard(io::read_json_text(folder / kCardFile).value_or(""), "").layers;
  } catch (const InputError&) {  // Whatever it is, `force` replaces it.
    return "";
  }
}

}  // namespace

void add_companions(const std::vector<models::CompanionFile>& files, const std::filesystem::path& path,
                    sys::OutputFolder& results, sys::Traffic& traffic) {
  for (const models::CompanionFile& file : files) {
    sys::OutputFile& out = results.add(file.name);
    out.append(file.contents);
    if (file.copied_from.empty()) continue;
    copy_contents(*sys::File::open_input(file.copied_from, traffic),
                  [&](uint64_t /*offset*/, const std::string& piece) { out.append(piece); });
  }
  const std::string layers = layers_saved_in(path);
  if (!layers.empty() && layers != models::kAdapterConfigFile) results.retire(catalog::kWeightsFile);
  if (layers != models::kHubConfigFile && layers != models::kAdapterConfigFile) return;
  for (const char* name : {models::kHubConfigFile, models::kAdapterConfigFile, models::kAdapterWeightsFile})
    results.retire(name);
  for (const char* name : models::kCopiedHubFiles) results.retire(name);
}

void RunFolder::claim(Job& job) {
  const std::filesystem::path folder = job.options().out;
  if (folder.empty()) return;
  if (sys::is_there(folder) && !sys::is_folder(folder))
    refuse("``out={}`` is a file, and a model is a folder; choose another name", folder.string());
  job.claim_output(folder);
}

void RunFolder::require_free(const Job& job, const models::Architecture& architecture,
                             const std::vector<std::string>& inputs, bool resumes) {
  const std::filesystem::path folder = job.options().out;
  if (folder.empty()) return;
  if (std::error_code ignored; std::filesystem::equivalent(folder, architecture.folder(), ignored))
    refuse("``out={}`` is the model that this job starts from; write the result somewhere else", folder.string());
  for (const char* name : {weights_file_of(architecture), kCardFile, kCurvesFile})
    job.require_free(folder / name, inputs, resumes);
  job.require_free(folder / kMetricsFile, inputs, resumes || has_only_unfinished_metrics(folder));
  for (const models::CompanionFile& file : architecture.companions())
    job.require_free(folder / file.name, inputs, resumes);
  // These two are Spillway's own, but `init` may name the checkpoint.
  for (const char* name : {kCheckpointFile, kUnfinishedFile}) {
    if (sys::is_there(folder / name)) job.require_free(folder / name, inputs, true);
  }
}

RunFolder::RunFolder(Job& job, const models::Architecture& architecture, bool resumes)
    : job_(job),
      path_(job.place_to_write(job.options().out)),
      resumes_(resumes),
      was_there_(sys::is_there(path_)),
      checkpoint_at_start_(sys::FileStamp::of(path_ / kCheckpointFile)),
      results_(path_, job.host().traffic),
      weights_(results_.add(weights_file_of(architecture)).file()),
      unfinished_{path_ / kUnfinishedFile},
      metrics_{path_ / kMetricsFile},
      events_{path_ / new_event_file_name()} {
  // Before training, so that no missing file can cost its result.
  add_companions(architecture.companions(), path_, results_, job.host().traffic);
  for (const char* name : {kCurvesFile, kUnfinishedFile}) results_.retire(name);
  if (resumes && !job.options().force && !is_metrics_table(metrics_.path)) metrics_.known = {};
  if (resumes || !was_there_) return;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path_)) {
    if (is_event_file_name(entry.path().filename())) results_.retire(entry.path().filename());
  }
}

RunFolder::~RunFolder() {
  if (is_committed_ || sys::FileStamp::of(path_ / kCheckpointFile).digest() != checkpoint_at_start_.digest()) return;
  try {
    put_back(events_);
    put_back(metrics_);
    put_back(unfinished_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the failure that ended the run is the one to tell.
  }
  if (!was_there_) rmdir(path_.c_str());
}

void RunFolder::replace(LiveFile& file, const std::string& text) {
  memory::Host& host = job_.host();
  sys::OutputFile output(file.path, host.traffic);  // It gives way to any file that comes after the next line.
  if (file.is_foreign()) return;
  if (!file.is_replaced && sys::is_there(file.path)) {
    file.earlier = sys::File::create_scratch(host.scratch, host.traffic);
    copy_contents(*sys::File::open_input(file.path, host.traffic), [&](uint64_t offset, const std::string& piece) {
      file.earlier->write(offset, std::as_bytes(std::span(piece)));
    });
  }
  output.append(text);
  file.is_replaced = true;
  file.growing = output.commit_and_keep_open();
  file.known = file.growing->stamp();  // Another file may have taken the path by now.
}

void RunFolder::put_back(const LiveFile& file) const {
  if (!file.is_replaced || file.is_foreign()) return;
  if (!file.earlier) {
    unlink(file.path.c_str());
    return;
  }
  sys::OutputFile output(file.path, job_.host().traffic);
  copy_contents(*file.earlier, [&](uint64_t /*offset*/, const std::string& piece) { output.append(piece); });
  output.commit();
}

void RunFolder::begin(int64_t first_step) {
  if (job_.options().is_dry()) return;
  if (!finished_weights(path_).empty() || sys::is_there(unfinished_.path) ||
      (!resumes_ && sys::is_there(path_ / kCheckpointFile)))
    replace(unfinished_, describe_unfinished_run(path_, !resumes_, job_.host().traffic));
  first_logged_step_ = first_step;
}

void RunFolder::log(int64_t step, const std::string& tag, double value) {
  if (job_.options().is_dry()) return;
  append(events_,
         (events_.growing ? "" : format_start_events(first_logged_step_)) + format_scalar_event(step, tag, value));
}

void RunFolder::record(std::span<const EpochResult> epochs) {
  if (job_.options().is_dry() || metrics_.is_foreign()) return;
  append(metrics_,
         metrics_.growing ? format_metrics_row(epochs.back(), std::ssize(epochs)) : format_metrics_csv(epochs));
}

void RunFolder::append(LiveFile& file, const std::string& text) {
  if (!file.growing) return replace(file, text);
  file.growing->write(file.growing->size(), std::as_bytes(std::span(text)));
  // Another length means that someone else has written to it, and the old stamp then keeps it theirs.
  if (const sys::FileStamp now = file.growing->stamp(); now.bytes == file.known.bytes + std::ssize(text))
    file.known = now;
}

void RunFolder::finish_metrics(const std::string& table) {
  const bool is_whole = !metrics_.is_foreign() && metrics_.growing && sys::is_there(metrics_.path) &&
                        metrics_.known.bytes == std::ssize(table);
  if (!is_whole) replace(metrics_, table);
  if (!metrics_.is_foreign()) return;
  const std::string name = sys::spare_name(metrics_.path).filename();
  job_.reporter().note(fmt::format("{} is not this run's, so that writes {}", metrics_.path.string(), name));
  results_.add(name).append(table);
}

void RunFolder::commit(const ModelCard& card, const std::vector<EpochResult>& epochs, const History& history) {
  results_.add(kCardFile).append(format_model_card(card));
  if (epochs.empty() && !metrics_.is_foreign()) results_.retire(kMetricsFile);
  if (!epochs.empty()) {
    finish_metrics(format_metrics_csv(epochs));
    results_.add(kCurvesFile).append(draw_curves_svg(epochs, history.evaluations(), history.curve()));
  }
  results_.commit();
  is_committed_ = true;
}

}  // namespace spillway::jobs
