#include "engine/grid/relay.h"

#include <atomic>

#include "engine/device/cpu/threads.h"
#include "engine/tiles/tiling.h"

namespace spillway::grid {
namespace {

int64_t planes_in_ring(const Grid& grid) { return 2 * grid.halo + 1; }

bool cuts_rows(const Scheme& scheme, const RelayShape& shape) {
  return shape.block_rows + 2 * shape.rim(scheme) < scheme.grid().rows.cells;
}

size_t cached_plane_bytes(const Scheme& scheme, const RelayShape& shape) {
  const Grid& grid = scheme.grid();
  const int64_t rows = cuts_rows(scheme, shape) ? shape.block_rows + 2 * shape.rim(scheme) : grid.rows.cells;
  return grid.line_offset(rows) * size_of(grid.type);
}

/// For all stages.
size_t corner_bytes(const Scheme& scheme, const RelayShape& shape) {
  return scheme.shares_corners() ? shape.steps * scheme.stages() * CornerMemory::bytes(scheme.grid()) : 0;
}

Range widened(Range cells, int64_t by, const GridAxis& axis) {
  const Range wide{cells.first - by, cells.count + 2 * by};
  return axis.boundary == Boundary::wall ? wide.overlap({0, axis.cells}) : wide;
}

/// At most `count` of them, none empty.
std::vector<Range> parts_of_equal_effort(const Scheme& scheme, Range planes, int64_t count) {
  const auto effort = [&](int64_t plane) { return scheme.effort(scheme.grid().planes.resolve(plane).index); };
  double share = 0;
  for (int64_t plane = planes.first; plane < planes.end(); ++plane) share += effort(plane) / static_cast<double>(count);
  std::vector<Range> parts;
  double done = 0;
  for (int64_t plane = planes.first; plane < planes.end(); ++plane) {
    if (std::ssize(parts) < count && done + effort(plane) / 2 >= share * static_cast<double>(parts.size()))
      parts.push_back({plane, 0});
    ++parts.back().count;
    done += effort(plane);
  }
  return parts;
}

/// One thread's work on one block.
class Leg {
 public:
  Leg(device::Device& cpu, const Scheme& scheme, const RelayShape& shape, const Relay& relay, std::byte* workspace)
      : cpu_(cpu),
        scheme_(scheme),
        grid_(scheme.grid()),
        shape_(shape),
        relay_(relay),
        stages_(std::ssize(relay.step_lengths) * scheme.stages()),
        plane_bytes_(cached_plane_bytes(scheme, shape)),
        rings_(workspace + corner_bytes(scheme, shape)) {
    for (int64_t stage = 0; scheme.shares_corners() && stage < stages_; ++stage)
      corners_.push_back({workspace + stage * CornerMemory::bytes(grid_)});
  }

  void run(Range planes, Range rows) {
    const bool has_rim = rows.count < grid_.rows.cells;
    const auto rim = [&](int64_t stage) { return (stages_ - 1 - stage) * grid_.halo; };
    first_cached_row_ = has_rim ? grid_.rows.resolve(widened(rows, rim(0), grid_.rows).first).index : 0;
    for (CornerMemory& memory : corners_) memory = {memory.lines};
    for (int64_t front = planes.first - rim(0); front < planes.end() + rim(0); ++front) {
      for (int64_t stage = 0; stage < stages_; ++stage) {
        const int64_t plane = front - stage * grid_.halo;
        if (widened(planes, rim(stage), grid_.planes).overlap({plane, 1}).count <= 0) continue;
        if (!corners_.empty()) corners_[stage].ahead = share_of_next(planes, front + 1, stage);
        advance(stage, plane, has_rim ? widened(rows, rim(stage), grid_.rows) : rows);
      }
    }
  }

 private:
  /// Only the first stage reads from memory, and only the last writes to it. All of them share the wait for that.
  std::array<ConstBytes, 2> share_of_next(Range planes, int64_t front, int64_t stage) const {
    const int64_t last = front - (stages_ - 1) * grid_.halo;
    if (last < planes.first || last >= planes.end()) return {};
    const size_t bytes = grid_.plane_bytes() / stages_;
    return {ConstBytes(read_by(0, front + grid_.halo) + stage * bytes, bytes),
            ConstBytes(written_by(stages_ - 1, last) + stage * bytes, bytes)};
  }

