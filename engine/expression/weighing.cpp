// Regridding, one axis at a time.
#include <cstring>

#include "engine/expression/series.h"
#include "engine/expression/weighing_kernel.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

class WeighedNode final : public Node {
 public:
  WeighedNode(NodePtr input, size_t axis, std::vector<Tap> taps, int64_t taps_each, ElementType result)
      : axis_(axis), taps_(std::move(taps)), taps_each_(taps_each) {
    follow({std::move(input)});
    type = result;
    shape[axis] = std::ssize(taps_) / taps_each;
    grain[axis] = std::max<int64_t>(1, grain[axis] * shape[axis] / inputs[0]->shape[axis]);
  }

  /// A coarser grid covers more of the input than its size, so a box is made in parts.
  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    const Box covered = cover(box);
    const int64_t most = std::max(2 * evaluation.tile_elements(), element_count(inputs[0]->grain));
    const auto cut = std::ranges::find_if(box, [](Range range) { return range.count > 1; });
    if (volume_of(covered) <= most || cut == box.end()) return weigh(evaluation, box, covered);
    const auto axis = static_cast<size_t>(cut - box.begin());
    const int64_t step = std::max<int64_t>(1, cut->count / ceil_div(volume_of(covered), most));
    Piece result(evaluation.queue(), box, ElementType::f64);
    for (int64_t first = cut->first; first < cut->end(); first += step) {
      Box part = box;
      part[axis] = cut->overlap({first, step});
      result.copy_overlap(evaluate(evaluation, part));
    }
    return result;
  }

 private:
  std::span<const Tap> taps_of(Range outputs) const {
    return std::span(taps_).subspan(outputs.first * taps_each_, outputs.count * taps_each_);
  }

  Box cover(Box box) const {
    int64_t first = inputs[0]->shape[axis_] - 1;
    int64_t last = 0;
    for (const Tap& tap : taps_of(box[axis_])) {
      if (tap.place < 0) continue;
      first = std::min(first, static_cast<int64_t>(tap.place));
      last = std::max(last, static_cast<int64_t>(tap.place));
    }
    box[axis_] = {std::min(first, last), std::max<int64_t>(1, last - first + 1)};
    return box;
  }

  const schedule::Tile& table_of(Evaluation& evaluation, Range outputs) const {
    using Tables = std::map<Range, schedule::Tile>;
    std::shared_ptr<void>& kept = evaluation.kept[this];
    if (!kept) kept = std::make_shared<Tables>();
    const ConstBytes bytes = std::as_bytes(taps_of(outputs));
    const auto fill = [bytes](Bytes out) { std::memcpy(out.data(), bytes.data(), bytes.size()); };
    return std::static_pointer_cast<Tables>(kept)
        ->try_emplace(outputs, evaluation.queue(), bytes.size(), fill)
        .first->second;
  }

  Piece weigh(Evaluation& evaluation, const Box& box, const Box& covered) const {
    const Piece given = evaluation.input(*inputs[0], covered);
    const Piece values = given.as(float_or_double(given.type()));
    const int64_t inner = strides_of(shape_of(box))[axis_];
    Piece result(evaluation.queue(), box, ElementType::f64);
    const auto submit = [&]<class Real, bool kLast>(Real, std::bool_constant<kLast>) {
      using Kernel = WeighPlaces<Real, kLast>;
      const int64_t columns = kLast ? box[axis_].count : inner;
      const typename Kernel::Settings settings{static_cast<int32_t>(taps_each_), static_cast<int32_t>(box[axis_].count),
                                               static_cast<int32_t>(covered[axis_].count),
                                               static_cast<int32_t>(covered[axis_].first)};
      tiles::submit_kernel<Kernel>(evaluation.queue(), {result.elements() / columns, columns}, settings,
                                   values.read<Real>(kLast ? covered[axis_].count : inner),
                                   table_of(evaluation, box[axis_]).read<double>(2 * taps_each_),
                                   result.write<double>(columns));
    };
    const auto with_type = [&](auto is_last) {
      values.type() == ElementType::f32 ? submit(float{}, is_last) : submit(double{}, is_last);
    };
    inner == 1 ? with_type(std::true_type()) : with_type(std::false_type());
    return result;
  }

  size_t axis_;
  std::vector<Tap> taps_;
  int64_t taps_each_;
};

}  // namespace

NodePtr weighed_node(NodePtr input, size_t axis, std::vector<Tap> taps, int64_t taps_each, ElementType type) {
  return std::make_shared<WeighedNode>(std::move(input), axis, std::move(taps), taps_each, type);
}

}  // namespace spillway::expression
