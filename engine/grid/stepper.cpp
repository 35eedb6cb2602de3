#include "engine/grid/stepper.h"

#include <cstring>
#include <set>

namespace spillway {
namespace {

template <class Real>
void initialize_slab(const Scheme& scheme, Range planes, Real* slab) {
  constexpr int64_t kBandCells = 16384;
  const Grid& grid = scheme.grid();
  const int64_t columns = grid.columns.cells;
  const Tiling bands{grid.rows.cells, ceil_div(kBandCells, columns)};
  std::vector<double> values;
  for (int64_t plane = planes.first; plane < planes.end(); ++plane, slab += grid.plane_stride) {
    for (int64_t band = 0; band < bands.count(); ++band) {
      const Range rows = bands[band];
      values.assign(grid.variables * rows.count * columns, 0);
      scheme.initialize(plane, rows, values);
      for (int64_t line = 0; line < grid.variables * rows.count; ++line) {
        Real* const out = slab + grid.line_offset(rows.first + line % rows.count, static_cast<int>(line / rows.count));
        std::copy_n(&values[line * columns], columns, out);
        grid.fill_ghosts(out, 0, columns);
      }
    }
  }
}

/// Calls `visitor(offset)` for each line of a slab, in the order in which they are stored.
template <class Visitor>
void for_each_line(const Grid& grid, int64_t planes, Visitor visitor) {
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t line = 0; line < grid.rows.cells * grid.variables; ++line)
      visitor(plane * grid.plane_stride + grid.line_offset(0) + line * grid.line_stride);
  }
}

/// The packed lines are read into the end of the slab, from where each moves forwards to its place.
template <class Real>
void unpack_slab(const Grid& grid, Range planes, const Stepper::LineSource& source, Bytes slab) {
  Bytes packed = slab.last(planes.count * grid.packed_plane_bytes());
  source(planes, packed);
  const size_t line_bytes = grid.columns.cells * sizeof(Real);
  for_each_line(grid, planes.count, [&](int64_t offset) {
    Real* const line = reinterpret_cast<Real*>(slab.data()) + offset;
    std::memmove(line, packed.data(), line_bytes);
    grid.fill_ghosts(line, 0, grid.columns.cells);
    packed = packed.subspan(line_bytes);
  });
}

}  // namespace

void SlabLook::on_host(TaskLabel label, Body body, Turnstile* order, size_t workspace_bytes) const {
  label.effort.points = planes().count;
  std::vector<Access> accesses = reads_;
  if (order) accesses.push_back(order->turn().access());
  const Tile workspace(queue_, workspace_bytes);
  accesses.push_back({workspace.id(), Mode::overwrite});
  const auto run = [&slabs = slabs_, slab = slab_, body = std::move(body), workspace_bytes](const TaskContext& task) {
    body(slabs.window(slab, task), {task.tile(task.accesses.size() - 1), workspace_bytes});
  };
  queue_.submit(std::make_unique<Task>(Task{label, TaskKind::host, std::move(accesses), run}));
}

Stepper::Stepper(TaskQueue& queue, const Scheme& scheme, const Slabs& slabs, const Skew& skew)
    : queue_(queue),
      scheme_(scheme),
      slabs_(slabs),
      skew_(skew),
      constants_(queue, scheme.constants().size(),
                 [tables = scheme.constants()](Bytes out) { std::copy(tables.begin(), tables.end(), out.begin()); }),
      levels_(1) {
  reset_alarm();
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    levels_[0].slabs[slab].tile = Tile(queue, slabs.bytes(slab), [&scheme, planes = slabs.planes(slab)](Bytes out) {
      visit_real(scheme.grid().type,
                 [&]<class Real>(Real) { initialize_slab(scheme, planes, reinterpret_cast<Real*>(out.data())); });
    });
  }
}

void Stepper::restore(int64_t steps_done, const LineSource& source) {
  steps_reported_ = steps_done_ = steps_done;
  for (int64_t slab = 0; slab < slabs_.count(); ++slab) {
    levels_[0].slabs[slab].tile =
        Tile(queue_, slabs_.bytes(slab), [&grid = slabs_.grid(), planes = slabs_.planes(slab), source](Bytes out) {
          visit_real(grid.type, [&]<class Real>(Real) { unpack_slab<Real>(grid, planes, source, out); });
        });
  }
}

void Stepper::pack_lines(const char* name, Turnstile& order, const std::function<void(ConstBytes)>& sink) {
  const Grid& grid = slabs_.grid();
  for (int64_t slab = 0; slab < slabs_.count(); ++slab) {
    const int64_t planes = slabs_.planes(slab).count;
    const auto pack = [&grid, planes, sink](View<const std::byte> state, View<std::byte> packed,
                                            View<std::byte> /*turn*/) {
      const size_t line_bytes = grid.columns.cells * size_of(grid.type);
      std::byte* end = packed.data;
      for_each_line(grid, planes, [&](int64_t offset) {
        end = std::copy_n(state.data + offset * size_of(grid.type), line_bytes, end);
      });
      sink({packed.data, end});
    };
    const Tile workspace(queue_, slabs_.bytes(slab));
    queue_.on_host({name, {.points = planes}}, pack, levels_[0].slabs.at(slab).tile.read<std::byte>(),
                   workspace.overwrite<std::byte>(), order.turn());
  }
}

