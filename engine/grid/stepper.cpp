#include "engine/grid/stepper.h"

#include "engine/schedule/collectives.h"

namespace spillway::grid {

schedule::Tile SlabLook::on_host(schedule::TaskLabel label, Body body, schedule::Turnstile* order,
                                 size_t workspace_bytes) const {
  label.effort.points = planes().count;
  std::vector<schedule::Access> accesses = reads_;
  if (order) accesses.push_back(order->turn().access());
  schedule::Tile workspace(queue_, workspace_bytes);
  accesses.push_back({workspace.id(), schedule::Mode::overwrite});
  const auto run = [&slabs = slabs_, neighbours = neighbours_, body = std::move(body),
                    workspace_bytes](const schedule::TaskContext& task) {
    body(slabs.window(slabs.planes(neighbours[0]), neighbours, task),
         {task.tile(task.accesses.size() - 1), workspace_bytes});
  };
  queue_.submit({label, schedule::TaskKind::host, std::move(accesses), run});
  return workspace;
}

void Stepper::reset_alarm() {
  alarm_ = schedule::tile_holding(queue_, Alarm::kSilent);
  steps_reported_ = steps_done_;
}

void Stepper::place_on_device() {
  for (int64_t slab = territory_.own_slabs().first; territory_.owns(slab); ++slab) {
    queue_.compute(
        "place", [](device::Device&, device::View<const std::byte>) {},
        levels_[0].slabs.at(slab).tile.read<std::byte>());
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
    if (next == done) break;
    add_level(done = next);
  }
  const int64_t halo = slabs_.grid().halo;
  levels_.back().depth = levels_.back().observers.empty() ? 0 : halo;
  for (int64_t number = last_level(); number > 0; --number) {
    const Level& level = levels_[number];
    for (const Link& input : level.inputs) {
      Level& earlier = levels_[input.level];
      const int64_t further = skew_.relay ? (level.stages_done - earlier.stages_done) * halo : input.halo;
      earlier.depth = std::max(earlier.depth, level.depth + further);
    }
  }
}

void Stepper::add_level(int64_t stages_done) {
  const int64_t before = last_level();
  Level level{.stages_done = stages_done, .reach = levels_.back().reach};
  if (skew_.relay) {
    level.inputs = {{before, slabs_.halo()}};
  } else {
    const int64_t stage = before % scheme_.stages();
    for (const Stage::Input& input : stages_[stage].inputs)
      level.inputs.push_back({before - stage + input.level, input.halo});
  }
  for (const Link& input : level.inputs) {
    level.reach = std::max(level.reach, levels_[input.level].reach + slabs_.reach(input.halo));
    levels_[input.level].readers.push_back({before + 1, input.halo});
  }
  levels_.push_back(std::move(level));
}

/// Neighbouring ranks go opposite ways, so each begins beside planes that the other finished a whole pass ago.
Stepper::Course Stepper::choose_course() const {
  Range slabs = territory_.slabs_within(levels_[0].depth);
  const bool ends_meet = slabs.count + slabs_.reach() > slabs_.count();
  const bool is_ring = slabs_.grid().planes.boundary == Boundary::periodic && ends_meet;
  if (is_ring) slabs.count = slabs_.count();
  return {slabs, queue_.rank().number % 2 == 1, is_ring};
}

int64_t Stepper::reach_after(int64_t level) const {
  return level < last_level() ? levels_[level + 1].reach : levels_[level].reach + slabs_.reach();
}

int64_t Stepper::lag_of(const Course& course, int64_t level) const {
  return (reach_after(level) - reach_after(0)) * (course.is_ring ? 2 : 1);
}

std::vector<Range> Stepper::groups_of_levels() const {
  const int64_t most = skew_.relay ? 1 : skew_.steps_per_group * scheme_.stages();
  std::vector<Range> groups;
  for (int64_t level = 0; level <= last_level(); ++level) {
    if (level % most == 0 || stages_[level % scheme_.stages()].breaks(skew_.breaks)) groups.push_back({level, 0});
    ++groups.back().count;
  }
  return groups;
}

void Stepper::exchange_halos() {
  const Rank rank = queue_.rank();
  const int64_t depth = levels_[0].depth;
  const auto plane_bytes = static_cast<int64_t>(slabs_.grid().plane_bytes());
  for (int taker = 0; taker < rank.count; ++taker) {
    const Territory theirs(slabs_, {taker, rank.count});
    const Range wanted = theirs.slabs_within(depth);
    for (int64_t place = wanted.first; place < wanted.end(); ++place) {
      const int64_t slab = place % slabs_.count();
      if (theirs.owns(slab) || (taker != rank.number && !territory_.owns(slab))) continue;
      const Range planes = theirs.planes_within(depth, slab);
      const int64_t skipped = (planes.first - slabs_.planes(slab).first) * plane_bytes;
      const bool is_incoming = taker == rank.number;
      schedule::Tile& tile = levels_[0].slabs[slab].tile;
      if (is_incoming) tile = schedule::Tile(queue_, slabs_.bytes(slab));
      queue_.message("halo", is_incoming ? territory_.owner_of(slab) : taker,
                     schedule::Operand<std::byte>{
                         tile.id(), is_incoming ? schedule::Mode::overwrite : schedule::Mode::read, 0, skipped},
                     planes.count * plane_bytes);
    }
  }
}

void Stepper::submit_group(const Course& course, Range fronts, Range levels, std::span<const double> step_lengths) {
  std::vector<int64_t> relayed;
  for (int64_t front = fronts.first; front < fronts.end(); ++front) {
    for (int64_t level = levels.first; level < levels.end(); ++level) {
      const int64_t place = front - lag_of(course, level);
      if (place < 0 || place >= course.slabs.count) continue;
      const int64_t along = (place + (course.is_ring ? reach_after(level) : 0)) % course.slabs.count;
      const int64_t slab =
          (course.is_reversed ? course.slabs.end() - 1 - along : course.slabs.first + along) % slabs_.count();
      if (territory_.owns(slab)) show_to_observers(level, slab);
      if (level == last_level() || planes_of(level + 1, slab).count <= 0) continue;
      skew_.relay ? relayed.push_back(slab) : submit_stage(level, slab, step_lengths);
    }
  }
  if (course.is_reversed) std::ranges::reverse(relayed);
  submit_relays(levels.first, relayed, step_lengths);
}

void Stepper::submit_pass(std::span<const double> step_lengths, const std::vector<Observer>& observers) {
  lay_out_levels(std::ssize(step_lengths), observers);
  if (!queue_.rank().is_alone()) exchange_halos();

  const Course course = choose_course();
  const std::vector<Range> groups = groups_of_levels();
  const int64_t fronts = course.slabs.count + lag_of(course, last_level());
  const int64_t run_slabs = skew_.breaks > 0 ? fronts : skew_.run_slabs;
  for (int64_t run = 0; run < fronts; run += run_slabs) {
    for (const Range levels : groups) submit_group(course, {run, run_slabs}, levels, step_lengths);
  }

  steps_done_ += std::ssize(step_lengths);
  levels_.erase(levels_.begin(), levels_.end() - 1);
  levels_[0] = {.slabs = std::move(levels_[0].slabs)};
  std::erase_if(levels_[0].slabs, [&](const auto& slab) { return !territory_.owns(slab.first); });
}

std::vector<int64_t> Stepper::neighbours_in(int64_t level, int64_t slab, int64_t halo) const {
  std::vector<int64_t> neighbours = slabs_.neighbours(slab, halo);
  std::erase_if(neighbours, [&](int64_t neighbour) { return planes_of(level, neighbour).count <= 0; });
  return neighbours;
}

std::vector<schedule::Access> Stepper::reads_of(int64_t level, std::span<const int64_t> slabs) const {
  std::vector<schedule::Access> reads;
  reads.reserve(slabs.size() + 5);
  for (const int64_t slab : slabs) reads.push_back({levels_[level].slabs.at(slab).tile.id(), schedule::Mode::read});
  return reads;
}

void Stepper::show_to_observers(int64_t level, int64_t slab) const {
  for (const Observer* observer : levels_[level].observers) {
    const std::vector<int64_t> neighbours = neighbours_in(level, slab, slabs_.halo());
    observer->look({queue_, slabs_, neighbours, reads_of(level, neighbours)});
  }
}

int64_t Stepper::count_readers(int64_t level, int64_t slab) const {
  int64_t readers = 0;
  for (const Link& reader : levels_[level].readers)
    readers += std::ssize(neighbours_in(reader.level, slab, reader.halo));
  return readers;
}

void Stepper::count_read(int64_t level, int64_t slab) {
  std::optional<int64_t>& left = levels_[level].slabs.at(slab).reads_left;
  left = (left ? *left : count_readers(level, slab)) - 1;
  if (left == 0) levels_[level].slabs.erase(slab);
}

void Stepper::report_blow_up(schedule::Turnstile& order, std::function<void(const std::optional<BlowUp>&)> receiver) {
  const auto decode = [&scheme = scheme_, earlier_steps = steps_reported_, stages = watched_stages(),
                       leads = queue_.rank().leads(),
                       receiver = std::move(receiver)](const std::vector<Alarm::Code>& alarms) {
    if (!leads) return;
    const Alarm::Code alarm = std::ranges::min(alarms);
    if (alarm == Alarm::kSilent) return receiver(std::nullopt);
    const Grid& grid = scheme.grid();
    const auto level = static_cast<int64_t>(alarm >> Alarm::kValueBits);
    const auto value = static_cast<int64_t>(alarm & ((Alarm::Code{1} << Alarm::kValueBits) - 1));
    const int64_t cell = value / grid.variables;
    const int64_t line = cell / grid.columns.cells;
    receiver(BlowUp{earlier_steps + level / stages + 1, static_cast<int>(value % grid.variables),
                    line / grid.rows.cells, line % grid.rows.cells, cell % grid.columns.cells});
  };
  schedule::show_all_ranks<Alarm::Code>(queue_, "check the state", alarm_, order, decode);
  reset_alarm();  // Later steps get a new tile, and so need not wait for the receiver.
}

}  // namespace spillway::grid
