// A plan is data: steps on lanes, each with the steps that it must wait for.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "engine/core/lists.h"
#include "engine/device/gpu.h"
#include "engine/schedule/task.h"

namespace spillway::schedule {

/// Lanes run side by side. Within one, steps run in order, except on `host`. On `drop`, blocks of managed memory leave
/// the card without a transfer, and so need not queue behind one.
enum class Lane : uint8_t { compute, disk_read, disk_write, upload, download, drop, host };

inline constexpr size_t kLaneCount = 7;

constexpr size_t index_of(Lane lane) { return static_cast<size_t>(lane); }

/// The lanes that a GPU works through, in the order of `GpuStream`.
inline constexpr std::array kStreamLanes{Lane::compute, Lane::upload, Lane::download, Lane::drop};

constexpr bool is_stream(Lane lane) { return std::ranges::find(kStreamLanes, lane) != kStreamLanes.end(); }
constexpr device::GpuStream stream_for(Lane lane) {
  return static_cast<device::GpuStream>(std::ranges::find(kStreamLanes, lane) - kStreamLanes.begin());
}

/// Names a step. Each lane counts from 1, so the default names none.
struct Ticket {
  Lane lane = Lane::compute;
  uint64_t number = 0;

  explicit operator bool() const { return number != 0; }
};

/// A set of steps, in constant space. It may hold more than was added, but only earlier steps.
struct Waits {
  std::array<uint64_t, kLaneCount> through{};  ///< Every step of each lane up to this one.
  std::array<uint64_t, 3> host_tasks{};        ///< And these, so that a slow host task holds up no unrelated one.

  void add(Ticket ticket) {
    uint64_t& mark = through[index_of(ticket.lane)];
    if (ticket.lane == Lane::host && ticket.number > mark) {
      if (contains(host_tasks, ticket.number)) return;
      uint64_t& oldest = *std::ranges::min_element(host_tasks);
      if (oldest < ticket.number) std::swap(oldest, ticket.number);
    }
    mark = std::max(mark, ticket.number);
  }

  void add(const Waits& other) {
    for (size_t lane = 0; lane < kLaneCount; ++lane) through[lane] = std::max(through[lane], other.through[lane]);
    for (const uint64_t number : other.host_tasks) add({Lane::host, number});
  }

  bool only_compute() const {
    const auto none = [](uint64_t number) { return number == 0; };
    return std::all_of(through.begin() + 1, through.end(), none) && std::ranges::all_of(host_tasks, none);
  }
};

inline Waits only(Ticket ticket) {
  Waits waits;
  waits.add(ticket);
  return waits;
}

enum class Action : uint8_t {
  run,       ///< A task.
  fill,      ///< From the tile's source to host memory.
  load,      ///< From the spill file to host memory.
  store,     ///< From host memory to the spill file.
  upload,    ///< From host memory to the GPU's pool.
  download,  ///< From the GPU's pool to host memory.
  page,      ///< Blocks of a managed pool, onto or off the card.
};

struct Step {
  Action action = Action::run;
  device::PageMove page_move = device::PageMove::in_fresh;
  TileId tile{};
  size_t from = 0;  ///< An offset, as is the next.
  size_t to = 0;
  size_t bytes = 0;
  std::vector<device::BlockRun> blocks{};
  Ticket ticket{};
  Waits waits{};
  std::unique_ptr<Task> task{};
};

/// Steps in an order in which they could run one after another.
class Plan {
 public:
  Ticket add(Lane lane, Step step) {
    step.ticket = {lane, ++issued_[index_of(lane)]};
    return steps_.emplace_back(std::move(step)).ticket;
  }

  /// Those that nobody has taken yet.
  std::vector<Step>& steps() { return steps_; }

  /// Every step so far.
  Waits everything() const { return {.through = issued_}; }

 private:
  std::vector<Step> steps_;
  std::array<uint64_t, kLaneCount> issued_{};
};

}  // namespace spillway::schedule