void Stepper::reset_alarm() {
  alarm_ = Tile(queue_, sizeof(Alarm::Code), [](Bytes out) { std::memcpy(out.data(), &Alarm::kSilent, out.size()); });
  steps_reported_ = steps_done_;
}

void Stepper::place_on_device() {
  for (int64_t slab = 0; slab < slabs_.count(); ++slab) {
    queue_.compute(
        "place", [](Device&, View<const std::byte>) {}, levels_[0].slabs.at(slab).tile.read<std::byte>());
  }
}

void Stepper::lay_out_levels(int64_t steps, const std::vector<Observer>& observers) {
  const int64_t stages = scheme_.stages();
  const auto stages_before = [&](const Observer& observer) { return (observer.after_step - steps_done_) * stages; };
  for (int64_t done = 0;;) {
    int64_t next = std::min(steps * stages, done + (skew_.relay ? skew_.relay->steps * stages : 1));
    for (const Observer& observer : observers) {
      if (stages_before(observer) == done) levels_.back().observers.push_back(&observer);
      if (stages_before(observer) > done) next = std::min(next, stages_before(observer));
    }
    if (next == done) return;
    levels_.push_back({.stages_done = done = next});
  }
}

int64_t Stepper::turn() const { return slabs_.grid().planes.boundary == Boundary::periodic ? slabs_.reach() : 0; }

void Stepper::submit_group(Range fronts, Range levels, std::span<const double> step_lengths) {
  std::vector<int64_t> relayed;
  for (int64_t front = fronts.first; front < fronts.end(); ++front) {
    for (int64_t level = levels.first; level < levels.end(); ++level) {
      const int64_t place = front - (slabs_.reach() + turn()) * level;
      if (place < 0 || place >= slabs_.count()) continue;
      const int64_t slab = (place + turn() * (level + 1)) % slabs_.count();
      show_to_observers(level, slab);
      if (level < last_level()) skew_.relay ? relayed.push_back(slab) : submit_stage(level, slab, step_lengths);
    }
  }
  if (!relayed.empty()) submit_relay(levels.first, relayed, step_lengths);
}

void Stepper::submit_pass(std::span<const double> step_lengths, const std::vector<Observer>& observers) {
  lay_out_levels(std::ssize(step_lengths), observers);

  const int64_t group_levels = skew_.relay ? 1 : skew_.steps_per_group * scheme_.stages();
  for (int64_t run = 0; run < slabs_.count() + (slabs_.reach() + turn()) * last_level(); run += skew_.run_slabs) {
    for (int64_t group = 0; group <= last_level(); group += group_levels)
      submit_group({run, skew_.run_slabs}, Range{group, group_levels}.overlap({0, last_level() + 1}), step_lengths);
  }

  steps_done_ += std::ssize(step_lengths);
  levels_.erase(levels_.begin(), levels_.end() - 1);
  levels_[0] = {.slabs = std::move(levels_[0].slabs)};
}

std::vector<Access> Stepper::reads_of(int64_t level, std::span<const int64_t> slabs) const {
  std::vector<Access> reads;
  reads.reserve(slabs.size() + 5);
  for (const int64_t slab : slabs) reads.push_back({levels_[level].slabs.at(slab).tile.id(), Mode::read});
  return reads;
}

void Stepper::show_to_observers(int64_t level, int64_t slab) const {
  for (const Observer* observer : levels_[level].observers)
    observer->look({queue_, slabs_, slab, reads_of(level, slabs_.neighbours(slab))});
}

Alarm::Code Stepper::watched_level(int64_t level) const {
  return (steps_done_ - steps_reported_) * scheme_.stages() + levels_[level].stages_done;
}

void Stepper::submit_stage(int64_t level, int64_t slab, std::span<const double> step_lengths) {
  const auto stage = static_cast<int>(level % scheme_.stages());
  const std::vector<int64_t> neighbours = slabs_.neighbours(slab);
  std::vector<Access> accesses = reads_of(level, neighbours);
  const Tile& out = levels_[level + 1].slabs[slab].tile = Tile(queue_, slabs_.bytes(slab));
  const size_t start = accesses.size();
  accesses.insert(accesses.end(), {{levels_[level - stage].slabs.at(slab).tile.id(), Mode::read},
                                   {out.id(), Mode::overwrite},
                                   {constants_.id(), Mode::read},
                                   {alarm_.id(), Mode::update}});
  Tile workspace;
  if (const size_t bytes = scheme_.workspace_bytes(slabs_.planes(slab)); bytes > 0) {
    workspace = Tile(queue_, bytes);
    accesses.push_back({workspace.id(), Mode::overwrite});
  }

  const auto advance = [&scheme = scheme_, &slabs = slabs_, slab, start, watched = watched_level(level), stage,
                        dt = step_lengths[level / scheme_.stages()]](const TaskContext& task) {
    scheme.advance(task.device, {.previous = slabs.window(slab, task),
                                 .rows = {0, slabs.grid().rows.cells},
                                 .start = task.tile(start),
                                 .out = task.tile(start + 1),
                                 .constants = task.tile(start + 2),
                                 .workspace = task.accesses.size() > start + 4 ? task.tile(start + 4) : nullptr,
                                 .alarm = {task.tile<Alarm::Code>(start + 3), watched},
                                 .stage = stage,
                                 .dt = dt});
  };
  const Grid& grid = slabs_.grid();
  const Effort effort{.points = slabs_.planes(slab).count * grid.plane_stride};
  queue_.submit(std::make_unique<Task>(Task{{"stencil", effort}, TaskKind::compute, std::move(accesses), advance}));
  for (const int64_t neighbour : neighbours) count_read(level, neighbour);
  if (stage > 0) count_read(level - stage, slab);
}

