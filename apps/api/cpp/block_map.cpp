// A rule on blocks without neighbours, as nodes of an expression.
#include "apps/api/cpp/block.h"
#include "apps/jobs/compute/alignment.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace {

/// Calls the rule for a block when part of that is asked for. `MappedNode`s give its values.
class BlockMapNode final : public expression::Node {
 public:
  BlockMapNode(BlockRule rule, BlockLayout layout, std::vector<expression::NodePtr> operands)
      : rule_(std::move(rule)), layout_(std::move(layout)), cut_{layout_.axes[0].cells, layout_.most_planes()} {
    inputs = std::move(operands);
    shape = inputs[0]->shape;
    grain = layout_.shape_with(cut_.edge);
  }
  BlockMapNode(const BlockMapNode&) = delete;
  BlockMapNode& operator=(const BlockMapNode&) = delete;
  ~BlockMapNode() override { rule_.leave(); }

  expression::Piece evaluate(expression::Evaluation& /*evaluation*/, const Box& /*box*/) const override {
    throw std::logic_error("only the results of a rule have values");
  }

  /// It keeps the blocks in and beside the last box. Boxes that go across the blocks would have each made again and
  /// again, so once that shows, it keeps them all.
  expression::Piece values_of(expression::Evaluation& evaluation, size_t output, const Box& box) const {
    constexpr int64_t kMostCallsForBlock = 4;
    std::shared_ptr<void>& kept = evaluation.kept[this];
    if (!kept) kept = std::make_shared<Made>();
    Made& made = *std::static_pointer_cast<Made>(kept);
    const Range nearby{box[0].first - cut_.edge, box[0].count + 2 * cut_.edge};
    if (made.calls < kMostCallsForBlock * cut_.count())
      std::erase_if(made.blocks, [&](const auto& block) { return cut_[block.first].overlap(nearby).count <= 0; });

    std::vector<expression::Piece> parts;
    cut_.for_each_part(box[0], [&](int64_t block, Range /*part*/) {
      if (!made.blocks.contains(block)) {
        made.blocks.emplace(block, submit_call(evaluation, cut_[block]));
        ++made.calls;
      }
      parts.push_back(made.blocks.at(block)[output]);
    });
    if (parts[0].box() == box) return parts[0];
    expression::Piece assembled(evaluation.queue(), box, layout_.outputs[output]);
    for (const expression::Piece& part : parts) assembled.copy_overlap(part);
    return assembled;
  }

 private:
  struct Made {
    std::map<int64_t, std::vector<expression::Piece>> blocks;
    int64_t calls = 0;
  };

  std::vector<expression::Piece> submit_call(expression::Evaluation& evaluation, Range planes) const {
    schedule::TaskQueue& queue = evaluation.queue();
    Box box = whole_box(shape);
    box[0] = planes;
    std::vector<expression::Piece> operands;
    std::vector<schedule::Access> accesses;
    for (const expression::NodePtr& input : inputs) {
      operands.push_back(input->evaluate_as(evaluation, box, layout_.inputs[operands.size()]).without_lead());
      accesses.push_back(operands.back().read<std::byte>().access());
    }
    auto results = collect(layout_.outputs, [&](ElementType one) { return expression::Piece(queue, box, one); });
    for (expression::Piece& result : results) accesses.push_back(result.write<std::byte>().access());
    const schedule::Tile room = layout_.on_gpu ? schedule::Tile(queue, layout_.workspace_bytes()) : schedule::Tile();
    if (room) accesses.push_back(room.overwrite<std::byte>().access());

    const auto call = [this, planes](const schedule::TaskContext& task) {
      Block block{layout_, task.device, planes, 0, {{planes, {}}}, {}, nullptr};
      size_t next = 0;
      while (block.sources[0].inputs.size() < inputs.size()) block.sources[0].inputs.push_back(task.tile(next++));
      while (block.outputs.size() < layout_.outputs.size()) block.outputs.push_back(task.tile(next++));
      if (layout_.on_gpu) block.workspace = task.tile(next);
      rule_.call(std::move(block));
    };
    queue.submit({{"map blocks", {.points = volume_of(box)}}, schedule::TaskKind::compute, std::move(accesses), call});
    return results;
  }

  BlockRule rule_;
  BlockLayout layout_;
  tiles::Tiling cut_;
};

class MappedNode final : public expression::Node {
 public:
  MappedNode(expression::NodePtr blocks, size_t output, ElementType result) : output_(output) {
    follow({std::move(blocks)});
    add_order(expression::c_order(shape));
    type = result;
  }

  expression::Piece evaluate(expression::Evaluation& evaluation, const Box& box) const override {
    return static_cast<const BlockMapNode&>(*inputs[0]).values_of(evaluation, output_, box);
  }

 private:
  size_t output_;
};

}  // namespace

std::vector<Array> map_blocks(const BlockRule& rule, const std::vector<Array>& inputs,
                              const std::vector<std::string>& types) {
  if (inputs.empty() || types.empty()) refuse("map_blocks needs an array, and the type of a result; give one of each");
  const std::vector<jobs::Labelled> outlines = outlines_of(inputs);
  std::vector<jobs::Labelled> aligned = outlines;
  const labels::ArrayNotes notes = jobs::align(aligned);
  const Shape shape = aligned[0].shape();
  if (shape.empty()) refuse("a rule cannot run on a single number; give an array with at least one axis");
  const auto results = collect(types, [&](const std::string& name) {
    jobs::Labelled result = outline_of(shape, name == "bool" ? ElementType::u8 : parse_element_type(name), notes);
    if (type_for_rule(result) != result.node->type) refuse("a rule cannot give {}; ask for float32", name);
    result.is_boolean = name == "bool";
    return result;
  });

  const auto make = [=](std::vector<jobs::Labelled> made, Workspace& workspace) {
    const BlockLayout layout(collect(shape, [](int64_t cells) { return grid::GridAxis{cells}; }), Shape(shape.size()),
                             match_for_rule(made, outlines), collect(results, type_for_rule), workspace);
    return jobs::Labelled{std::make_shared<BlockMapNode>(rule, layout, nodes_of(made))};
  };
  const Array blocks =
      detail::ArrayRecipe::derive(inputs, results[0], make, io::Json::array({"map blocks", types}), rule.notes);
  std::vector<Array> arrays;
  for (const jobs::Labelled& result : results) {
    const auto take = [result, output = arrays.size()](const std::vector<jobs::Labelled>& made, Workspace&) {
      jobs::Labelled taken = result;
      taken.node = std::make_shared<MappedNode>(made[0].node, output, result.node->type);
      return taken;
    };
    arrays.push_back(detail::ArrayRecipe::derive({blocks}, result, take, io::Json::array({"result", arrays.size()})));
  }
  return arrays;
}

}  // namespace spillway
