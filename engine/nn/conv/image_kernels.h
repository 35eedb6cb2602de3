#pragma once

#include <cmath>

#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

using device::Port;

/// Keeps the first of equal values, and any NaN, as PyTorch does.
struct MaxPool {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr const char* kName = "max pool";
  static constexpr int64_t kCost = 8;

  struct State {
    float value;
    float pixel;
  };

  device::Ports<Port::in, Port::out, Port::out> ports;
  device::Sweep sweep;

  SPILLWAY_HD static State identity() { return {-INFINITY, 0}; }
  SPILLWAY_HD static State combine(State a, State b) {
    // As a mask, since compilers make branches of the choice and then give up on vectors.
    const uint32_t keeps =
        0U - ((b.value <= a.value) | (a.value != a.value));  // NOLINT(misc-redundant-expression): NaN.
    const auto choose = [keeps](float kept, float other) {
      return reinterpret_bits<float>((reinterpret_bits<uint32_t>(kept) & keeps) |
                                     (reinterpret_bits<uint32_t>(other) & ~keeps));
    };
    return {choose(a.value, b.value), choose(a.pixel, b.pixel)};
  }
  SPILLWAY_HD device::Patch patch(int64_t row) const { return sweep.read_by(row); }
  SPILLWAY_HD static State load(const device::Patch& window, int32_t y, int32_t x, int64_t /*column*/, float value) {
    return {value, static_cast<float>(y * window.width + x)};
  }
  /// `winner` is the pixel of its sample that the value came from.
  SPILLWAY_HD static void store(int64_t /*row*/, int64_t /*column*/, State top, float& value, float& winner) {
    value = top.value;
    winner = top.pixel;
  }
};

struct AddMaxPoolGradient : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr const char* kName = "max pool: gradient";
  static constexpr int64_t kCost = 4;

  device::Ports<Port::in, Port::in, Port::sum> ports;
  device::Sweep sweep;

  SPILLWAY_HD device::Patch patch(int64_t row) const { return sweep.fed_by(row); }
  SPILLWAY_HD State load(const device::Patch& fed, int32_t /*y*/, int32_t /*x*/, int64_t /*column*/, float winner,
                         float dy) const {
    return winner == static_cast<float>(fed.y * sweep.x.inputs + fed.x) ? dy : 0;
  }
  SPILLWAY_HD static void store(int64_t /*row*/, int64_t /*column*/, State sum, float& dx) { dx += sum; }
};

/// Backwards, it takes the outputs' gradient to the inputs'.
template <bool kBackwards>
struct AveragePool : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr const char* kName = "average pool";
  static constexpr int64_t kCost = 8;

  device::Ports<Port::in, Port::sum> ports;
  device::Sweep sweep;

  /// Padding counts, as it does in PyTorch.
  SPILLWAY_HD float share_of_mean(int32_t y, int32_t x) const {
    return 1 /
           static_cast<float>(sweep.y.size > 0 ? sweep.taps() : sweep.y.reads(y).count() * sweep.x.reads(x).count());
  }

  SPILLWAY_HD device::Patch patch(int64_t row) const { return kBackwards ? sweep.fed_by(row) : sweep.read_by(row); }
  SPILLWAY_HD State load(const device::Patch& from, int32_t y, int32_t x, int64_t /*column*/, float in) const {
    return in * (kBackwards ? share_of_mean(y, x) : share_of_mean(from.y, from.x));
  }
  SPILLWAY_HD void store(int64_t /*row*/, int64_t /*column*/, State sum, float& out) const { out += sum; }
};

struct FlattenSettings {
  int32_t pixels;
  int32_t first;  ///< Of the flat columns, counted from the image tile's first channel.
};

/// Runs over the flat matrix, whose columns go channel by channel. Backwards, `in` is flat and `out` the image.
template <bool kBackwards>
struct Flatten {
  static constexpr const char* kName = "flatten";
  static constexpr int64_t kCost = 8;

  device::Floats in;
  device::Floats out;
  FlattenSettings settings;

  SPILLWAY_HD void operator()(int64_t sample, int64_t column) const {
    const int32_t place = settings.first + static_cast<int32_t>(column);
    const int64_t row = sample * settings.pixels + place % settings.pixels;
    if constexpr (kBackwards) {
      out.put(row, place / settings.pixels, in(sample, column));
    } else {
      out.put(sample, column, in(row, place / settings.pixels));
    }
  }
};

/// How the numbers of one sample are stored.
struct ImageLayout {
  int32_t height;
  int32_t width;
  int32_t channel_stride;  ///< Zero where one channel stands for all three.
  int32_t pixel_stride;

