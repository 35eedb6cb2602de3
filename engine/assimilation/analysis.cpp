#include "engine/assimilation/analysis.h"

#include <algorithm>
#include <cstring>

#include "engine/assimilation/transform_loops.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::assimilation {
namespace {

using expression::Piece;
using schedule::Tile;

// With these, the tables that steer a kernel are small enough for a dry run to fill them.
constexpr int64_t kMostBlockRows = 2048;
constexpr int64_t kMostPointsInLaunch = 16384;

void write_rules(Bytes out) {
  static const auto rules = [] {
    std::array<InverseRootRule, InverseRootRule::kCount> all{};
    for (int number = 0; number < InverseRootRule::kCount; ++number) all[number] = InverseRootRule::numbered(number);
    return all;
  }();
  std::memcpy(out.data(), rules.data(), sizeof rules);
}

/// Calls `visitor(place)` in C order for each point of a box.
template <class Visitor>
void for_each_place(const Field& field, const Box& box, Visitor visitor) {
  Shape index;
  for (const Range range : box) index.push_back(range.first);
  for (size_t axis = box.size(); axis > field.first_placed_axis;) {
    visitor(field.place_of(index));
    for (axis = box.size(); axis > field.first_placed_axis && ++index[axis - 1] == box[axis - 1].end(); --axis)
      index[axis - 1] = box[axis - 1].first;
  }
}

/// A tile of `count` entries, for which `entry(number)` is asked whenever it is needed. It has room for one at least.
template <class Entry>
Tile table_of(schedule::TaskQueue& queue, Range numbers, Entry entry) {
  using Row = decltype(entry(0));
  return {queue, std::max<int64_t>(numbers.count, 1) * sizeof(Row), [=](Bytes out) {
            for (int64_t i = 0; i < numbers.count; ++i)
              reinterpret_cast<Row*>(out.data())[i] = entry(numbers.first + i);
          }};
}

Tile zeros(schedule::TaskQueue& queue, int64_t doubles) {
  return table_of(queue, {0, doubles}, [](int64_t) { return 0.0; });
}

}  // namespace

Analysis::Analysis(schedule::TaskQueue& queue, const Network& network, std::span<const Field> fields,
                   const AnalysisSettings& settings, const AnalysisRoom& room, std::vector<Shape> units)
    : queue_(queue),
      network_(network),
      fields_(fields),
      settings_(settings),
      room_(room),
      members_(static_cast<int32_t>(fields[0].shape[0])),
      cut_{network.size(), std::clamp<int64_t>(room.tile_elements / members_, 64, kMostBlockRows)},
      rules_(queue, InverseRootRule::kCount * sizeof(InverseRootRule), write_rules) {
  units.resize(fields.size());
  for (size_t field = 0; field < fields.size(); ++field)
    interpolators_.emplace_back(network, cut_, fields[field], field,
                                fields[field].cell(room.tile_elements, units[field]));
  for (int64_t block = 0; block < cut_.count(); ++block) {
    measurements_.push_back(table_of(queue, cut_[block], [&network](int64_t one) {
      return Measurement{network[one].value, network[one].sd};
    }));
  }
  clear_blocks();
}

void Analysis::clear_blocks() {
  blocks_.clear();
  for (int64_t block = 0; block < cut_.count(); ++block) blocks_.push_back(zeros(queue_, cut_[block].count * members_));
}

void Analysis::draw_errors(RandomStream noise) {
  for (int64_t block = 0; block < cut_.count(); ++block) {
    measurements_[block] = table_of(queue_, cut_[block], [&network = network_, noise](int64_t one) {
      return Measurement{network[one].sd * noise.normal(one), network[one].sd};
    });
  }
}

void Analysis::observe_truth(size_t field, const FieldReader& read) {
  interpolators_[field].for_each_observed_box(queue_, [&](Box box) {
    box[0] = {0, 1};
    interpolators_[field].add(read(box), [&](int64_t block) {
      return measurements_[block].update<double>(sizeof(Measurement) / sizeof(double));
    });
  });
}

void Analysis::add_to_blocks(size_t field, const Piece& piece) {
  interpolators_[field].add(piece, [&](int64_t block) { return blocks_[block].update<double>(members_); });
}

void Analysis::observe(size_t field, const FieldReader& read) {
  interpolators_[field].for_each_observed_box(queue_, [&](const Box& box) { add_to_blocks(field, read(box)); });
}

Piece Analysis::compare(int64_t block) {
  Piece findings(queue_, {cut_[block], {0, sizeof(Finding) / sizeof(double)}}, ElementType::f64);
  tiles::submit_kernel<Compare>(queue_, {1, cut_[block].count}, members_, blocks_[block].read<double>(members_),
                                measurements_[block].read<Measurement>(), findings.write<Finding>());
  return findings;
}

void Analysis::compare_background(const FindingTaker& take) {
  for (int64_t block = 0; block < cut_.count(); ++block) {
    const Piece findings = compare(block);
    const int64_t rows = cut_[block].count;
    const Tile& scaled = scaled_.emplace_back(queue_, rows * (members_ + 1) * sizeof(double));
    tiles::submit_kernel<ScaleAnomalies>(
        queue_, {rows, members_ + 1}, ScaleAnomalies::Settings{members_, settings_.gross_error},
        blocks_[block].read<double>(members_), measurements_[block].read<Measurement>(), findings.read<Finding>(),
        scaled.overwrite<double>(members_ + 1));
    blocks_[block] = Tile();
    take(findings);
  }
  clear_blocks();
}