  std::byte* written_by(int64_t stage, int64_t plane) const {
    if (stage + 1 == stages_) return relay_.to[plane - relay_.planes.first];
    const int64_t place = (plane + shape_.halo(scheme_)) % planes_in_ring(grid_);
    return rings_ + (stage * planes_in_ring(grid_) + place) * plane_bytes_;
  }

  const std::byte* read_by(int64_t stage, int64_t plane) const {
    if (grid_.planes.boundary == Boundary::wall) plane = grid_.planes.resolve(plane).index;
    return stage > 0 ? written_by(stage - 1, plane) : relay_.from[plane - relay_.planes.first + shape_.halo(scheme_)];
  }

  /// Of what `stage` reads.
  int64_t first_row(int64_t stage) const { return stage == 0 || stage == stages_ ? 0 : first_cached_row_; }

  void advance(int64_t stage, int64_t plane, Range rows) {
    const int64_t within_step = stage % scheme_.stages();
    const Range place{grid_.planes.resolve(plane).index, 1};
    SlabUpdate update{
        .previous = {.grid = grid_, .planes = place, .slab = read_by(stage, plane), .first_row = first_row(stage)},
        .rows = {},
        .start = read_by(stage - within_step, plane),
        .out = written_by(stage, plane),
        .start_first_row = first_row(stage - within_step),
        .out_first_row = first_row(stage + 1),
        .constants = relay_.constants,
        .workspace = scheme_.workspace_bytes(place) > 0 ? rings_ + shape_.cached_bytes(scheme_) : nullptr,
        .corners = corners_.empty() ? nullptr : &corners_[stage],
        .alarm = {relay_.alarm.code, relay_.alarm.level + stage},
        .stage = static_cast<int>(within_step),
        .dt = relay_.step_lengths[stage / scheme_.stages()]};
    for (int i = 0; i < grid_.halo; ++i) {
      update.previous.before[i] = read_by(stage, plane - 1 - i);
      update.previous.after[i] = read_by(stage, plane + 1 + i);
    }
    for (const int64_t turn : {-grid_.rows.cells, int64_t{0}, grid_.rows.cells}) {
      update.rows = Range{rows.first + turn, rows.count}.overlap({0, grid_.rows.cells});
      if (update.rows.count > 0) scheme_.advance(cpu_, update);
    }
  }

  device::Device& cpu_;
  const Scheme& scheme_;
  const Grid& grid_;
  const RelayShape& shape_;
  const Relay& relay_;
  int64_t stages_;
  size_t plane_bytes_;
  std::byte* rings_;
  std::vector<CornerMemory> corners_;  // For each stage.
  int64_t first_cached_row_ = 0;
};

}  // namespace

size_t RelayShape::cached_bytes(const Scheme& scheme) const {
  return (steps * scheme.stages() - 1) * planes_in_ring(scheme.grid()) * cached_plane_bytes(scheme, *this);
}

size_t RelayShape::workspace_bytes(const Scheme& scheme, Range planes) const {
  const GridAxis& axis = scheme.grid().planes;
  const Range computed = widened(planes, rim(scheme), axis);
  size_t for_scheme = 0;
  for (int64_t plane = computed.first; plane < computed.end(); ++plane)
    for_scheme = std::max(for_scheme, scheme.workspace_bytes({axis.resolve(plane).index, 1}));
  return threads * round_up(corner_bytes(scheme, *this) + cached_bytes(scheme) + for_scheme, kPageBytes);
}

void run_relay(device::Device& cpu, const Scheme& scheme, const RelayShape& shape, const Relay& relay) {
  const int64_t all_rows = scheme.grid().rows.cells;
  const tiles::Tiling rows = tiles::Tiling::balanced(all_rows, cuts_rows(scheme, shape) ? shape.block_rows : all_rows);
  const std::vector<Range> planes =
      parts_of_equal_effort(scheme, relay.planes, ceil_div<int64_t>(shape.threads, rows.count()));
  const size_t bytes_each = shape.workspace_bytes(scheme, relay.planes) / shape.threads;
  std::atomic<int64_t> next = 0;
  device::cpu::share_out(shape.threads, device::cpu::kLeastSharedWork, [&](int64_t thread, int64_t /*end*/) {
    Leg leg(cpu, scheme, shape, relay, relay.workspace + thread * bytes_each);
    for (int64_t block = next++; block < rows.count() * std::ssize(planes); block = next++)
      leg.run(planes[block / rows.count()], rows[block % rows.count()]);
  });
}

}  // namespace spillway::grid
