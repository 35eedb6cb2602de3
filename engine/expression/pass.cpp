#include "engine/expression/pass.h"

#include "engine/core/lists.h"

namespace spillway::expression {
namespace {

using Passes = std::vector<const Pass*>;

class ResultNode final : public Node {
 public:
  ResultNode(std::shared_ptr<const Pass> pass, const void* key) : pass_(std::move(pass)), key_(key) {
    is_made_beforehand = true;
    inputs = {pass_->input()};
  }

  const Pass* pass() const override { return pass_.get(); }
  void prepare(Evaluation& evaluation) const override { pass_->run(evaluation); }
  Piece evaluate(Evaluation& evaluation, const Box& box) const override { return evaluation.stored.at(key_).get(box); }

 private:
  std::shared_ptr<const Pass> pass_;
  const void* key_;
};

bool have_same_way(const Pass& one, const Pass& other) {
  return &one == &other || share_a_source(*one.input(), *other.input());
}

/// Whether its input needs a node that is made beforehand, and for which `matters` holds.
bool needs(const Pass& pass, const std::function<bool(const Node&)>& matters) {
  bool found = false;
  visit_graph(*pass.input(), [&](const Node& node) {
    found = found || (node.is_made_beforehand && matters(node));
    return !node.is_made_beforehand;
  });
  return found;
}

bool is_ready(const Evaluation& evaluation, const Pass& pass) {
  return !needs(pass, [&](const Node& node) {
    return node.pass() ? !evaluation.finished_passes.contains(node.pass()) : !evaluation.is_prepared(node);
  });
}

/// Those that depend on their cells, and could run first of all, agree on the cells of the earliest. That follows from
/// the graph alone, so the budget decides only who goes together, and never a result.
Shape agreed_cell(const Evaluation& evaluation, const Pass& pass) {
  const auto can_agree = [](const Pass& one) {
    return one.depends_on_cell() && !needs(one, [](const Node&) { return true; });
  };
  for (const Pass* earlier : can_agree(pass) ? evaluation.passes : Passes()) {
    if (can_agree(*earlier) && have_same_way(*earlier, pass)) return earlier->choose_cell(evaluation);
  }
  return pass.choose_cell(evaluation);
}

/// Passes that go through their inputs together.
class Party {
 public:
  Party(Evaluation& evaluation, const Pass& leader)
      : evaluation_(evaluation),
        shape_(leader.input()->shape),
        cell_(agreed_cell(evaluation, leader)),
        passes_{&leader},
        reduced_(leader.reduced()) {}

  bool admits(const Pass& pass) const {
    const bool cell_suits = pass.depends_on_cell()
                                ? agreed_cell(evaluation_, pass) == cell_
                                : element_count(kept_of(cell_, pass.reduced())) <= evaluation_.tile_elements();
    const Shape narrow = column(reduced_with(pass));
    size_t bytes = state_bytes(pass, narrow);
    for (const Pass* other : passes_) bytes += state_bytes(*other, narrow);
    return cell_suits && bytes <= evaluation_.room_bytes() / 4 * 3;
  }

  void add(const Pass& pass) {
    reduced_ = reduced_with(pass);
    passes_.push_back(&pass);
  }

  void run() const {
    const auto visits = collect(passes_, [&](const Pass* pass) { return pass->begin(evaluation_, cell_); });
    const auto go_through = [&](const Box& band) {
      Shape layer = cell_;
      for (size_t axis = 0; axis < layer.size(); ++axis) layer[axis] = reduced_[axis] ? cell_[axis] : band[axis].end();
      repeat_for_cells(evaluation_.queue(), band, layer, [&](const Box& part) {
        for_each_cell(part, cell_, [&](const Box& box) { take(visits, box); });
      });
      for (const auto& visit : visits) visit->finish();
    };
    evaluation_.finished_passes.insert(passes_.begin(), passes_.end());
    // A dry run must see all of a result that is large enough for its spilling to matter.
    constexpr int64_t kNegligibleShare = 64;
    const auto is_large = [&](const Pass* pass) {
      return pass->result_elements() > element_count(shape_) / kNegligibleShare;
    };
    if (std::ranges::any_of(passes_, is_large)) return for_each_cell(whole_box(shape_), band(), go_through);
    repeat_for_cells(evaluation_.queue(), whole_box(shape_), band(), go_through);
  }

 private:
  /// Each cell of columns stays with one rank. Where there are too few of those, the ranks take turns at making the
  /// boxes.
  void take(const std::vector<std::unique_ptr<Pass::Visit>>& visits, const Box& box) const {
    const Shape columns = kept_of(cell_, reduced_);
    const int64_t owner = diagonal_of(kept_of(box, reduced_), columns);
    const bool are_few = volume_of(cells_under(whole_box(kept_of(shape_, reduced_)), columns)) < evaluation_.shares();
    evaluation_.queue().on_rank(are_few ? diagonal_of(box, cell_) : owner, [&] {
      for (const Pass* pass : passes_) evaluation_.input(*pass->input(), box);
    });
    evaluation_.queue().on_rank(owner, [&] {
      for (const auto& visit : visits) visit->take(box);
    });
    evaluation_.forget_inputs();
  }

