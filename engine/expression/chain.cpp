#include "engine/expression/chain.h"

#include <bit>

#include "engine/core/lists.h"

namespace spillway::expression {
namespace {

/// The nodes that something other than an operator asks for while a box of `last` is made. They become tiles anyway.
std::set<const Node*> made_as_tiles(const Node& last) {
  std::set<const Node*> made;
  visit_graph(last, [&](const Node& node) {
    for (const NodePtr& operand : node.inputs) {
      if (!node.is_made_beforehand && !node.element_wise()) made.insert(operand.get());
    }
    return !node.is_made_beforehand;
  });
  return made;
}

/// Appends values to a list, unless it has their equals already.
class ValueLister {
 public:
  ValueLister(const Node& last, std::vector<Chain::Value>& values) : tiles_(made_as_tiles(last)), values_(values) {}

  size_t number_of(const Node& node) {
    if (const auto known = by_node_.find(&node); known != by_node_.end()) return known->second;
    const size_t number = add(node);
    return by_node_[&node] = number;
  }

 private:
  size_t add(const Node& node) {
    if (const std::optional<double> constant = node.constant())
      return add_once(by_bits_, std::bit_cast<uint64_t>(*constant), {.constant = constant});
    const std::optional<Operator> op = node.element_wise();
    if (!op || tiles_.contains(&node)) {
      values_.push_back({.input = &node});
      return values_.size() - 1;
    }
    const auto operands = collect(node.inputs, [this](const NodePtr& operand) { return number_of(*operand); });
    return add_once(by_operation_, std::pair(*op, operands), {.op = *op, .operands = operands});
  }

  template <class Key>
  size_t add_once(std::map<Key, size_t>& numbers, const Key& key, const Chain::Value& value) {
    const auto [entry, is_new] = numbers.try_emplace(key, values_.size());
    if (is_new) values_.push_back(value);
    return entry->second;
  }

  std::set<const Node*> tiles_;
  std::vector<Chain::Value>& values_;
  std::map<const Node*, size_t> by_node_;
  std::map<uint64_t, size_t> by_bits_;
  std::map<std::pair<Operator, std::vector<size_t>>, size_t> by_operation_;
};

}  // namespace

Chain::Chain(const Node& last) {
  ValueLister(last, values_).number_of(last);
  for (size_t number = 0; number < values_.size(); ++number) {
    for (const size_t operand : values_[number].operands) values_[operand].last_use = number;
  }
  values_.back().last_use = values_.size();
}

}  // namespace spillway::expression
