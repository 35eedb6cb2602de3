#include "engine/nn/conv/convolution.h"

#include <optional>

#include "engine/nn/conv/winograd.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/tape/column_sums.h"
#include "engine/tiles/products.h"

namespace spillway::nn {
namespace {

int64_t groups_in_tile(const Convolution& convolution, const TileRule& rule) {
  const int64_t widest = std::max(convolution.in_channels, convolution.out_channels);
  return std::max<int64_t>(1, rule.channels(widest).edge / (widest / convolution.groups));
}

tiles::Tiling input_channels(const Convolution& convolution, const TileRule& rule) {
  if (convolution.groups == 1) return rule.channels(convolution.in_channels);
  return {convolution.in_channels, groups_in_tile(convolution, rule) * (convolution.in_channels / convolution.groups)};
}

/// Submits the passes, visiting each tile of filters once and using it for the whole batch.
class Convolver {
 public:
  Convolver(const Convolution& convolution, Parameter& filters, const TileRule& rule)
      : convolution_(convolution), filters_(&filters), rule_(rule) {}

  void forward(const tiles::Matrix& x, tiles::Matrix& y) const {
    tiles::ProductSums sums(y, filters_->value.columns().count());
    filters_->value.for_each_tile([&](tiles::TileIndex at) {
      std::optional<winograd::FilterTile> quick = choose_method(x, y, at);
      for_each_piece(x, y, at, [&](const Piece& piece) {
        filter("convolution", piece.shape(device::ConvolutionPass::forward, at.column > 0), quick, at,
               x.factor(piece.in, precision()).from(piece.in_row),
               sums.target().contribute(piece.out).from(piece.out_row));
      });
      if (at.column + 1 == filters_->value.columns().count()) finish_column(sums, at.row);
    });
  }

  /// `x` has no value if the filters are frozen.
  void backward(Tape& tape, const Variable& x, const tiles::Matrix& dy) const {
    const int64_t parts = convolution_.groups == 1 ? filters_->value.rows().count() : 1;
    std::optional<tiles::ProductSums> dx;
    if (x.gradient) dx.emplace(*x.gradient, parts);
    const bool had_gradient = dx && dx->target().is_written();
    const tiles::Matrix& inputs = x.value ? *x.value : *x.gradient;
    filters_->value.for_each_tile([&](tiles::TileIndex at) {
      std::optional<winograd::FilterTile> quick = choose_method(inputs, dy, at);
      const bool accumulate = had_gradient || (parts > 1 && at.row > 0);
      for_each_piece(inputs, dy, at, [&](const Piece& piece) {
        const schedule::Operand<const float> from_above = dy.factor(piece.out, precision()).from(piece.out_row);
        if (dx) {
          filter("convolution: input gradient", piece.shape(device::ConvolutionPass::input_gradient, accumulate), quick,
                 at, from_above, dx->target().contribute(piece.in).from(piece.in_row));
        }
        if (x.value) correlate(piece, quick, at, x.value->factor(piece.in, precision()).from(piece.in_row), from_above);
      });
      if (dx && at.row + 1 == parts) finish_column(*dx, at.column);
      if (!x.value) return;
      if (quick) quick->hand_over_gradient();
      tape.contributed(*filters_, at);
    });
  }

 private:
  /// Some samples and channels of the inputs and of the outputs.
  struct Piece {
    tiles::TileIndex in;
    int64_t in_row;
    tiles::TileIndex out;
    int64_t out_row;
    device::ConvolutionShape sizes;

    device::ConvolutionShape shape(device::ConvolutionPass pass, bool accumulate) const {
      device::ConvolutionShape result = sizes;
      result.pass = pass;
      result.accumulate = accumulate;
      return result;
    }
  };

  /// Filters of one channel are bound by memory, and rounding them would gain nothing.
  device::Precision precision() const {
    const int64_t groups = convolution_.groups;
    const bool is_depthwise = groups > 1 && groups == convolution_.in_channels;
    return is_depthwise ? device::Precision::f32 : filters_->value.queue().precision();
  }

  static void finish_column(tiles::ProductSums& sums, int64_t column) {
    for (int64_t band = 0; band < sums.target().rows().count(); ++band) sums.finish({band, column});
  }

  template <class Visitor>
  void for_each_piece(const tiles::Matrix& x, const tiles::Matrix& y, tiles::TileIndex at, Visitor visitor) const {
    const device::Sweep& sweep = convolution_.sweep;
    const int64_t in = convolution_.groups == 1 ? at.column : at.row;
    const int64_t outputs = y.columns()[at.row].count;
    const int64_t groups = convolution_.groups == 1 ? 1 : outputs / (convolution_.out_channels / convolution_.groups);
    for_each_run(x, sweep.input_pixels(), y, sweep.output_pixels(), [&](const SampleRun& run) {
      visitor(Piece{{run.from_band, in},
                    run.from_row,
                    {run.to_band, at.row},
                    run.to_row,
                    {.samples = run.samples,
                     .sweep = sweep,
                     .in_channels = x.columns()[in].count,
                     .out_channels = outputs,
                     .groups = groups}});
    });
  }

