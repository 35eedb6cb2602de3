// Made with Natural Earth, which is in the public domain. scripts/make_coastline.py writes the data, and gives its
// form.
#include "apps/jobs/render/coastline.h"

#include <cstdint>

asm(".pushsection .rodata\n"
    ".balign 2\n"
    "spillway_coastline_start: .incbin \"" SPILLWAY_COASTLINE
    "\"\n"
    "spillway_coastline_end:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const int16_t spillway_coastline_start[],  // NOLINT
    spillway_coastline_end[];                                                               // NOLINT

namespace spillway::jobs {

void for_each_coastline(const std::function<void(const std::vector<LonLat>&)>& visitor) {
  std::vector<LonLat> line;
  for (const int16_t* number = spillway_coastline_start; number != spillway_coastline_end;) {
    line.resize(*number++);
    for (LonLat& place : line) {
      place = {number[0] / 100.0, number[1] / 100.0};
      number += 2;
    }
    visitor(line);
  }
}

}  // namespace spillway::jobs