void Stepper::submit_relay(int64_t level, const std::vector<int64_t>& run, std::span<const double> step_lengths) {
  std::vector<int64_t> reached;
  Range planes{slabs_.planes(run.front()).first, 0};
  for (const int64_t slab : run) {
    std::ranges::copy(slabs_.neighbours(slab), std::back_inserter(reached));
    planes.count += slabs_.planes(slab).count;
  }
  const std::set<int64_t> distinct(reached.begin(), reached.end());
  const std::vector<int64_t> sources(distinct.begin(), distinct.end());
  std::vector<Access> accesses = reads_of(level, sources);
  for (const int64_t slab : run) {
    const Tile& out = levels_[level + 1].slabs[slab].tile = Tile(queue_, slabs_.bytes(slab));
    accesses.push_back({out.id(), Mode::overwrite});
  }
  const RelayShape shape = skew_.relay.value();
  const Tile workspace(queue_, shape.workspace_bytes(scheme_, planes));
  accesses.insert(accesses.end(),
                  {{constants_.id(), Mode::read}, {alarm_.id(), Mode::update}, {workspace.id(), Mode::overwrite}});

  const std::vector<double> steps(step_lengths.begin() + levels_[level].stages_done / scheme_.stages(),
                                  step_lengths.begin() + levels_[level + 1].stages_done / scheme_.stages());
  const auto relay = [&scheme = scheme_, &slabs = slabs_, shape, sources, run, planes, steps,
                      watched = watched_level(level)](const TaskContext& task) {
    const GridAxis& axis = slabs.grid().planes;
    std::vector<const std::byte*> from;
    std::vector<std::byte*> to;
    for (int64_t plane = planes.first - shape.halo(scheme); plane < planes.end() + shape.halo(scheme); ++plane)
      from.push_back(slabs.find_plane(axis.resolve(plane).index, sources, task));
    for (int64_t plane = planes.first; plane < planes.end(); ++plane)
      to.push_back(slabs.find_plane(axis.resolve(plane).index, run, task, sources.size()));
    const size_t rest = sources.size() + run.size();
    run_relay(
        task.device, scheme, shape,
        {planes, from, to, steps, task.tile(rest), task.tile(rest + 2), {task.tile<Alarm::Code>(rest + 1), watched}});
  };
  const Effort effort{.points = planes.count * slabs_.grid().plane_stride * std::ssize(steps)};
  queue_.submit(std::make_unique<Task>(Task{{"stencil relay", effort}, TaskKind::compute, std::move(accesses), relay}));
  for (const int64_t slab : reached) count_read(level, slab);
}

void Stepper::count_read(int64_t level, int64_t slab) {
  const int64_t as_start = !skew_.relay && level % scheme_.stages() == 0 ? scheme_.stages() - 1 : 0;
  auto& slabs = levels_[level].slabs;
  if (++slabs.at(slab).reads == std::ssize(slabs_.neighbours(slab)) + as_start) slabs.erase(slab);
}

void Stepper::report_blow_up(Turnstile& order, std::function<void(const std::optional<BlowUp>&)> receiver) {
  const auto decode = [&scheme = scheme_, earlier_steps = steps_reported_, receiver = std::move(receiver)](
                          View<const Alarm::Code> alarm, View<std::byte> /*turn*/) {
    if (*alarm.data == Alarm::kSilent) return receiver(std::nullopt);
    const Grid& grid = scheme.grid();
    const auto level = static_cast<int64_t>(*alarm.data >> Alarm::kValueBits);
    const auto value = static_cast<int64_t>(*alarm.data & ((Alarm::Code{1} << Alarm::kValueBits) - 1));
    const int64_t cell = value / grid.variables;
    const int64_t line = cell / grid.columns.cells;
    receiver(BlowUp{earlier_steps + level / scheme.stages() + 1, static_cast<int>(value % grid.variables),
                    line / grid.rows.cells, line % grid.rows.cells, cell % grid.columns.cells});
  };
  queue_.on_host("check the state", decode, alarm_.read<Alarm::Code>(), order.turn());
  reset_alarm();  // Later steps get a new tile, and so need not wait for the receiver.
}

}  // namespace spillway
