#include "datasets/formats/lanes.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace spillway {

void for_each_in_lanes(int64_t count, Bytes workspace, size_t lane_bytes,
                       const std::function<void(int64_t, Bytes)>& body) {
  std::atomic<int64_t> next = 0;
  const auto drive = [&](size_t lane) {
    try {
      for (int64_t item = next++; item < count; item = next++)
        body(item, workspace.subspan(lane * lane_bytes, lane_bytes));
    } catch (...) {
      next = count;
      throw;
    }
  };
  const size_t lanes = std::min<size_t>(count, workspace.size() / lane_bytes);
  if (lanes <= 1) return drive(0);
#ifdef SPILLWAY_SANITIZE_THREAD
  // The sanitizer cannot see how oneTBB orders its threads.
  std::vector<std::future<void>> running(lanes);
  for (size_t lane = 0; lane < lanes; ++lane) running[lane] = std::async(std::launch::async, drive, lane);
  for (std::future<void>& lane : running) lane.get();
#else
  // Lanes that wait for the disk may outnumber the cores.
  static const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                           std::max(kReadsInFlight, tbb::info::default_concurrency()));
  tbb::task_arena(static_cast<int>(lanes)).execute([&] { tbb::parallel_for(size_t{0}, lanes, drive); });
#endif
}

}  // namespace spillway
