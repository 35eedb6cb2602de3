// A checkpoint is one file: a header with the version, lengths and checksums, the numbers, and a description in JSON.
#pragma once

#include "apps/jobs/common/checkpoint/checksum.h"
#include "datasets/io/json.h"
#include "engine/system/output.h"

namespace spillway::jobs {

/// The file replaces an earlier one only once it is durable. One thread at a time may call it.
class CheckpointWriter {
 public:
  CheckpointWriter(const std::filesystem::path& path, sys::Traffic& traffic)
      : output_(path, traffic, sys::Replaces::any_file) {}

  void append(ConstBytes numbers);
  void commit(const io::Json& description);

 private:
  sys::OutputFile output_;
  Checksum checksum_;
  uint64_t appended_ = 0;
};

[[noreturn]] void refuse_checkpoint(const std::string& label, const std::string& symptom);

class CheckpointReader {
 public:
  /// Reads all of the file, and throws `InputError` unless it is whole. A dry run takes the numbers on trust, as does a
  /// reader that leaves their check to another.
  CheckpointReader(const std::filesystem::path& path, memory::Host& host, bool checks_numbers = true);

  const io::Json& description() const { return description_; }
  /// `offset` counts from the first number. Any thread may call it.
  void read(uint64_t offset, Bytes out) const;

  /// A number of the description, which is refused unless it is whole and from `least` to `most`.
  int64_t whole(const io::Json& number, int64_t least, int64_t most) const;
  [[noreturn]] void refuse_damaged(const std::string& symptom) const { refuse_checkpoint(file_->label(), symptom); }

 private:
  std::shared_ptr<sys::File> file_;
  uint64_t number_bytes_ = 0;
  io::Json description_;
};

}  // namespace spillway::jobs