void Analysis::compare_analysis(const FindingTaker& take) {
  scaled_.clear();
  for (int64_t block = 0; block < cut_.count(); ++block) take(compare(block));
}

void Analysis::transform(size_t field, const FieldReader& read, const std::function<void(const Piece&)>& take) {
  const Field& own = fields_[field];
  const Shape& cell = interpolators_[field].cell();
  int64_t turn = 0;
  expression::repeat_for_cells(queue_, whole_box(own.shape), cell, [&](const Box& box) {
    queue_.on_rank(turn++, [&] {
      const Piece background = read(box);
      Piece analysis(queue_, box, background.type());
      Shape launch = shape_of(box);
      const int64_t at_point = element_count(std::span(launch).first(own.first_placed_axis));
      std::fill(launch.begin() + static_cast<int64_t>(own.first_placed_axis), launch.end(), 1);
      launch = grown_cell(launch, shape_of(box), at_point * kMostPointsInLaunch);
      for_each_cell(whole_box(shape_of(box)), launch, [&](Box part) {
        for (size_t axis = 0; axis < part.size(); ++axis) part[axis].first += box[axis].first;
        transform_part(own, part, background, analysis);
      });
      add_to_blocks(field, analysis);
      take(analysis);
    });
  });
}

/// The rows of `scaled_` for some observations, which `observations` lists.
Tile Analysis::gather(const std::vector<int64_t>& numbers, const Tile& observations) {
  if (numbers.empty()) return zeros(queue_, 1);
  const int64_t width = members_ + 1;
  Tile gathered(queue_, numbers.size() * width * sizeof(double));
  for (auto first = numbers.begin(); first != numbers.end();) {
    const int64_t block = *first / cut_.edge;
    const auto end = std::lower_bound(first, numbers.end(), cut_[block].end());
    const int64_t done = first - numbers.begin();
    tiles::submit_kernel<GatherRows>(
        queue_, {end - first, width}, device::NoSettings(), observations.read<LocalObservation>().from(0, done),
        scaled_[block].read<double>(width),
        (done == 0 ? gathered.overwrite<double>(width) : gathered.update<double>(width)).from(done));
    first = end;
  }
  return gathered;
}

int64_t Analysis::points_at_once(int64_t points) const {
  constexpr int64_t kWarp = 32;
  const size_t bytes_each = LocalTransform<double>::room_for(members_) * sizeof(double);
  const int64_t group = queue_.device().gpu() ? kWarp : kCpuLanes;
  const int64_t most =
      queue_.device().gpu() ? static_cast<int64_t>(room_.kernel_bytes / 8 / bytes_each) / kWarp : room_.threads;
  return std::clamp<int64_t>(most, 1, ceil_div(points, group)) * group;
}

/// The tables are made again when their tasks come up, since thousands of those may be waiting outside the budget.
void Analysis::transform_part(const Field& field, const Box& part, const Piece& background, Piece& analysis) {
  Region region = Region::of_nothing();
  for_each_place(field, part, [&](const Place& place) { region.add(place); });
  const Network::Neighbourhood near = network_.near(region);
  const Box placed(part.begin() + static_cast<int64_t>(field.first_placed_axis), part.end());
  const int64_t count = volume_of(placed);
  const Tile points(queue_, count * sizeof(Place), [&field, part](Bytes out) {
    auto* next = reinterpret_cast<Place*>(out.data());
    for_each_place(field, part, [&](const Place& place) { *next++ = place; });
  });
  const Tile tree(queue_, (near.tree.size() + 1) * sizeof(TreeNode), [&network = network_, region](Bytes out) {
    std::ranges::copy(network.near(region).tree, reinterpret_cast<TreeNode*>(out.data()));
  });
  const auto list = [&network = network_, region, rows = cut_.edge](Bytes out) {
    auto* next = reinterpret_cast<LocalObservation*>(out.data());
    for (const int64_t one : network.near(region).observations)
      *next++ = {network[one].place, static_cast<double>(one % rows)};
  };
  const Tile observations(queue_, (near.observations.size() + 1) * sizeof(LocalObservation), list);
  const Tile scaled = gather(near.observations, observations);

  const expression::Placing placing = background.placing(part);
  const int64_t value_stride = placing.steps[field.first_placed_axis - 1];
  const TransformWork::Settings settings{network_.localization(),
                                         settings_.inflation,
                                         background.type() == ElementType::f64,
                                         members_,
                                         std::ssize(near.tree),
                                         count,
                                         placing.steps[0] / value_stride,
                                         value_stride,
                                         placing.steps[0]};
  const int64_t at_once = points_at_once(count);
  const Tile room(queue_, at_once * LocalTransform<double>::room_for(members_) * sizeof(double));
  const auto run = [settings, at_once](device::Device& device, auto places, auto nodes, auto listed, auto rows,
                                       auto rules, auto from, auto to, device::View<double> spare) {
    transform_points(device,
                     {places.data, nodes.data, listed.data, rows.data, rules.data, from.data, to.data, settings},
                     spare.data, at_once);
  };
  const auto skipped = static_cast<int64_t>(placing.first * size_of(background.type()));
  queue_.compute({"local transform", {.points = count, .subject = &field, .variant = settings.values}}, run,
                 points.read<Place>(), tree.read<TreeNode>(), observations.read<LocalObservation>(),
                 scaled.read<double>(), rules_.read<InverseRootRule>(), background.read<std::byte>().from(0, skipped),
                 analysis.write<std::byte>().from(0, skipped), room.overwrite<double>());
}

}  // namespace spillway::assimilation
