#include "datasets/catalog/shards.h"

#include <bit>
#include <deque>
#include <mutex>

#include "datasets/catalog/shard_labels.h"
#include "datasets/labels/variables.h"
#include "engine/core/box_copy.h"

namespace spillway::catalog {
namespace {

/// Whether `part` is one run of a box in C order.
bool is_one_run(const Box& part, const Box& box) {
  size_t axis = 0;
  while (axis < part.size() && part[axis].count == 1) ++axis;
  while (++axis < part.size()) {
    if (part[axis].count != box[axis].count) return false;
  }
  return true;
}

/// Whether the array is itself a coordinate that all the files share, such as their latitudes.
bool is_shared_coordinate(const ShardSurvey& survey, const std::string& name) {
  const labels::Coordinate* const own = survey.info.shape.size() == 1 ? survey.notes.own_coordinate(0) : nullptr;
  if (!own || own->name != labels::base_name(name)) return false;
  // Samples that each file numbers anew are joined, like the arrays that lie along them.
  if (own->role() == labels::Role::other && !is_floating(own->values.type) && own->units().empty()) return false;
  return std::ranges::any_of(survey.coordinates, [&](const ShardCoordinate& parts) {
    return parts.first().name == own->name && !parts.varies;
  });
}

class JoinedArray final : public labels::StoredArray {
 public:
  JoinedArray(io::ArrayInfo info, ShardSurvey survey, ShardGrid grid)
      : labels::StoredArray(std::move(info), {grid.new_axes > 0 ? 1 : survey.costs.granule_rows, survey.costs.seekable,
                                              false, survey.costs.is_raw}),
        shards_(std::move(survey.shards)),
        workspaces_(survey.workspaces),
        grid_(std::move(grid)) {
    const std::optional<size_t> innermost = grid_.axes.back().within;
    for (const Shard& shard : shards_) {
      if (element_count(std::span(shard.shape).first(innermost.value_or(0))) > 1)
        most_staged_ = std::max(most_staged_, element_count(shard.shape));
    }
  }

  size_t box_workspace_bytes(int64_t elements) const override {
    return staging_bytes(elements) + workspaces_[std::bit_width<uint64_t>(std::max<int64_t>(elements, 1) - 1)];
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    Box steps;
    for (const ShardAxis& along : grid_.axes) {
      const auto step_of = [&](int64_t place) {
        return std::ranges::upper_bound(along.ends, place) - along.ends.begin();
      };
      const int64_t first = step_of(box[along.axis].first);
      steps.push_back({first, step_of(box[along.axis].end() - 1) + 1 - first});
    }
    if (volume_of(box) == 0) return;
    for_each_cell(steps, Shape(steps.size(), 1), [&](const Box& step) { read_part(step, box, out, workspace); });
  }

 private:
  size_t staging_bytes(int64_t elements) const {
    return round_up(std::min(elements, most_staged_) * size_of(info().type), kPageBytes);
  }

  /// Reads what the file at one step of the grid has of `box`.
  void read_part(const Box& step, const Box& box, Bytes out, Bytes workspace) {
    Box part = box;
    Box in_file = box;
    size_t cell = 0;
    for (size_t index = 0; index < step.size(); ++index) {
      const ShardAxis& along = grid_.axes[index];
      const int64_t number = step[index].first;
      const int64_t first = number == 0 ? 0 : along.ends[number - 1];
      in_file[along.axis] = part[along.axis] = box[along.axis].overlap({first, along.ends[number] - first});
      in_file[along.axis].first -= first;
      cell += number * along.stride;
    }
    in_file.erase(in_file.begin(), in_file.begin() + static_cast<ptrdiff_t>(grid_.new_axes));
    const size_t element = size_of(info().type);
    const size_t bytes = volume_of(part) * element;
    if (is_one_run(part, box))
      return read_shard(grid_.files[cell], in_file, {part_of(out.data(), box, part, element).data, bytes}, workspace);
    read_shard(grid_.files[cell], in_file, workspace.first(bytes), workspace.subspan(staging_bytes(volume_of(part))));
    copy_overlap(workspace.data(), part, out.data(), box, element);
  }

  void read_shard(size_t file, const Box& box, Bytes out, Bytes workspace) {
    const std::shared_ptr<labels::StoredArray> shard = opened(file);
    const size_t count = volume_of(box);
    const ElementType stored = shard->info().type;
    const ElementType wanted = info().type;
    shard->read_box(box, out.first(count * size_of(stored)), workspace);
    const labels::Conversion& change = shards_[file].to_common_units;
    if (stored == wanted && change.is_identity()) return;
    if (is_floating(wanted)) {
      return labels::widen_in_place(out, count, stored, wanted, [&](std::span<double> values) {
        if (change.is_identity()) return;
        for (double& value : values) value = static_cast<double>(change(value));
      });
    }
    for (size_t index = count; index-- > 0;)
      labels::store_number(wanted, labels::load_number(stored, &out[index * size_of(stored)]),
                           &out[index * size_of(wanted)]);
  }

  std::shared_ptr<labels::StoredArray> opened(size_t file) {
    constexpr size_t kMostOpen = 8;
    const std::lock_guard lock(mutex_);
    for (const auto& [number, array] : recent_) {
      if (number == file) return array;
    }
    const Shard& shard = shards_[file];
    shard.stamp.require_unchanged(sys::FileStamp::of(shard.path), shard.path);
    if (recent_.size() == kMostOpen) recent_.pop_front();
    std::shared_ptr<labels::StoredArray> array = shard.open();
    if (array->info().shape != shard.shape || size_of(array->info().type) > size_of(info().type))
      sys::refuse_changed_input(shard.path, "changed");
    return recent_.emplace_back(file, std::move(array)).second;
  }

  std::vector<Shard> shards_;
  std::array<size_t, 64> workspaces_;
  ShardGrid grid_;
  int64_t most_staged_ = 0;  // The largest file whose values are not one run of the joined array.
  std::mutex mutex_;
  std::deque<std::pair<size_t, std::shared_ptr<labels::StoredArray>>> recent_;
};

}  // namespace

std::shared_ptr<labels::StoredArray> join_shards(const ShardPattern& pattern, memory::Host& host) {
  ShardSurvey survey = pattern.paths.size() > 1 ? survey_shards(pattern, host) : ShardSurvey();
  if (survey.shards.size() < 2 || is_shared_coordinate(survey, pattern.name))
    return pattern.open(survey.shards.empty() ? pattern.paths[0] : survey.shards[0].path, pattern.wholes);
  ShardGrid grid = arrange_shards(survey, pattern.are_members);
  labels::ArrayNotes notes = join_notes(survey, grid, pattern.text);
  for (ShardAxis& along : grid.axes) along.key = nullptr;  // The survey ends here.
  io::ArrayInfo info = survey.info;
  info.label = pattern.text + (pattern.name.empty() ? "" : ":" + pattern.name);
  info.shape = grid.shape;
  auto joined = std::make_shared<JoinedArray>(std::move(info), std::move(survey), std::move(grid));
  joined->notes = std::move(notes);
  return joined;
}

}  // namespace spillway::catalog
