
#include "datasets/formats/numpy/npy.h"

namespace spillway::formats {
namespace {

class NpzFile final : public labels::ArrayFile {
 public:
  NpzFile(io::ZipArchive archive, memory::Host& host) : archive_(std::move(archive)), host_(host) {}

  std::vector<std::string> names() override {
    std::vector<std::string> found;
    for (const std::string& name : archive_.members()) {
      if (name.ends_with("data.pkl")) io::refuse_elements(archive_.label(), "a PyTorch pickle");
      if (name.ends_with(".npy")) found.push_back(name.substr(0, name.rfind('.')));
    }
    return found;
  }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    const std::string label = archive_.label() + ":" + name;
    std::unique_ptr<io::ByteSource> bytes = archive_.stored(name + ".npy", label, &host_);
    if (!bytes || bytes->read_text(0, kNpyMagic.size()) != kNpyMagic) bytes = archive_.stream(name + ".npy", label);
    return bytes ? open_npy(label, std::move(bytes)) : nullptr;
  }

 private:
  io::ZipArchive archive_;
  memory::Host& host_;
};

}  // namespace

std::unique_ptr<labels::ArrayFile> open_npz(io::ZipArchive archive, memory::Host& host) {
  return std::make_unique<NpzFile>(std::move(archive), host);
}

}  // namespace spillway::formats
