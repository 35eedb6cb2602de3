#include "datasets/formats/zipped_files.h"

#include <fmt/format.h>

#include "datasets/formats/byte_source.h"
#include "datasets/formats/npz.h"
#include "engine/core/error.h"
#include "engine/core/text.h"
#include "engine/memory/output.h"

namespace spillway {
namespace {

class ZippedFiles final : public ArrayFile {
 public:
  ZippedFiles(std::shared_ptr<File> archive, Host& host, FileOpener open)
      : archive_(std::move(archive)), host_(host), open_(std::move(open)) {
    constexpr std::array kEndings{".nc", ".nc4", ".h5", ".hdf5", ".csv", ".tsv"};
    for (const std::string& name : zip_members(archive_)) {
      if (name == "xl/workbook.xml")
        throw InputError(archive_->label() + " is an Excel workbook; save the sheet as CSV");
      if (std::find(kEndings.begin(), kEndings.end(), lower_case(std::filesystem::path(name).extension().string())) !=
          kEndings.end())
        members_.push_back(name);
    }
  }

  std::vector<std::string> names() override {
    std::vector<std::string> all;
    for (const auto& file : files()) {
      for (const std::string& name : file->names()) {
        if (std::find(all.begin(), all.end(), name) == all.end()) all.push_back(name);
      }
    }
    return all;
  }

  std::shared_ptr<StoredArray> open(const std::string& name) override {
    if (members_.size() == 1) return files()[0]->open(name);
    std::shared_ptr<StoredArray> found;
    for (const auto& file : files()) {
      if (const std::vector<std::string> held = file->names(); std::find(held.begin(), held.end(), name) == held.end())
        continue;
      if (found)
        throw InputError(fmt::format("several files in {} hold '{}'; unpack it, and name one of them or a pattern",
                                     archive_->label(), name));
      found = file->open(name);
    }
    return found;
  }

  std::shared_ptr<StoredArray> open_unnamed() override {
    return members_.size() == 1 ? files()[0]->open_unnamed() : nullptr;
  }

 private:
  const std::vector<std::unique_ptr<ArrayFile>>& files() {
    while (files_.size() < members_.size()) {
      // The libraries need a name to open it by. It is never committed, and so loses that name again.
      OutputFile copy(host_.scratch / "unpacked", host_.traffic);
      const std::unique_ptr<ByteSource> member = zip_member_bytes(archive_, members_[files_.size()]);
      std::vector<std::byte> piece(256 * kKiB);
      for (uint64_t done = 0, count = 1; count > 0; done += count) {
        host_.stop.throw_if_requested();
        count = member->read_some(done, piece);
        copy.file().write(done, ConstBytes(piece).first(count));
      }
      files_.push_back(open_(copy.temporary_path()));
    }
    return files_;
  }

  std::shared_ptr<File> archive_;
  Host& host_;
  FileOpener open_;
  std::vector<std::string> members_;
  std::vector<std::unique_ptr<ArrayFile>> files_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_zipped_files(std::shared_ptr<File> archive, Host& host, FileOpener open) {
  return std::make_unique<ZippedFiles>(std::move(archive), host, std::move(open));
}

}  // namespace spillway
