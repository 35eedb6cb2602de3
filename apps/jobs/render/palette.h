// Pictures have 256 colours, as GIF needs: greys for lettering, and then a colour map.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace spillway::jobs {

using Colour = std::array<uint8_t, 3>;
using Palette = std::array<Colour, 256>;

/// From 0 to 255, as the eye weighs the channels.
inline int brightness_of(Colour colour) { return (54 * colour[0] + 183 * colour[1] + 19 * colour[2]) / 256; }

inline constexpr uint8_t kPaper = 0;
inline constexpr uint8_t kFaintLine = 2;
inline constexpr uint8_t kMissing = 6;
inline constexpr uint8_t kInk = 14;
inline constexpr int kFirstShade = kInk + 1;
inline constexpr int kShades = 256 - kFirstShade;  ///< Odd, so that zero has one of its own.

enum class ColourMap : uint8_t { automatic, sequential, diverging };
inline std::vector<std::string> colour_map_names() { return {"auto", "sequential", "diverging"}; }

struct ColourScale {
  /// For values from `least` to `greatest`. A diverging scale is centred on zero, and is chosen for signed data.
  static ColourScale covering(double least, double greatest, ColourMap map);

  Palette palette() const;
  /// Values beyond the ends take the end's colour.
  uint8_t shade(double value) const;

  double low;
  double high;
  ColourMap map;
};

}  // namespace spillway::jobs
