#include "apps/jobs/simulate/findings.h"

#include "engine/schedule/collectives.h"

namespace spillway::jobs {

void send_findings_to_leader(schedule::TaskQueue& queue, schedule::Turnstile& order, int finder,
                             std::span<double> values) {
  constexpr size_t kMostInTile = kPageBytes / sizeof(double);  // No more than the smallest slab takes.
  for (size_t first = 0; first < values.size(); first += kMostInTile) {
    const std::span<double> some = values.subspan(first, std::min(kMostInTile, values.size() - first));
    const auto pack = [some](device::View<double> out, device::View<std::byte> /*turn*/) {
      std::ranges::copy(some, out.data);
    };
    const auto merge = [some](device::View<const double> found, device::View<std::byte> /*turn*/) {
      for (size_t i = 0; i < some.size(); ++i) some[i] = found.data[i] != 0 ? found.data[i] : some[i];
    };
    schedule::Tile packed;
    schedule::bring_to_leader<double>(
        queue, "findings", finder, std::ssize(some),
        [&] {
          packed = schedule::Tile(queue, some.size_bytes());
          queue.on_host("pack findings", pack, packed.overwrite<double>(), order.turn());
          return packed.read<double>();
        },
        [&](schedule::Operand<const double> found) { queue.on_host("merge findings", merge, found, order.turn()); });
  }
}

}  // namespace spillway::jobs
