#include "engine/core/lists.h"
#include "engine/expression/chain.h"
#include "engine/expression/operations.h"

namespace spillway::expression {
namespace {

/// A chain, and its parts for each limit on their tiles. Tasks share it, since they may outlive their evaluation.
struct CompiledChain {
  explicit CompiledChain(const Node& last) : chain(last) {}

  const std::vector<ChainPart>& parts_within(size_t most_tiles) {
    std::vector<ChainPart>& known = parts[most_tiles];
    if (known.empty()) known = cut_into_parts(chain, most_tiles);
    return known;
  }

  Chain chain;
  std::map<size_t, std::vector<ChainPart>> parts;
};

/// `pieces` are the tiles of the part, in order.
void submit_part(schedule::TaskQueue& queue, std::shared_ptr<const ChainPart> part, std::vector<Piece> pieces) {
  std::array<int32_t, ChainProgram::kMostTiles> leads{};
  std::array<bool, ChainProgram::kMostTiles> has_floats{};
  std::vector<schedule::Access> accesses;
  for (size_t index = 0; index < pieces.size(); ++index) {
    Piece& piece = pieces[index];
    accesses.push_back(part->tiles[index].is_result ? piece.write<std::byte>().access()
                                                    : piece.read<std::byte>().access());
    leads[index] = static_cast<int32_t>(piece.read<std::byte>().first);
    has_floats[index] = piece.type() == ElementType::f32;
  }
  const int64_t points = pieces[0].elements();
  const schedule::TaskLabel label{"element-wise", {.points = points, .subject = part.get()}};
  const auto run = [part = std::move(part), leads, has_floats, points](const schedule::TaskContext& context) {
    RunChain chain{{}, part->program};
    for (size_t index = 0; index < part->tiles.size(); ++index)
      chain.tiles[index] = {context.tile(index) + leads[index], has_floats[index]};
    launch_chain(context.device, points, chain);
  };
  queue.submit({label, schedule::TaskKind::compute, std::move(accesses), run});
}

/// It is asked for a box only if it is the last of its chain, and then computes the operators before it too.
class MapNode final : public Node {
 public:
  MapNode(Operator op, std::vector<NodePtr> operands, ElementType result) : op_(op) {
    follow(std::move(operands));
    type = result;
  }

  std::optional<Operator> element_wise() const override { return op_; }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    return evaluate_as(evaluation, box, ElementType::f64);
  }

  Piece evaluate_as(Evaluation& evaluation, const Box& box, ElementType wanted) const override {
    std::shared_ptr<void>& kept = evaluation.kept[this];
    if (!kept) kept = std::make_shared<CompiledChain>(*this);
    const auto compiled = std::static_pointer_cast<CompiledChain>(kept);
    const std::vector<Chain::Value>& values = compiled->chain.values();
    const size_t last = values.size() - 1;

    std::map<size_t, Piece> made;
    const auto piece_of = [&](const ChainPart::Tile& tile) {
      const ElementType stored = tile.value == last ? float_or_double(wanted) : ElementType::f64;
      if (tile.is_result) made.try_emplace(tile.value, evaluation.queue(), box, stored);
      if (made.contains(tile.value)) return made.at(tile.value);
      const Piece input = evaluation.input(*values[tile.value].input, box);
      return made.emplace(tile.value, input.as(float_or_double(input.type()))).first->second;
    };
    for (const ChainPart& part : compiled->parts_within(most_tiles(evaluation, box))) {
      submit_part(evaluation.queue(), {compiled, &part}, collect(part.tiles, piece_of));
      for (const ChainPart::Tile& tile : part.tiles) {
        if (values[tile.value].last_use <= part.last_value()) made.erase(tile.value);
      }
    }
    return made.at(last).as(wanted);
  }

 private:
  /// Under a tight budget a chain is cut sooner, so that fusing never raises the least budget by much.
  static size_t most_tiles(const Evaluation& evaluation, const Box& box) {
    constexpr size_t kTasksInRoom = 4;
    const auto tile_bytes = round_up<size_t>(volume_of(box) * sizeof(double), kPageBytes);
    return std::clamp<size_t>(evaluation.room_bytes() / kTasksInRoom / tile_bytes, kLeastChainTiles,
                              ChainProgram::kMostTiles);
  }

  Operator op_;
};

}  // namespace

NodePtr map_node(Operator op, std::vector<NodePtr> operands, ElementType type) {
  return std::make_shared<MapNode>(op, std::move(operands), type);
}

}  // namespace spillway::expression
