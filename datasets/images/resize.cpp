#include "datasets/images/resize.h"

#include <algorithm>
#include <cmath>

#include "engine/core/units.h"

namespace spillway {
namespace {

constexpr int kWeightBits = 22;
constexpr int32_t kOneHalf = 1 << (kWeightBits - 1);

uint8_t to_byte(int32_t sum) { return std::min(sum >> kWeightBits, 255); }

/// The stored pixels that make one pixel of the result, along one axis.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights{};

  int64_t end() const { return first + std::ssize(weights); }
};

/// A triangle that widens as the image shrinks, for the middle `kept` of `scaled` pixels.
std::vector<Taps> taps_along(int64_t stored, int64_t scaled, int64_t kept, bool mirrored) {
  const double step = static_cast<double>(stored) / static_cast<double>(scaled);
  const double reach = std::max(step, 1.0);
  const int64_t margin = std::llrint(static_cast<double>(scaled - kept) / 2);  // Halves go to even, as in Python.
  std::vector<Taps> all;
  for (int64_t pixel = 0; pixel < kept; ++pixel) {
    const double centre = (static_cast<double>(pixel + (mirrored ? scaled - kept - margin : margin)) + 0.5) * step;
    const auto height = [&](int64_t at) {
      return std::max(0.0, 1 - std::abs(static_cast<double>(at) + 0.5 - centre) / reach);
    };
    Taps taps{std::max<int64_t>(0, std::llround(centre - reach))};
    const int64_t end = std::min<int64_t>(stored, std::llround(centre + reach));
    double total = 0;
    for (int64_t at = taps.first; at < end; ++at) total += height(at);
    for (int64_t at = taps.first; at < end; ++at)
      taps.weights.push_back(static_cast<int32_t>(std::lround(height(at) / total * (1 << kWeightBits))));
    all.push_back(std::move(taps));
  }
  return all;
}

template <int kChannels>
void scale_line(const uint8_t* line, const std::vector<Taps>& across, uint8_t* out) {
  for (const Taps& taps : across) {
    std::array<int32_t, kChannels> sums{};
    const uint8_t* pixel = line + taps.first * kChannels;
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *pixel++;
    }
    for (const int32_t sum : sums) *out++ = to_byte(sum + kOneHalf);
  }
}

/// ITU-R 601 luma.
const uint8_t* to_grey(const uint8_t* rgb, std::vector<uint8_t>& grey) {
  for (size_t x = 0; x < grey.size(); ++x, rgb += 3)
    grey[x] = (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
  return grey.data();
}

/// Leaves the result in `sums`, in fixed point and still in the stored orientation.
void scale_image(ImageDecoder& image, const ImageShape& kept, int32_t* sums) {
  const ImageShape& stored = image.shape();
  const bool is_wider = stored.width * kept.height >= stored.height * kept.width;
  const std::vector<Taps> across =
      taps_along(stored.width, is_wider ? kept.height * stored.width / stored.height : kept.width, kept.width,
                 image.orientation().mirror_x);
  const std::vector<Taps> down =
      taps_along(stored.height, is_wider ? kept.height : kept.width * stored.height / stored.width, kept.height,
                 image.orientation().mirror_y);
  const int64_t length = kept.width * kept.channels;
  std::vector<uint8_t> grey(kept.channels < stored.channels ? stored.width : 0);
  std::vector<uint8_t> scaled(length);
  std::fill_n(sums, kept.height * length, kOneHalf);
  for (int64_t y = 0, first_open = 0; y < down.back().end(); ++y) {
    const uint8_t* line = image.next_line();
    if (y < down.front().first) continue;
    (kept.channels == 1 ? scale_line<1> : scale_line<3>)(grey.empty() ? line : to_grey(line, grey), across,
                                                         scaled.data());
    while (down[first_open].end() <= y) ++first_open;
    for (int64_t row = first_open; row < kept.height && down[row].first <= y; ++row) {
      const int32_t weight = down[row].weights[y - down[row].first];
      for (int64_t i = 0; i < length; ++i) sums[row * length + i] += weight * scaled[i];
    }
  }
}

}  // namespace

size_t resize_workspace_bytes(const ImageShape& target) {
  return round_up(target.pixels() * target.channels * sizeof(int32_t), kPageBytes);
}

void read_resized(ImageDecoder& image, const StoredImage& target, std::span<uint8_t> out, Bytes workspace) {
  const Orientation& turn = image.orientation();
  ImageShape kept{std::min(image.shape().channels, target.shape.channels), target.shape.height, target.shape.width};
  if (turn.transpose) std::swap(kept.height, kept.width);
  auto* sums = reinterpret_cast<int32_t*>(workspace.data());
  scale_image(image, kept, sums);
  for (int64_t y = 0; y < kept.height; ++y) {
    for (int64_t x = 0; x < kept.width; ++x, sums += kept.channels) {
      const int64_t row = turn.mirror_y ? kept.height - 1 - y : y;
      const int64_t column = turn.mirror_x ? kept.width - 1 - x : x;
      const int64_t pixel = turn.transpose ? column * kept.height + row : row * kept.width + column;
      for (int64_t channel = 0; channel < target.shape.channels; ++channel) {
        out[channel * target.channel_stride() + pixel * target.pixel_stride()] =
            to_byte(sums[std::min(channel, kept.channels - 1)]);
      }
    }
  }
}

}  // namespace spillway
