#pragma once

#include "engine/expression/chain_kernel.h"
#include "engine/expression/node.h"

namespace spillway::expression {

/// A connected group of element-wise nodes, as a list in which each value follows its operands and none comes twice.
/// The last one is the result.
class Chain {
 public:
  /// It is an input, a constant, or else an operator's result.
  struct Value {
    const Node* input = nullptr;
    std::optional<double> constant{};
    Operator op{};
    std::vector<size_t> operands{};
    size_t last_use = 0;  ///< The last value that has it as an operand.
  };

  /// `last` is element-wise, and outlives the chain.
  explicit Chain(const Node& last);

  const std::vector<Value>& values() const { return values_; }

 private:
  std::vector<Value> values_;
};

/// As much of a chain as one launch computes.
struct ChainPart {
  struct Tile {
    size_t value;
    bool is_result;
  };

  ChainProgram program;
  std::vector<Tile> tiles;  ///< As the program numbers them. A result may be an operand of later parts.

  /// What its last operator gives is always a result, and has the last tile.
  size_t last_value() const { return tiles.back().value; }
};

/// What any one operator needs: three operands and a result.
inline constexpr size_t kLeastChainTiles = 4;

/// Cuts a chain into parts that each fit in a program, and name at most `most_tiles` tiles. Values pass between parts
/// as doubles, so the cuts do not change the result.
std::vector<ChainPart> cut_into_parts(const Chain& chain, size_t most_tiles);

}  // namespace spillway::expression
