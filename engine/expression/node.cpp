#include "engine/expression/node.h"

#include "engine/core/lists.h"

namespace spillway::expression {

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
  std::set<const Node*> seen;
  for (std::vector<const Node*> unseen{this}; !unseen.empty();) {
    const Node* const node = unseen.back();
    unseen.pop_back();
    if (node->is_foreign) return true;
    if (!seen.insert(node).second) continue;
    for (const NodePtr& operand : node->inputs) unseen.push_back(operand.get());
  }
  return false;
}

void Evaluation::prepare(const Node& node) {
  if (!prepared_.insert(&node).second) return;
  for (const NodePtr& operand : node.inputs) prepare(*operand);
  node.prepare(*this);
}

Piece Evaluation::evaluate(const Node& node, const Box& box, std::optional<ElementType> wanted) {
  Piece piece = wanted ? node.evaluate_as(*this, box, *wanted) : node.evaluate(*this, box);
  recent_.clear();
  return piece;
}

Piece Evaluation::input(const Node& node, const Box& box) {
  const auto key = std::pair(&node, box);
  const auto known = recent_.find(key);
  return known != recent_.end() ? known->second : recent_.emplace(key, node.evaluate(*this, box)).first->second;
}

}  // namespace spillway::expression
