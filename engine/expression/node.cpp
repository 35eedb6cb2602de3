#include "engine/expression/node.h"

#include "engine/core/lists.h"

namespace spillway::expression {
namespace {

/// Only operators lead from these to `node`, so they are asked for its own boxes.
std::vector<const Node*> behind_operators(const Node& node) {
  std::vector<const Node*> inputs;
  visit_graph(node, [&](const Node& one) {
    if (!one.element_wise()) inputs.push_back(&one);
    return one.element_wise().has_value();
  });
  return inputs;
}

}  // namespace

void visit_graph(const Node& last, const std::function<bool(const Node&)>& visitor) {
  std::set<const Node*> seen;
  for (std::vector<const Node*> unseen{&last}; !unseen.empty();) {
    const Node* const node = unseen.back();
    unseen.pop_back();
    if (!seen.insert(node).second || !visitor(*node)) continue;
    for (const NodePtr& operand : node->inputs) unseen.push_back(operand.get());
  }
}

bool share_a_source(const Node& one, const Node& other) {
  if (one.shape != other.shape) return false;
  std::set<const Node*> read;
  visit_graph(one, [&](const Node& node) {
    if (node.inputs.empty() && !node.shape.empty()) read.insert(&node);
    return !node.is_made_beforehand;
  });
  bool found = false;
  visit_graph(other, [&](const Node& node) {
    found = found || read.contains(&node);
    return !node.is_made_beforehand;
  });
  return found;
}

void Node::follow(std::vector<NodePtr> operands) {
  inputs = std::move(operands);
  shape = inputs[0]->shape;
  grain = Shape(shape.size(), 1);
  for (const NodePtr& operand : inputs) {
    if (!file_axis) file_axis = operand->file_axis;
    for (const AxisOrder& order : operand->orders) add_order(order);
    for (size_t axis = 0; axis < shape.size(); ++axis) grain[axis] = std::max(grain[axis], operand->grain[axis]);
  }
}

void Node::add_order(AxisOrder order) {
  std::erase_if(order, [&](size_t axis) { return shape[axis] == 1; });
  if (!order.empty() && !contains(orders, order)) orders.push_back(std::move(order));
}

bool Node::has_foreign_code() const {
  bool found = false;
  visit_graph(*this, [&](const Node& node) { return !(found = found || node.is_foreign); });
  return found;
}

void Evaluation::expect(const Node& node) {
  visit_graph(node, [&](const Node& one) {
    if (one.pass() && !contains(passes, one.pass())) passes.push_back(one.pass());
    return true;
  });
}

void Evaluation::prepare(const Node& node) {
  if (!prepared_.insert(&node).second) return;
  for (const NodePtr& operand : node.inputs) prepare(*operand);
  node.prepare(*this);
}

void Evaluation::prepare_cell_by_cell(const Node& node, const Shape& cell, const std::function<void(const Box&)>& body,
                                      const std::vector<const Node*>& companions) {
  std::vector<const Node*> inputs = behind_operators(node);
  const auto found = std::ranges::find_if(inputs, &Node::is_made_in_rows);
  const Node* const streamed = found == inputs.end() ? nullptr : *found;
  const Node* const maker = streamed ? streamed->maker() : nullptr;
  for (const Node* const companion : companions) {
    if (!maker) prepare(*companion);
    if (maker) std::ranges::copy(behind_operators(*companion), std::back_inserter(inputs));
  }
  for (const Node* const input : inputs) {
    if (input != streamed && (!maker || input->maker() != maker)) prepare(*input);
  }
  // One of the others, such as its mean, may have needed all of it.
  if (!streamed || prepared_.contains(maker ? maker : streamed))
    return repeat_for_cells(queue_, whole_box(node.shape), cell, body);
  for (const NodePtr& operand : streamed->inputs) prepare(*operand);
  const auto take = [&](Range rows) {
    Box box = whole_box(node.shape);
    box[0] = rows;
    repeat_for_cells(queue_, box, cell, body);
  };
  streamed->stream_rows(*this, {cell[0], take});
}

Piece Evaluation::evaluate(const Node& node, const Box& box, std::optional<ElementType> wanted) {
  Piece piece = wanted ? node.evaluate_as(*this, box, *wanted) : node.evaluate(*this, box);
  forget_inputs();
  return piece;
}

Piece Evaluation::input(const Node& node, const Box& box) {
  const auto key = std::pair(&node, box);
  const auto known = recent_.find(key);
  return known != recent_.end() ? known->second : recent_.emplace(key, node.evaluate(*this, box)).first->second;
}

}  // namespace spillway::expression
