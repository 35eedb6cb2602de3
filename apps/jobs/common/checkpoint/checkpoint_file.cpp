#include "apps/jobs/common/checkpoint/checkpoint_file.h"

#include <array>

#include "datasets/io/array_reader.h"
#include "datasets/io/json.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr int kCheckpointVersion = 2;
constexpr std::array<char, 8> kCheckpointMagic{'S', 'P', 'I', 'L', 'L', 'C', 'K', 'P'};

struct CheckpointHeader {
  std::array<char, 8> magic = kCheckpointMagic;
  uint64_t version = kCheckpointVersion;
  uint64_t number_bytes = 0;
  uint64_t number_checksum = 0;
  uint64_t description_bytes = 0;
  uint64_t description_checksum = 0;
  uint64_t own_checksum = 0;

  uint64_t sum_of_fields() const {
    return checksum_of(std::as_bytes(std::span(this, 1)).first(sizeof *this - sizeof own_checksum));
  }
};

}  // namespace

void CheckpointWriter::append(ConstBytes numbers) {
  output_.file().write(sizeof(CheckpointHeader) + appended_, numbers);
  checksum_.add(numbers);
  appended_ += numbers.size();
}

void CheckpointWriter::commit(const io::Json& description) {
  const std::string text = io::json_text(description);
  const ConstBytes bytes = std::as_bytes(std::span(text));
  CheckpointHeader header{.number_bytes = appended_,
                          .number_checksum = checksum_.value(),
                          .description_bytes = bytes.size(),
                          .description_checksum = checksum_of(bytes)};
  header.own_checksum = header.sum_of_fields();
  output_.file().write(sizeof header + appended_, bytes);
  output_.file().write(0, std::as_bytes(std::span(&header, 1)));
  output_.commit();
}

CheckpointReader::CheckpointReader(const std::filesystem::path& path, memory::Host& host, bool checks_numbers)
    : file_(sys::File::open_input(path, host.traffic)) {
  CheckpointHeader header;
  if (file_->size() < sizeof header) refuse_damaged("it is truncated");
  file_->read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != kCheckpointMagic || header.own_checksum != header.sum_of_fields())
    refuse_damaged("its header is corrupt");
  io::require_known_version(file_->label(), static_cast<double>(header.version), kCheckpointVersion);
  const uint64_t rest = file_->size() - sizeof header;
  if (header.number_bytes > rest || header.description_bytes > rest - header.number_bytes)
    refuse_damaged("it is truncated");
  if (header.number_bytes + header.description_bytes < rest) refuse_damaged("it is longer than it was");
  number_bytes_ = header.number_bytes;

  std::string text(header.description_bytes, ' ');
  file_->read(sizeof header + number_bytes_, std::as_writable_bytes(std::span(text)));
  if (checksum_of(std::as_bytes(std::span(text))) != header.description_checksum)
    refuse_damaged("its description fails its checksum");
  io::require_shallow_json(text, file_->label());
  description_ = io::Json::parse(text, nullptr, false);
  if (!description_.is_object()) refuse_damaged("its description is not JSON");

  if (!checks_numbers) return;
  if (host.omitted) {
    host.omitted->disk_read += static_cast<double>(number_bytes_);
    return;
  }
  Checksum checksum;
  memory::ProgressMeter meter(host, "checking the checkpoint", static_cast<int64_t>(number_bytes_), "bytes");
  checksum.add(*file_, sizeof header, number_bytes_, host, meter);
  if (checksum.value() != header.number_checksum) refuse_damaged("its numbers fail their checksum");
}

void CheckpointReader::read(uint64_t offset, Bytes out) const {
  if (offset + out.size() > number_bytes_) refuse_damaged("it holds less than it describes");
  file_->read_through(sizeof(CheckpointHeader) + offset, out);
}

int64_t CheckpointReader::whole(const io::Json& number, int64_t least, int64_t most) const {
  if (!number.is_number_integer() || number.get<int64_t>() < least || number.get<int64_t>() > most)
    refuse_damaged(
        fmt::format("its description has {} for a number from {} to {}", io::json_text(number), least, most));
  return number;
}

void refuse_checkpoint(const std::string& label, const std::string& symptom) {
  refuse(
      "the checkpoint {} is damaged: {}; restore it from a copy, or start again with ``force=true`` in "
      "place of ``resume=true``",
      label, symptom);
}

}  // namespace spillway::jobs
