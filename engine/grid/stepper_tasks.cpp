// The tasks that advance slabs: one stage of one slab, or a relay of several steps over a run of slabs.
#include <set>

#include "engine/core/lists.h"
#include "engine/grid/stepper.h"

namespace spillway::grid {
namespace {

/// Returns the place by which the task's body finds the tile.
size_t add_access(std::vector<schedule::Access>& accesses, const schedule::Tile& tile, schedule::Mode mode) {
  accesses.push_back({tile.id(), mode});
  return accesses.size() - 1;
}

/// A task's accesses to the slabs of one level, which follow each other.
struct Reading {
  int variables;
  uint32_t first;
  uint32_t count;
};

}  // namespace

size_t task_bulk_of(const Scheme& scheme) {
  size_t inputs = 0;
  for (int stage = 0; stage < scheme.stages(); ++stage) inputs = std::max(inputs, scheme.stage(stage).inputs.size());
  return ceil_div<size_t>(inputs, 2);
}

Alarm::Code Stepper::watched_level(int64_t level) const {
  const auto [steps, stage] = std::div(levels_[level].stages_done, int64_t{scheme_.stages()});
  return (steps_done_ - steps_reported_ + steps) * watched_stages() + std::min(stage, watched_stages() - 1);
}

void Stepper::submit_stage(int64_t level, int64_t slab, std::span<const double> step_lengths) {
  const auto number = static_cast<int>(level % scheme_.stages());
  const Stage& stage = stages_[number];
  const std::vector<Link>& links = levels_[level + 1].inputs;
  const Range planes = planes_of(level + 1, slab);
  std::vector<schedule::Access> accesses;
  std::vector<Reading> readings;
  std::vector<int64_t> sources;  // The slab of each of those accesses.
  for (const Link& link : links) {
    const std::vector<int64_t> neighbours = neighbours_in(link.level, slab, link.halo);
    readings.push_back({stages_[(link.level + scheme_.stages() - 1) % scheme_.stages()].variables,
                        static_cast<uint32_t>(sources.size()), static_cast<uint32_t>(neighbours.size())});
    std::ranges::copy(neighbours, std::back_inserter(sources));
    std::ranges::copy(reads_of(link.level, neighbours), std::back_inserter(accesses));
  }
  const schedule::Tile& out = levels_[level + 1].slabs[slab].tile =
      schedule::Tile(queue_, slabs_.holding(stage.variables).bytes(slab));
  const size_t result = add_access(accesses, out, schedule::Mode::overwrite);
  const size_t constants = add_access(accesses, constants_, schedule::Mode::read);
  const size_t alarm = add_access(accesses, alarm_, schedule::Mode::update);
  const size_t bytes = scheme_.workspace_bytes(planes);
  const schedule::Tile workspace = bytes > 0 ? schedule::Tile(queue_, bytes) : schedule::Tile();
  const size_t room = workspace ? add_access(accesses, workspace, schedule::Mode::overwrite) : 0;

  accesses.shrink_to_fit();  // Thousands of these tasks wait to be planned.

  const auto advance = [=, &scheme = scheme_, &slabs = slabs_, variables = stage.variables,
                        watched = watched_level(level),
                        dt = step_lengths[level / scheme_.stages()]](const schedule::TaskContext& task) {
    const std::vector<Window> inputs = collect(readings, [&](const Reading& reading) {
      return slabs.holding(reading.variables)
          .window(planes, {&sources[reading.first], reading.count}, task, reading.first);
    });
    scheme.advance(task.device, {.previous = inputs.front(),
                                 .rows = {0, slabs.grid().rows.cells},
                                 .start = inputs.back().slab,
                                 .out = slabs.holding(variables).find_plane(planes.first, {&slab, 1}, task, result),
                                 .constants = task.tile(constants),
                                 .workspace = bytes > 0 ? task.tile(room) : nullptr,
                                 .alarm = {task.tile<Alarm::Code>(alarm), watched},
                                 .stage = number,
                                 .dt = dt,
                                 .inputs = inputs.data()});
  };
  const schedule::Effort effort{.points = planes.count * slabs_.grid().plane_stride, .variant = std::ssize(links)};
  queue_.submit({{stage.name, effort}, schedule::TaskKind::compute, std::move(accesses), advance});
  for (size_t input = 0; input < links.size(); ++input) {
    for (const int64_t source : std::span(sources).subspan(readings[input].first, readings[input].count))
      count_read(links[input].level, source);
  }
}

/// One for each unbroken run of planes.
void Stepper::submit_relays(int64_t level, const std::vector<int64_t>& slabs, std::span<const double> step_lengths) {
  const auto is_gap = [&](int64_t before, int64_t after) {
    return planes_of(level + 1, before).end() % slabs_.grid().planes.cells != planes_of(level + 1, after).first;
  };
  for (auto first = slabs.begin(); first != slabs.end();) {
    const auto end = std::min(std::adjacent_find(first, slabs.end(), is_gap), slabs.end() - 1) + 1;
    submit_relay(level, {first, end}, step_lengths);
    first = end;
  }
}

void Stepper::submit_relay(int64_t level, const std::vector<int64_t>& run, std::span<const double> step_lengths) {
  std::vector<int64_t> reached;
  Range planes{planes_of(level + 1, run.front()).first, 0};
  for (const int64_t slab : run) {
    std::ranges::copy(neighbours_in(level, slab, slabs_.halo()), std::back_inserter(reached));
    planes.count += planes_of(level + 1, slab).count;
  }
  const std::set<int64_t> distinct(reached.begin(), reached.end());
  const std::vector<int64_t> sources(distinct.begin(), distinct.end());
  std::vector<schedule::Access> accesses = reads_of(level, sources);
  for (const int64_t slab : run) {
    const schedule::Tile& out = levels_[level + 1].slabs[slab].tile = schedule::Tile(queue_, slabs_.bytes(slab));
    accesses.push_back({out.id(), schedule::Mode::overwrite});
  }
  const RelayShape shape = skew_.relay.value();
  const schedule::Tile workspace(queue_, shape.workspace_bytes(scheme_, planes));
  const size_t constants = add_access(accesses, constants_, schedule::Mode::read);
  const size_t alarm = add_access(accesses, alarm_, schedule::Mode::update);
  const size_t room = add_access(accesses, workspace, schedule::Mode::overwrite);

  const std::vector<double> steps(step_lengths.begin() + levels_[level].stages_done / scheme_.stages(),
                                  step_lengths.begin() + levels_[level + 1].stages_done / scheme_.stages());
  const auto relay = [=, &scheme = scheme_, &slabs = slabs_,
                      watched = watched_level(level)](const schedule::TaskContext& task) {
    const GridAxis& axis = slabs.grid().planes;
    std::vector<const std::byte*> from;
    std::vector<std::byte*> to;
    for (int64_t plane = planes.first - shape.halo(scheme); plane < planes.end() + shape.halo(scheme); ++plane)
      from.push_back(slabs.find_plane(axis.resolve(plane).index, sources, task));
    for (int64_t plane = planes.first; plane < planes.end(); ++plane)
      to.push_back(slabs.find_plane(axis.resolve(plane).index, run, task, sources.size()));
    run_relay(
        task.device, scheme, shape,
        {planes, from, to, steps, task.tile(constants), task.tile(room), {task.tile<Alarm::Code>(alarm), watched}});
  };
  const schedule::Effort effort{.points = planes.count * slabs_.grid().plane_stride * std::ssize(steps)};
  queue_.submit({{"stencil relay", effort}, schedule::TaskKind::compute, std::move(accesses), relay});
  for (const int64_t slab : reached) count_read(level, slab);
}

}  // namespace spillway::grid
