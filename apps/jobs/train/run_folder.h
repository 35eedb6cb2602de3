#pragma once

#include "apps/jobs/common/job.h"
#include "apps/jobs/train/card/model_card.h"
#include "apps/jobs/train/history.h"
#include "engine/system/output.h"

namespace spillway::jobs {

/// Adds the files that describe a model to a result, and retires those of the language model that was at `path`.
void add_companions(const std::vector<models::CompanionFile>& files, const std::filesystem::path& path,
                    sys::OutputFolder& results, sys::Traffic& traffic);

/// The files that a training run keeps in `out`, beside its checkpoint. The model appears whole at the end, and
/// metrics.csv and TensorBoard's file grow until then. A run that ends before it has saved a checkpoint leaves the
/// folder as it found it.
class RunFolder {
 public:
  /// Keeps other jobs out. This and `require_free` throw `InputError`.
  static void claim(Job& job);
  static void require_free(const Job& job, const models::Architecture& architecture,
                           const std::vector<std::string>& inputs, bool resumes);

  RunFolder(Job& job, const models::Architecture& architecture, bool resumes);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  sys::File& weights() { return weights_; }

  /// From now on the weights of an earlier run are not the newest, and what was logged from `first_step` on is void.
  void begin(int64_t first_step);
  void log(int64_t step, const std::string& tag, double value);
  /// Call it with all the epochs that have ended, whenever there is one more.
  void record(std::span<const EpochResult> epochs);
  void commit(const ModelCard& card, const std::vector<EpochResult>& epochs, const History& history);

 private:
  /// A file that is written while the job runs.
  struct LiveFile {
    std::filesystem::path path;
    sys::FileStamp known = sys::FileStamp::of(path);  // As the run found it, or last wrote it.
    bool is_replaced = false;
    std::shared_ptr<sys::File> earlier{};  // A copy in scratch, if there was one.
    std::shared_ptr<sys::File> growing{};

    bool is_foreign() const {
      return sys::FileStamp::of(path) != known && sys::FileStamp::of(path) != sys::FileStamp();
    }
  };

  /// It does nothing to a foreign file.
  void replace(LiveFile& file, const std::string& text);
  /// The first call replaces the file.
  void append(LiveFile& file, const std::string& text);
  /// In place, since the model's files take a while to be committed, and a user's file may come meanwhile.
  void finish_metrics(const std::string& table);
  void put_back(const LiveFile& file) const;

  Job& job_;
  std::filesystem::path path_;
  bool resumes_;
  bool was_there_;
  sys::FileStamp checkpoint_at_start_;
  sys::OutputFolder results_;
  sys::File& weights_;
  LiveFile unfinished_;
  LiveFile metrics_;
  LiveFile events_;
  int64_t first_logged_step_ = 0;
  bool is_committed_ = false;
};

}  // namespace spillway::jobs
