// Folds the groups along an axis in one pass. A group has a state only from its first place to its last.
#include "engine/expression/group_states.h"
#include "engine/expression/pass.h"
#include "engine/expression/series.h"

namespace spillway::expression {
namespace {

using Family = GroupStates::Family;

/// Its input has the axis first.
class GroupPass final : public Pass, public GroupStatistics {
 public:
  GroupPass(const NodePtr& input, size_t axis, GroupsPtr groups)
      : Pass(with_axis_moved(input, axis, 0)), axis_(axis), groups_(std::move(groups)), shape_(input_->shape) {
    shape_[0] = groups_->count();
  }

  NodePtr node(const Statistic& statistic, ElementType type) override {
    const Family family = GroupStates::family_of(statistic);
    if (families_.insert(family).second) fields_ += GroupStates::fields_of(family);
    return with_axis_moved(result_node(shared_from_this(), &statistics_.emplace_back(statistic), shape_, type), 0,
                           axis_);
  }

  size_t bytes_of_column() const override {
    return (groups_->interleave() ? groups_->count() : 2) * fields_ * sizeof(double);
  }
  int64_t result_elements() const override { return element_count(shape_); }

  std::unique_ptr<Visit> begin(Evaluation& evaluation, const Shape& cell) const override {
    return std::make_unique<GroupVisit>(*this, evaluation, cell);
  }

 private:
  class GroupVisit final : public Visit {
   public:
    GroupVisit(const GroupPass& pass, Evaluation& evaluation, Shape cell)
        : pass_(pass), groups_(*pass.groups_), evaluation_(evaluation) {
      cell[0] = 1;
      cell[0] = block_groups_ =
          std::clamp<int64_t>(evaluation.tile_elements() / pass.fields_ / element_count(cell), 1, groups_.count());
      for (const Statistic& statistic : pass.statistics_)
        evaluation.stored.try_emplace(&statistic, evaluation.queue(), pass.shape_, cell, ElementType::f64);
    }

    void take(const Box& box) override {
      Box columns = box;
      columns[0] = {};
      Strand& strand = strands_[columns];
      const Range runs = groups_.runs_within(box[0]);
      if (runs.count <= 0) return;
      const Piece given = evaluation_.input(*pass_.input_, box);
      const Piece values = given.as(float_or_double(given.type()));
      const auto block_of = [&](int64_t run) { return groups_.run(run).group / block_groups_; };
      for (int64_t first = runs.first, end = first; first < runs.end(); first = end) {
        while (end < runs.end() && block_of(end) == block_of(first)) ++end;
        Block& block = open(strand, columns, block_of(first));
        for (auto& [family, states] : block.states) states.add(values, {first, end - first});
        if (groups_.run(end - 1).places.overlap(box[0]).end() == block.end) close(strand, block_of(first));
      }
    }

    void finish() override {
      for (auto& [columns, strand] : strands_) {
        for (int64_t block = 0; block * block_groups_ < groups_.count(); ++block) {
          if (strand.closed.contains(block)) continue;
          open(strand, columns, block);
          close(strand, block);
        }
      }
      strands_.clear();
    }

   private:
    /// The groups that share a tile of states.
    struct Block {
      Box box;
      int64_t end = 0;  ///< Of their places.
      std::map<Family, GroupStates> states;
    };

    /// The blocks of the columns of one cell, by their numbers.
    struct Strand {
      std::map<int64_t, Block> opened;
      std::set<int64_t> closed;
    };

    Block& open(Strand& strand, const Box& columns, int64_t number) const {
      const auto [found, is_new] = strand.opened.try_emplace(number);
      Block& block = found->second;
      if (!is_new) return block;
      block.box = columns;
      block.box[0] = Range{number * block_groups_, block_groups_}.overlap({0, groups_.count()});
      for (int64_t group = block.box[0].first; group < block.box[0].end(); ++group)
        block.end = std::max(block.end, groups_.extent(group).end());
      for (const Family family : pass_.families_)
        block.states.try_emplace(family, evaluation_.queue(), pass_.groups_, block.box, family);
      return block;
    }

    void close(Strand& strand, int64_t number) const {
      const Block& block = strand.opened.at(number);
      for (const Statistic& statistic : pass_.statistics_) {
        block.states.at(GroupStates::family_of(statistic))
            .finish(statistic, evaluation_.stored.at(&statistic).at(block.box));
      }
      strand.opened.erase(number);
      strand.closed.insert(number);
    }

    const GroupPass& pass_;
    const Groups& groups_;
    Evaluation& evaluation_;
    int64_t block_groups_;
    std::map<Box, Strand> strands_;
  };

  size_t axis_;
  GroupsPtr groups_;
  Shape shape_;  // Of the results.
  std::deque<Statistic> statistics_;
  std::set<Family> families_;
  int64_t fields_ = 0;
};

}  // namespace

std::shared_ptr<GroupStatistics> folded_groups(const NodePtr& input, size_t axis, GroupsPtr groups) {
  return std::make_shared<GroupPass>(input, axis, std::move(groups));
}

}  // namespace spillway::expression
