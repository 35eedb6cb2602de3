#include "engine/assimilation/network.h"

#include <algorithm>
#include <tuple>

namespace spillway::assimilation {
namespace {

constexpr int64_t kMostInLeaf = 8;

/// The axis along which a region spans the most radii. The first wins where no radius is finite.
int longest_axis(const Region& region, const Localization& localization) {
  int longest = 0;
  double most = 0;
  for (int axis = 0; axis <= kLevel; ++axis) {
    const double span = localization.in_radii(axis, region.high[axis] - region.low[axis]);
    if (std::isfinite(span) && span > most) std::tie(longest, most) = std::pair(axis, span);
  }
  return longest;
}

/// It has no ties but of equal observations, so the order of a table's rows never changes a bit of an analysis.
auto sorting_key(const Observation& one, int axis) {
  return std::tie(one.place[axis], one.field, one.position, one.value, one.sd);
}

}  // namespace

Network::Network(std::vector<Observation> observations, const Localization& localization)
    : observations_(std::move(observations)), localization_(localization) {
  tree_.reserve(2 * ((size() + kMostInLeaf - 1) / kMostInLeaf));
  if (size() > 0) grow({0, size()});
}

void Network::grow(Range part) {
  const auto begin = observations_.begin() + part.first;
  const auto end = begin + part.count;
  Region region = Region::of_nothing();
  std::for_each(begin, end, [&](const Observation& one) { region.add(one.place); });
  const auto precedes = [axis = longest_axis(region, localization_)](const Observation& a, const Observation& b) {
    return sorting_key(a, axis) < sorting_key(b, axis);
  };
  const size_t node = tree_.size();
  const bool is_leaf = part.count <= kMostInLeaf;
  tree_.push_back({region, 0, static_cast<double>(part.first), static_cast<double>(is_leaf ? part.count : 0)});
  if (is_leaf) return std::sort(begin, end, precedes);
  const int64_t half =
      (part.count + 2 * kMostInLeaf - 1) / (2 * kMostInLeaf) * kMostInLeaf;  // So that leaves are full.
  std::nth_element(begin, begin + half, end, precedes);
  grow({part.first, half});
  grow({part.first + half, part.count - half});
  tree_[node].descendants = static_cast<double>(tree_.size() - node - 1);
}

Network::Neighbourhood Network::near(const Region& region) const {
  Neighbourhood found;
  if (!tree_.empty()) gather(0, region, found);
  return found;
}

void Network::gather(size_t node, const Region& region, Neighbourhood& found) const {
  const TreeNode& own = tree_[node];
  if (!localization_.may_reach(own.region, region)) return;
  const size_t copy = found.tree.size();
  found.tree.push_back({own.region, 0, static_cast<double>(found.observations.size()), own.count});
  for (int64_t i = 0; i < static_cast<int64_t>(own.count); ++i)
    found.observations.push_back(static_cast<int64_t>(own.first) + i);
  if (own.count > 0) return;
  gather(node + 1, region, found);
  gather(node + 2 + static_cast<size_t>(tree_[node + 1].descendants), region, found);
  found.tree[copy].descendants = static_cast<double>(found.tree.size() - copy - 1);
}

}  // namespace spillway::assimilation