  static size_t state_bytes(const Pass& pass, const Shape& band) {
    return pass.bytes_of_column() * element_count(kept_of(band, pass.reduced()));
  }

  std::vector<bool> reduced_with(const Pass& pass) const {
    std::vector<bool> reduced = reduced_;
    for (size_t axis = 0; axis < reduced.size(); ++axis) reduced[axis] = reduced[axis] || pass.reduced()[axis];
    return reduced;
  }

  /// All the values in the columns of one cell.
  Shape column(const std::vector<bool>& reduced) const {
    Shape whole = cell_;
    for (size_t axis = 0; axis < whole.size(); ++axis) whole[axis] = reduced[axis] ? shape_[axis] : cell_[axis];
    return whole;
  }

  /// Cell after cell would open each of many files again, or decode each chunk again. As many columns as have room then
  /// go through them together, which does not change the order within any of those.
  Shape band() const {
    const Node& input = *passes_[0]->input();
    bool is_wide = input.file_axis && reduced_[*input.file_axis];
    for (size_t axis = 0; axis < shape_.size(); ++axis) is_wide |= !reduced_[axis] && input.grain[axis] > cell_[axis];
    const Shape narrow = column(reduced_);
    const int64_t columns = element_count(kept_of(narrow, reduced_));
    size_t bytes = 0;
    for (const Pass* pass : passes_) bytes += state_bytes(*pass, narrow) / columns;
    const int64_t for_each_rank = is_wide ? std::max(columns, columns_with_room(evaluation_, bytes)) : columns;
    return with_columns(narrow, shape_, reduced_, for_each_rank * evaluation_.shares());
  }

  Evaluation& evaluation_;
  Shape shape_;
  Shape cell_;
  Passes passes_;
  std::vector<bool> reduced_;  // By any of them.
};

}  // namespace

Pass::Pass(NodePtr input) : input_(std::move(input)), reduced_(input_->shape.size()) { reduced_[0] = true; }

int64_t columns_with_room(const Evaluation& evaluation, size_t bytes_of_column) {
  return std::max<int64_t>(1, static_cast<int64_t>(evaluation.room_bytes() / 2 / bytes_of_column));
}

Shape with_columns(Shape cell, const Shape& shape, const std::vector<bool>& reduced, int64_t columns) {
  const Shape grown = grown_cell(kept_of(cell, reduced), kept_of(shape, reduced), columns);
  for (size_t axis = 0, next = 0; axis < cell.size(); ++axis) {
    if (!reduced[axis]) cell[axis] = grown[next++];
  }
  return cell;
}

Shape cell_within(const Evaluation& evaluation, const Node& node, const std::vector<bool>& reduced, int64_t columns) {
  Shape grain = node.grain;
  const bool chunks_fit = element_count(kept_of(grain, reduced)) <= columns;
  Shape least = node.shape;
  for (size_t axis = 0; axis < grain.size(); ++axis) {
    if (!reduced[axis]) least[axis] = chunks_fit ? grain[axis] : 1;
  }
  const Shape band = with_columns(least, node.shape, reduced, columns);
  for (size_t axis = 0; axis < grain.size(); ++axis) grain[axis] = std::min(grain[axis], band[axis]);
  return evaluation.cell_for(node, band, grain);
}

Shape Pass::choose_cell(const Evaluation& evaluation) const {
  return cell_within(evaluation, *input_, reduced_,
                     std::min(evaluation.tile_elements(), columns_with_room(evaluation, bytes_of_column())));
}

void Pass::run(Evaluation& evaluation) const {
  if (!contains(evaluation.passes, this)) evaluation.passes.push_back(this);
  while (!evaluation.finished_passes.contains(this)) {
    Passes ready = evaluation.passes;
    std::erase_if(ready, [&](const Pass* other) {
      return evaluation.finished_passes.contains(other) || !have_same_way(*this, *other) ||
             !other->is_one_pass(evaluation) || !is_ready(evaluation, *other);
    });
    // The one that is most particular about its cell leads.
    std::ranges::stable_sort(ready, std::greater(), [](const Pass* pass) {
      return pass->depends_on_cell() ? SIZE_MAX : pass->bytes_of_column();
    });
    for (const Pass* pass : ready) evaluation.prepare(*pass->input());
    Party party(evaluation, *ready[0]);
    for (const Pass* pass : std::span(ready).subspan(1)) {
      if (party.admits(*pass)) party.add(*pass);
    }
    party.run();
  }
}

NodePtr result_node(std::shared_ptr<const Pass> pass, const void* key, Shape shape, ElementType type) {
  const auto result = std::make_shared<ResultNode>(std::move(pass), key);
  result->grain = Shape(shape.size(), 1);
  result->shape = std::move(shape);
  result->type = type;
  if (const AxisOrder order = c_order(result->shape); !order.empty()) result->orders = {order};
  return result;
}

}  // namespace spillway::expression
