#pragma once

#include "apps/jobs/common/checkpoint/checkpoint_file.h"
#include "engine/schedule/task_queue.h"

namespace spillway::jobs {

/// The boxes of a result, one after another as they were written. Few formats stay whole through a kill, so a job that
/// resumes begins its result anew, from these.
class ResultJournal {
 public:
  ResultJournal(std::filesystem::path path, memory::Host& host) : path_(std::move(path)), host_(host) {}

  /// Takes up what `seal` has described. Throws `InputError` unless that is whole.
  void restore(const CheckpointReader& checkpoint, const io::Json& sealed);
  /// The next of the boxes that it had then.
  schedule::Tile next(schedule::TaskQueue& queue, size_t bytes);

  // One thread at a time may call these.
  void append(ConstBytes values);
  /// Makes it durable, and describes it.
  io::Json seal();

  /// It is empty afterwards.
  void remove();

 private:
  void open();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  memory::Host& host_;
  std::unique_ptr<sys::File> file_;
  Checksum checksum_;
  uint64_t bytes_ = 0;
  uint64_t handed_out_ = 0;
};

}  // namespace spillway::jobs
