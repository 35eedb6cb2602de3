#include "datasets/formats/images/image_folder.h"

#include <mutex>

#include "datasets/formats/images/decoder.h"
#include "datasets/io/lanes.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/memory/set_up_pass.h"
#include "engine/system/file.h"

namespace spillway::formats {
namespace {

namespace fs = std::filesystem;

/// Holds a progressive JPEG of two megapixels. Larger ones pass through scratch.
constexpr size_t kMostRoom = 8 * kMiB;
constexpr int32_t kRejected = -2;
/// What the allocator adds to a string.
constexpr size_t kStringOverhead = 24;

/// Other files, such as notes and thumbnails' databases, are passed over without a word.
bool is_named_as_image(const fs::path& path) {
  constexpr std::array kEndings{".jpg", ".jpeg", ".jfif", ".png",  ".gif", ".bmp", ".webp",
                                ".tif", ".tiff", ".heic", ".avif", ".ppm", ".pgm"};
  return std::find(kEndings.begin(), kEndings.end(), lower_case(path.extension().string())) != kEndings.end();
}

std::string_view class_of(const ImageFolder::Image& image) {
  const size_t slash = image.name.find('/');
  return std::string_view(image.name).substr(0, slash == std::string::npos ? 0 : slash);
}

/// Null for a file that is no image and is not named as one.
std::unique_ptr<ImageDecoder> try_image(const fs::path& path, DecodingRoom& room) {
  std::unique_ptr<ImageDecoder> decoder = open_image(path, room);
  if (!decoder && is_named_as_image(path)) throw BadImage("it is neither JPEG nor PNG");
  if (decoder) decoder->check();
  return decoder;
}

}  // namespace

ImageFolder::ImageFolder(const fs::path& path, memory::Host& host, bool needs_classes)
    : label_(path), root_(path), host_(host), list_bytes_(host.ram, 0, "the list of images") {
  if (fs::is_directory(path)) {
    list("", {});
  } else {
    root_ = path.parent_path();
    images_.push_back({path.filename(), kNoClass});
  }
  std::ranges::sort(images_, [](const Image& a, const Image& b) {
    return std::pair(class_of(a), std::string_view(a.name)) < std::pair(class_of(b), std::string_view(b.name));
  });
  try_all(needs_classes);
  std::erase_if(images_, [](const Image& image) { return image.label == kRejected; });
  std::ranges::sort(skipped_, [](const SkippedFile& a, const SkippedFile& b) { return a.path < b.path; });
  if (images_.empty()) {
    refuse("{} holds no JPEG or PNG image that can be used{}; give a folder with {}", label_,
           skipped_.empty() ? "" : fmt::format(" ({}: {})", skipped_[0].path, skipped_[0].reason),
           needs_classes ? "a folder of such files for each class" : "such files");
  }
  number_classes();
}

void ImageFolder::list(const fs::path& folder, std::vector<fs::path> ancestors) {
  std::error_code failure;
  const fs::path real = fs::canonical(root_ / folder, failure);
  if (contains(ancestors, real)) return;  // A link that leads back up.
  ancestors.push_back(real);
  for (fs::directory_iterator entry(root_ / folder, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    host_.stop.throw_if_requested();
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    std::error_code broken_link;
    if (entry->is_directory(broken_link)) {
      list(folder / name, ancestors);
    } else if (entry->is_regular_file(broken_link) || broken_link) {
      images_.push_back({folder / name, kNoClass});
      list_bytes_.resize(list_bytes_.bytes() + sizeof(Image) + images_.back().name.size() + kStringOverhead);
    }
  }
  if (failure) refuse("cannot list {}: {}; check its permissions", (root_ / folder).string(), failure.message());
}

void ImageFolder::try_all(bool needs_classes) {
  const size_t lane_bytes = std::clamp(
      left_over(host_.ram.limit(), host_.ram.used()) / host_.threads / kPageBytes * kPageBytes, kPageBytes, kMostRoom);
  const memory::HostBuffer lanes(host_.ram, lane_bytes * host_.threads, "checking images");
  std::mutex mutex;
  memory::SetUpPass pass(host_, std::ssize(images_), "checking the images", "files");
  int64_t begun = 0;
  io::for_each_in_lanes(std::ssize(images_), lanes.bytes(), lane_bytes, [&](int64_t index, Bytes lane) {
    Image& image = images_[index];
    image.stamp = sys::FileStamp::of(path_of(image)).digest();  // A dry run may read those too that it does not try.
    if (const std::lock_guard lock(mutex); !pass.goes_on_after(begun++)) return;
    image.label = kRejected;
    DecodingRoom room{host_, lane};
    try {
      const std::unique_ptr<ImageDecoder> decoder = try_image(path_of(image), room);
      if (!decoder) return;
      if (needs_classes && class_of(image).empty()) throw BadImage("it is in no class's folder");
      image.label = kNoClass;
      const std::lock_guard lock(mutex);
      note_shape(decoder->upright_shape());
      is_deep_ = is_deep_ || decoder->is_deep();
      room_bytes_ = std::max(room_bytes_, std::min(room.wanted, kMostRoom));
    } catch (const BadImage& fault) {
      const std::lock_guard lock(mutex);
      skipped_.push_back({path_of(image), fault.what()});
    }
  });
}

void ImageFolder::note_shape(const ImageShape& shape) {
  const bool agrees =
      common_shape_.channels == 0 || (shape.height == common_shape_.height && shape.width == common_shape_.width);
  common_shape_ = {std::max(common_shape_.channels, shape.channels), agrees ? shape.height : 0,
                   agrees ? shape.width : 0};
}

void ImageFolder::number_classes() {
  for (Image& image : images_) {
    const std::string_view name = class_of(image);
    if (name.empty()) continue;
    if (classes_.empty() || classes_.back() != name) classes_.emplace_back(name);
    image.label = static_cast<int32_t>(classes_.size() - 1);
  }
}

}  // namespace spillway::formats
