#include "datasets/formats/images/decoder.h"

#include <array>
#include <cerrno>
#include <string_view>

namespace spillway::formats {
namespace {

enum class ImageFormat : uint8_t { other, jpeg, png };

ImageFormat sniff(std::FILE* file) {
  std::array<char, 4> start{};
  const std::string_view magic(start.data(), std::fread(start.data(), 1, start.size(), file));
  if (std::fseek(file, 0, SEEK_SET) != 0) return ImageFormat::other;
  if (magic.starts_with("\xff\xd8\xff")) return ImageFormat::jpeg;
  return magic == "\x89PNG" ? ImageFormat::png : ImageFormat::other;
}

ImageStream open_stream(const std::filesystem::path& path) { return {std::fopen(path.c_str(), "rbe"), std::fclose}; }

}  // namespace

Orientation Orientation::from_exif(std::span<const uint8_t> tiff) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const auto number = [&](size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i)
      value = value << 8 | tiff[at + (tiff[0] == 'M' ? i : bytes - 1 - i)];
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + entry * kEntryBytes;
    if (number(at, 2) != kOrientationTag) continue;
    const uint32_t code = number(at + 8, 2);
    return {code == 2 || code == 3 || code == 7 || code == 8, code == 3 || code == 4 || code == 6 || code == 7,
            code >= 5 && code <= 8};
  }
  return {};
}

std::unique_ptr<ImageDecoder> open_image(const std::filesystem::path& path, DecodingRoom& room) {
  ImageStream file = open_stream(path);
  if (!file) throw BadImage(system_message(errno));
  const ImageFormat format = sniff(file.get());
  if (format == ImageFormat::other) return nullptr;
  std::error_code failure;
  if (const uintmax_t bytes = std::filesystem::file_size(path, failure); !failure) room.host.traffic.disk_read += bytes;
  return (format == ImageFormat::jpeg ? open_jpeg : open_png)(std::move(file), room);
}

bool is_image_file(const std::filesystem::path& path) {
  if (!sys::is_plain_file(path)) return false;
  const ImageStream file = open_stream(path);
  return file && sniff(file.get()) != ImageFormat::other;
}

}  // namespace spillway::formats
