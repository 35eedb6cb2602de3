#include "datasets/catalog/shards.h"

#include <cmath>
#include <deque>
#include <mutex>

#include "datasets/labels/cf_conventions.h"
#include "engine/core/refusal.h"
#include "engine/system/file.h"

namespace spillway::catalog {
namespace {

struct Shard {
  std::string path;
  sys::FileStamp stamp;
  int64_t rows;
  std::vector<double> places;  ///< Along the first axis; dates where it has them.
};

bool same_values(const std::vector<double>& a, const std::vector<double>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](double x, double y) { return std::abs(x - y) <= 1e-6 * std::abs(x); });
}

void require_alike(const labels::StoredArray& first, const labels::StoredArray& other) {
  const auto refuse_join = [&](const std::string& difference) {
    refuse("{} and {} cannot be joined, since {}; narrow the pattern to files that belong together", first.info().label,
           other.info().label, difference);
  };
  if (other.info().shape.empty() || first.info().row_shape() != other.info().row_shape()) {
    refuse_join(
        fmt::format("their shapes are {} and {}", format_shape(first.info().shape), format_shape(other.info().shape)));
  }
  const std::string units = first.notes.attributes.text("units");
  if (const std::string others = other.notes.attributes.text("units");
      labels::simplified(others) != labels::simplified(units))
    refuse_join(fmt::format("their units are '{}' and '{}'", units, others));
  if (first.notes.axes.size() != other.notes.axes.size()) refuse_join("only one has coordinates");
  for (size_t axis = 0; axis < first.notes.axes.size(); ++axis) {
    const labels::AxisLabel& mine = first.notes.axes[axis];
    const labels::AxisLabel& theirs = other.notes.axes[axis];
    const bool agree = axis > 0 ? same_values(mine.values, theirs.values)
                                : mine.values.empty() == theirs.values.empty() &&
                                      labels::dates_of(mine).empty() == labels::dates_of(theirs).empty() &&
                                      (!labels::dates_of(mine).empty() ||
                                       mine.attributes.text("units") == theirs.attributes.text("units"));
    if (!agree) refuse_join(fmt::format("their coordinates '{}' differ", mine.name));
  }
}

/// Sorts shards by time, and gives the joined first axis.
labels::AxisLabel order_shards(std::vector<Shard>& shards, labels::AxisLabel axis) {
  if (axis.values.empty()) return axis;
  const bool is_time = labels::role_of(axis) == labels::Role::time;
  if (is_time)
    std::ranges::stable_sort(shards, [](const Shard& a, const Shard& b) { return a.places[0] < b.places[0]; });
  if (!labels::dates_of(axis).empty()) {
    axis.attributes.texts["units"] = "seconds since 1970-01-01";
    axis.attributes.texts["calendar"] = "proleptic_gregorian";
  }
  axis.values.clear();
  for (size_t index = 0; index < shards.size(); ++index) {
    const Shard& shard = shards[index];
    if (index > 0 &&
        (is_time ? shard.places[0] <= axis.values.back()
                 : shard.places == shards[index - 1].places && labels::role_of(axis) != labels::Role::other)) {
      refuse("{} and {} overlap along '{}', so joining them would count values twice; narrow the pattern",
             shards[index - 1].path, shard.path, axis.name);
    }
    axis.values.insert(axis.values.end(), shard.places.begin(), shard.places.end());
  }
  return axis;
}

class JoinedArray final : public labels::StoredArray {
 public:
  JoinedArray(io::ArrayInfo info, io::ReadCosts costs, const std::vector<Shard>& shards, ShardOpener open,
              size_t workspace)
      : labels::StoredArray(std::move(info), costs), open_(std::move(open)), workspace_bytes_(workspace) {
    for (const Shard& shard : shards) {
      paths_.push_back(shard.path);
      stamps_.push_back(shard.stamp);
      ends_.push_back((ends_.empty() ? 0 : ends_.back()) + shard.rows);
    }
  }

  size_t box_workspace_bytes(int64_t /*elements*/) const override { return workspace_bytes_; }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    for (size_t index = std::ranges::upper_bound(ends_, box[0].first) - ends_.begin(); !out.empty(); ++index) {
      const int64_t first = index == 0 ? 0 : ends_[index - 1];
      Box part = box;
      part[0] = box[0].overlap({first, ends_[index] - first});
      part[0].first -= first;
      const size_t count = element_count(shape_of(part));
      const std::shared_ptr<labels::StoredArray> shard = opened(index);
      const ElementType stored = shard->info().type;
      shard->read_box(part, out.first(count * size_of(stored)), workspace);
      if (stored != info().type) labels::widen_in_place(out, count, stored, info().type);
      out = out.subspan(count * size_of(info().type));
    }
  }

 private:
  std::shared_ptr<labels::StoredArray> opened(size_t index) {
    constexpr size_t kMostOpen = 8;
    const std::lock_guard lock(mutex_);
    for (const auto& [number, shard] : recent_) {
      if (number == index) return shard;
    }
    stamps_[index].require_unchanged(sys::FileStamp::of(paths_[index]), paths_[index]);
    if (recent_.size() == kMostOpen) recent_.pop_front();
    return recent_.emplace_back(index, open_(paths_[index])).second;
  }

  ShardOpener open_;
  size_t workspace_bytes_;
  std::vector<std::string> paths_;
  std::vector<sys::FileStamp> stamps_;
  std::vector<int64_t> ends_;
  std::mutex mutex_;
  std::deque<std::pair<size_t, std::shared_ptr<labels::StoredArray>>> recent_;
};

}  // namespace

std::shared_ptr<labels::StoredArray> join_shards(const std::string& label, const std::vector<std::string>& paths,
                                                 ShardOpener open) {
  constexpr int64_t kUsualRead = 1 << 16;
  std::shared_ptr<labels::StoredArray> first = open(paths[0]);
  if (paths.size() == 1) return first;
  io::ArrayInfo info{label, first->info().shape, first->info().type, first->info().is_boolean};
  io::ReadCosts costs = first->costs();
  size_t workspace = kPageBytes;
  std::vector<Shard> shards;
  for (const std::string& path : paths) {
    const sys::FileStamp stamp = sys::FileStamp::of(path);
    const std::shared_ptr<labels::StoredArray> shard = open(path);
    if (shard->info().rows() == 0) continue;
    require_alike(*first, *shard);
    if (shard->info().type != info.type) info.type = ElementType::f64;
    costs.seekable = costs.seekable && shard->costs().seekable;
    workspace = std::max(workspace, shard->box_workspace_bytes(kUsualRead));
    const labels::AxisLabel axis = shard->notes.axes.empty() ? labels::AxisLabel() : shard->notes.axes[0];
    shards.push_back(
        {path, stamp, shard->info().rows(), labels::dates_of(axis).empty() ? axis.values : labels::dates_of(axis)});
  }
  labels::ArrayNotes notes = first->notes;
  if (!notes.axes.empty()) notes.axes[0] = order_shards(shards, notes.axes[0]);
  info.shape[0] = 0;
  for (const Shard& shard : shards)
    info.shape[0] += notes.shards.emplace_back(labels::ShardNote{shard.path, shard.rows}).rows;
  auto joined = std::make_shared<JoinedArray>(std::move(info), costs, shards, std::move(open), workspace);
  joined->notes = std::move(notes);
  return joined;
}

}  // namespace spillway::catalog