  SPILLWAY_HD bool has(int32_t y, int32_t x) const { return y >= 0 && y < height && x >= 0 && x < width; }
  SPILLWAY_HD int64_t place(int32_t channel, int32_t y, int32_t x) const {
    return int64_t{channel} * channel_stride + int64_t{y * width + x} * pixel_stride;
  }
};

struct Pixel {
  int32_t y;
  int32_t x;
};

struct Augmentation {
  bool flip = false;  ///< Mirrors half of the images, left to right.
  int32_t shift = 0;  ///< Pads with this many zeros all round, and crops the former size at a random place.

  bool reflects = false;  ///< The padding mirrors the image, where black would have no known target.

  bool moves_pixels() const { return flip || shift > 0; }

  /// Where a pixel comes from under a sample's random `draw`. The image may be `zoom` times as fine as the one that the
  /// shift is counted in.
  SPILLWAY_HD Pixel source(uint64_t draw, Pixel to, const ImageLayout& image, int32_t zoom) const {
    const bool mirrored = flip && draw >> 63 != 0;
    const Pixel from{to.y + zoom * offset(draw),
                     (mirrored ? image.width - 1 - to.x : to.x) + zoom * offset(draw >> 24)};
    return reflects ? Pixel{reflected(from.y, image.height), reflected(from.x, image.width)} : from;
  }

  SPILLWAY_HD static int32_t reflected(int32_t place, int32_t length) {
    return place < 0 ? -1 - place : (place < length ? place : 2 * length - 1 - place);
  }

  SPILLWAY_HD int32_t offset(uint64_t draw) const {
    return static_cast<int32_t>((draw & 0xffffffU) * (2 * shift + 1) >> 24) - shift;
  }
};

/// Rescales each of red, green and blue by itself.
struct ColourRescaling {
  tiles::Rescaling red;
  tiles::Rescaling green;
  tiles::Rescaling blue;

  SPILLWAY_HD float operator()(float value, int32_t channel) const {
    const tiles::Rescaling& chosen = channel == 0 ? red : (channel == 1 ? green : blue);
    return (value - chosen.offset) / chosen.divisor;
  }
};

/// Runs over the lines of all samples, and their pixels.
struct ArrangeImages {
  static constexpr const char* kName = "arrange images";
  static constexpr int64_t kCost = 16;

  struct Settings {
    ImageLayout layout;
    ColourRescaling rescaling;
    Augmentation augmentation;
    RandomStream random;
    int64_t first_sample;
    int32_t first_channel;
  };

  device::View<const float> stored;
  device::View<float> images;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t line, int64_t column) const {
    const ImageLayout& layout = settings.layout;
    const auto sample = static_cast<int32_t>(line) / layout.height;
    const Pixel from = settings.augmentation.source(
        settings.random.bits(settings.first_sample + sample),
        {static_cast<int32_t>(line) % layout.height, static_cast<int32_t>(column)}, layout, 1);
    const bool inside = layout.has(from.y, from.x);
    for (int32_t channel = settings.first_channel; channel < settings.first_channel + images.stride; ++channel) {
      const float value = inside ? stored(sample, layout.place(channel, from.y, from.x)) : 0;
      images(line * layout.width + column, channel - settings.first_channel) = settings.rescaling(value, channel);
    }
  }
};

/// Flips and crops targets as their inputs are, and puts them in the order of the outputs. Runs over the samples, and
/// their outputs.
struct ArrangeTargets {
  static constexpr const char* kName = "arrange targets";
  static constexpr int64_t kCost = 16;

  struct Settings {
    ImageLayout stored;
    int32_t channels;
    bool has_channels_last;  ///< In the outputs.
    Augmentation augmentation;
    int32_t zoom;
    RandomStream random;
    int64_t first_sample;
    int32_t first_output;
  };

  device::View<const float> stored;
  device::View<float> targets;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t sample, int64_t column) const {
    const ImageLayout& layout = settings.stored;
    const int32_t output = settings.first_output + static_cast<int32_t>(column);
    const int32_t pixels = layout.height * layout.width;
    const int32_t channel = settings.has_channels_last ? output % settings.channels : output / pixels;
    const int32_t pixel = settings.has_channels_last ? output / settings.channels : output % pixels;
    const Pixel from =
        settings.augmentation.source(settings.random.bits(settings.first_sample + sample),
                                     {pixel / layout.width, pixel % layout.width}, layout, settings.zoom);
    targets(sample, column) = stored(sample, layout.place(channel, from.y, from.x));
  }
};

}  // namespace spillway::nn