  /// Nothing means the device's own convolution.
  std::optional<winograd::FilterTile> choose_method(const tiles::Matrix& x, const tiles::Matrix& y,
                                                    tiles::TileIndex at) const {
    const device::Sweep& sweep = convolution_.sweep;
    const int64_t samples = x.rows().length / sweep.input_pixels();
    const device::ConvolutionShape piece{
        .samples = std::min({samples, x.rows().edge / sweep.input_pixels(), y.rows().edge / sweep.output_pixels()}),
        .sweep = sweep,
        .in_channels = x.columns().edge,
        .out_channels = y.columns().edge,
        .groups = convolution_.groups,
        .precision = x.queue().precision()};
    if (!winograd::FilterTile::pays(piece, samples, x.queue().device())) return std::nullopt;
    return winograd::FilterTile(*filters_, at, rule_);
  }

  void filter(const char* name, const device::ConvolutionShape& shape, std::optional<winograd::FilterTile>& quick,
              tiles::TileIndex at, schedule::Operand<const float> image, schedule::Operand<float> result) const {
    if (quick) return quick->filter(name, shape, image, result);
    submit(name, shape, image, filters_->value.factor(at, precision()), result);
  }

  void correlate(const Piece& piece, std::optional<winograd::FilterTile>& quick, tiles::TileIndex at,
                 schedule::Operand<const float> x, schedule::Operand<const float> dy) const {
    constexpr const char* kName = "convolution: weight gradient";
    const device::ConvolutionShape shape =
        piece.shape(device::ConvolutionPass::weight_gradient, filters_->gradient.has(at));
    if (quick) return quick->correlate(kName, shape, x, dy);
    submit(kName, shape, x, dy, filters_->gradient.contribute(at));
  }

  void submit(const char* name, device::ConvolutionShape shape, schedule::Operand<const float> a,
              schedule::Operand<const float> b, schedule::Operand<float> c) const {
    schedule::TaskQueue& queue = filters_->value.queue();
    const bool finds_inputs = shape.pass == device::ConvolutionPass::input_gradient;
    const bool finds_filters = shape.pass == device::ConvolutionPass::weight_gradient;
    shape.precision = precision();
    shape.input_type = finds_inputs ? c.type() : a.type();
    shape.output_type = finds_inputs ? a.type() : (finds_filters ? b.type() : c.type());
    shape.filter_type = finds_filters ? c.type() : b.type();
    const schedule::Tile workspace(queue, std::max<size_t>(1, queue.device().convolution_workspace(shape)));
    const auto run = [shape](device::Device& device, auto first, auto second, auto result, auto room) {
      device.convolve(shape, {first.data, second.data, result.data, room.data});
    };
    queue.compute({name, {shape.operations()}}, run, a.bytes(), b.bytes(), c.bytes(), workspace.overwrite<std::byte>());
  }

  Convolution convolution_;
  Parameter* filters_;
  TileRule rule_;
};

/// In place, so that the result and `y` are one.
Variable add_bias(Tape& tape, Variable y, Parameter& bias) {
  y.value->for_each_tile([&](tiles::TileIndex at) {
    tiles::submit_kernel<tiles::AddTo>(y.value->queue(), y.value->extent(at), device::NoSettings(),
                                       bias.value.read({0, at.column}).broadcast(), y.value->add_to(at));
  });
  if (!tape.enlist(&bias)) return y;
  if (!y.gradient) y.gradient = std::make_shared<tiles::Matrix>(y.value->like());
  tape.record([&tape, dy = y.gradient, &bias] { add_bias_gradient(tape, *dy, bias); });
  return y;
}

}  // namespace

tiles::Tiling Convolution::filter_rows(const TileRule& rule) const {
  if (groups == 1) return rule.channels(out_channels);
  return {out_channels, groups_in_tile(*this, rule) * (out_channels / groups)};
}

tiles::Tiling Convolution::filter_columns(const TileRule& rule) const {
  const int64_t length = in_channels / groups * sweep.taps();
  return {length, groups == 1 ? rule.channels(in_channels).edge * sweep.taps() : length};
}

Variable convolve(Tape& tape, const Variable& x, const Convolution& convolution, Parameter& filters, Parameter* bias,
                  const TileRule& rule) {
  const Variable in = recut(tape, x, input_channels(convolution, rule), x.value->storage());
  const tiles::Matrix usual = rule.images(x.value->queue(), x.value->rows().length / convolution.sweep.input_pixels(),
                                          convolution.output(), tiles::storage_for(x.value->queue().precision()));
  const bool trains = tape.enlist(&filters);
  const Variable out =
      tape.result({usual.queue(), usual.rows(), filters.value.rows(), usual.storage()}, x.gradient || trains);
  const Convolver convolver(convolution, filters, rule);
  convolver.forward(*in.value, *out.value);
  if (out.gradient) {
    tape.record([&tape, convolver, saved = in.keeping_value_if(trains), dy = out.gradient] {
      convolver.backward(tape, saved, *dy);
    });
  }
  const Variable y = recut(tape, out, usual.columns(), usual.storage());
  return bias ? add_bias(tape, y, *bias) : y;
}

}  // namespace spillway::nn
