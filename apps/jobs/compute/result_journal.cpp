#include "apps/jobs/compute/result_journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

namespace spillway::jobs {
namespace {

constexpr const char* kAdvice = "write somewhere else, or do without checkpoints by ``checkpoint-every=never``";

}  // namespace

void ResultJournal::fail() const {
  throw Error(fmt::format("cannot write {}: {}; {}", path_.string(), system_message(errno), kAdvice));
}

void ResultJournal::open() {
  if (file_) return;
  std::error_code ignored;  // Opening the file then says why.
  std::filesystem::create_directory(path_.parent_path(), ignored);
  const int descriptor = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) fail();
  file_ = std::make_unique<sys::File>(descriptor, path_, kAdvice, host_.traffic);
}

void ResultJournal::restore(const CheckpointReader& checkpoint, const io::Json& sealed) {
  bytes_ = checkpoint.whole(sealed.at("bytes"), 0, INT64_MAX);
  if (bytes_ == 0) return;
  const std::string need = "it needs the results so far, and " + path_.string();
  if (std::cmp_less(sys::FileStamp::of(path_).bytes, bytes_))
    checkpoint.refuse_damaged(need + " is missing or cut short");
  open();
  memory::ProgressMeter meter(host_, "checking the results so far", static_cast<int64_t>(bytes_), "bytes");
  checksum_.add(*file_, 0, bytes_, host_, meter);
  if (sealed.at("checksum") != checksum_.value()) checkpoint.refuse_damaged(need + " has changed");
}

schedule::Tile ResultJournal::next(schedule::TaskQueue& queue, size_t bytes) {
  const uint64_t offset = std::exchange(handed_out_, handed_out_ + bytes);
  return {queue, bytes, [this, offset, bytes](Bytes out) { file_->read_through(offset, out.first(bytes)); }};
}

void ResultJournal::append(ConstBytes values) {
  open();
  file_->write(bytes_, values);
  checksum_.add(values);
  bytes_ += values.size();
}

io::Json ResultJournal::seal() {
  if (file_ && fdatasync(file_->descriptor()) != 0) fail();
  return {{"bytes", bytes_}, {"checksum", checksum_.value()}};
}

void ResultJournal::remove() {
  unlink(path_.c_str());
  file_.reset();
  checksum_ = {};
  bytes_ = 0;
}

}  // namespace spillway::jobs
