#include "datasets/formats/format.h"

#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

class LoneArray final : public labels::ArrayFile {
 public:
  explicit LoneArray(std::shared_ptr<labels::StoredArray> array) : array_(std::move(array)) {}

  std::vector<std::string> names() override { return {""}; }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    if (name.empty()) return array_;
    refuse("{} holds one array, without a name; leave out ':{}'", array_->info().label, name);
  }

 private:
  std::shared_ptr<labels::StoredArray> array_;
};

}  // namespace

std::unique_ptr<labels::ArrayFile> lone_array(std::shared_ptr<labels::StoredArray> array) {
  return std::make_unique<LoneArray>(std::move(array));
}

}  // namespace spillway::formats
