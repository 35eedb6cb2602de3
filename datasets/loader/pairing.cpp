#include "datasets/loader/pairing.h"

#include <map>
#include <numeric>
#include <set>

#include "datasets/labels/stored_array.h"
#include "datasets/loader/row_split.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::loader {
namespace {

using Shards = std::vector<labels::ShardNote>;

/// Each path without what all of them begin and end with, and without zeros in front of its numbers.
std::vector<std::string> varying_parts(const Shards& shards) {
  const std::string& first = shards[0].path;
  size_t start = first.size();
  size_t end = first.size();
  for (const labels::ShardNote& shard : shards)
    start = std::min<size_t>(start, std::ranges::mismatch(first, shard.path).in1 - first.begin());
  while (start > 0 && is_digit(first[start - 1])) --start;  // A number is kept whole.
  for (const labels::ShardNote& shard : shards) {
    const auto differing = std::mismatch(first.rbegin(), first.rend(), shard.path.rbegin(), shard.path.rend()).first;
    end = std::min({end, static_cast<size_t>(differing - first.rbegin()), shard.path.size() - start});
  }
  while (end > 0 && is_digit(first[first.size() - end])) --end;
  std::vector<std::string> parts;
  for (const labels::ShardNote& shard : shards) {
    std::string& part = parts.emplace_back();
    const std::string text = shard.path.substr(start, shard.path.size() - start - end);
    for (size_t at = 0; at < text.size(); ++at) {
      const bool is_padding = text[at] == '0' && (part.empty() || !is_digit(part.back())) && is_digit(text[at + 1]);
      if (!is_padding && text[at] != '_' && text[at] != '-' && text[at] != '.') part += text[at];
    }
  }
  return parts;
}

/// As the years 2001 to 2020 are from 2000 to 2019.
bool are_shifted(const std::vector<std::string>& mine, const std::vector<std::string>& theirs) {
  constexpr size_t kMostDigits = 18;
  const auto is_number = [](const std::string& part) {
    return !part.empty() && part.size() <= kMostDigits && std::ranges::all_of(part, is_digit);
  };
  if (!std::ranges::all_of(mine, is_number) || !std::ranges::all_of(theirs, is_number)) return false;
  std::set<int64_t> shifts;
  for (size_t index = 0; index < mine.size(); ++index)
    shifts.insert(std::stoll(theirs[index]) - std::stoll(mine[index]));
  return shifts.size() == 1;
}

bool is_joined_by_time(const labels::ArrayNotes& notes) {
  return notes.index_of(0) && notes.role_of(0) == labels::Role::time;
}

/// For each file of the inputs, the place of its partner.
std::vector<size_t> find_partners(const labels::StoredArray& inputs, const labels::StoredArray& targets) {
  std::vector<size_t> in_order(inputs.notes.shards.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (is_joined_by_time(inputs.notes) && is_joined_by_time(targets.notes)) return in_order;
  const std::vector<std::string> mine = varying_parts(inputs.notes.shards);
  const std::vector<std::string> theirs = varying_parts(targets.notes.shards);
  std::map<std::string, size_t> places;
  for (const size_t index : in_order) places[theirs[index]] = index;
  std::vector<size_t> partners;
  std::optional<size_t> lone;
  for (const size_t index : in_order) {
    if (const auto found = places.extract(mine[index])) {
      partners.push_back(found.mapped());
    } else if (!lone) {
      lone = index;
    }
  }
  if (!lone) return partners;
  // Where no name has a partner, the lengths of the files may leave only one way.
  std::set<int64_t> lengths;
  for (const labels::ShardNote& shard : inputs.notes.shards) lengths.insert(shard.rows);
  if (mine == theirs || are_shifted(mine, theirs) || (partners.empty() && lengths.size() == mine.size()))
    return in_order;
  refuse(
      "{} has no file to go with {}, so the files of the two patterns cannot be paired; name each pair alike, as in "
      "x_jan and y_jan",
      targets.info().label, inputs.notes.shards[*lone].path);
}

}  // namespace

std::shared_ptr<io::ArrayReader> pair_files(const labels::StoredArray& inputs,
                                            std::shared_ptr<labels::StoredArray> targets) {
  const Shards& mine = inputs.notes.shards;
  const Shards& theirs = targets->notes.shards;
  if (mine.size() < 2 || mine.size() != theirs.size()) return targets;
  const std::vector<size_t> partners = find_partners(inputs, *targets);
  std::vector<Range> stored;
  stored.reserve(theirs.size());
  for (const labels::ShardNote& shard : theirs)
    stored.push_back({stored.empty() ? 0 : stored.back().end(), shard.rows});
  std::vector<Range> runs;
  for (size_t index = 0; index < mine.size(); ++index) {
    const labels::ShardNote& partner = theirs[partners[index]];
    if (partner.rows != mine[index].rows) {
      refuse("{} has {} rows, but {} has {}; each sample needs one row of each, so mend or remove that pair",
             mine[index].path, mine[index].rows, partner.path, partner.rows);
    }
    if (partner.rows > 0) runs.push_back(stored[partners[index]]);
  }
  if (std::ranges::is_sorted(partners)) return targets;
  const io::ReadCosts costs = targets->costs();
  return select_rows(std::move(targets), runs, costs);
}

void require_same_file_order(const labels::ArrayNotes& a, const labels::ArrayNotes& b) {
  if (a.shards.size() < 2 || a.shards.size() != b.shards.size() || (is_joined_by_time(a) && is_joined_by_time(b)))
    return;
  std::vector<std::string> mine = varying_parts(a.shards);
  std::vector<std::string> theirs = varying_parts(b.shards);
  const size_t first = std::ranges::mismatch(mine, theirs).in1 - mine.begin();
  std::ranges::sort(mine);
  std::ranges::sort(theirs);
  if (first == mine.size() || mine != theirs) return;
  refuse(
      "the two patterns order their files differently, so this would pair {} with {}; number "
      "the files of both in the order of their times",
      a.shards[first].path, b.shards[first].path);
}

}  // namespace spillway::loader
