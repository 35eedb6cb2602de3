#include "engine/nn/conv/images.h"

#include "engine/tiles/kernel_task.h"

namespace spillway::nn {
namespace {

tiles::Matrix pooled_like(const tiles::Matrix& x, const device::Sweep& sweep, const TileRule& rule) {
  return rule.images(x.queue(), x.rows().length / sweep.input_pixels(),
                     {x.columns().length, sweep.y.outputs, sweep.x.outputs}, x.storage());
}

/// A rectangle of a tile, from a row on.
struct Corner {
  tiles::TileIndex at;
  int64_t row;
  device::Extent extent;

  schedule::Operand<const float> read(const tiles::Matrix& matrix) const { return matrix.read(at).from(row); }
  schedule::Operand<float> write(tiles::Matrix& matrix) const { return matrix.contribute(at).from(row); }
};

/// Calls `visitor(in, out)` for the parts of the inputs and of the outputs that belong together.
template <class Visitor>
void for_each_pooled(const tiles::Matrix& x, const tiles::Matrix& y, const device::Sweep& sweep, Visitor visitor) {
  for_each_run(x, sweep.input_pixels(), y, sweep.output_pixels(), [&](const SampleRun& run) {
    for (int64_t tile = 0; tile < x.columns().count(); ++tile) {
      const int64_t channels = x.columns()[tile].count;
      visitor(Corner{{run.from_band, tile}, run.from_row, {run.samples * sweep.input_pixels(), channels}},
              Corner{{run.to_band, tile}, run.to_row, {run.samples * sweep.output_pixels(), channels}});
    }
  });
}

template <bool kBackwards>
void move_flat(tiles::Matrix& images, tiles::Matrix& flat, int64_t pixels) {
  const bool accumulate = images.is_written();
  const tiles::Tiling planes{flat.columns().length, images.columns().edge * pixels};
  for_each_run(images, pixels, flat, 1, [&](const SampleRun& run) {
    for (int64_t tile = 0; tile < flat.columns().count(); ++tile) {
      planes.for_each_part(flat.columns()[tile], [&](int64_t channels, Range part) {
        const Corner image{{run.from_band, channels}, run.from_row, {}};
        const Corner row{{run.to_band, tile}, run.to_row, {run.samples, part.count}};
        const int64_t column = part.first - flat.columns()[tile].first;
        const FlattenSettings settings{static_cast<int32_t>(pixels),
                                       static_cast<int32_t>(part.first - planes[channels].first)};
        const auto in = kBackwards ? row.read(flat).from(0, column) : image.read(images);
        const auto out = kBackwards ? image.write(images).adding(accumulate) : row.write(flat).from(0, column);
        tiles::submit_call(flat.queue(), Flatten<kBackwards>::kName, row.extent,
                           tiles::call_with<Flatten<kBackwards>>(tiles::AsFloats{in}, tiles::AsFloats{out}, settings));
      });
    }
  });
}

}  // namespace

void arrange_images(const tiles::Matrix& stored, ArrangeImages::Settings settings, tiles::Matrix& images) {
  images.for_each_tile([&](tiles::TileIndex at) {
    const Range samples = stored.rows()[at.row];
    settings.first_sample = samples.first;
    settings.first_channel = static_cast<int32_t>(images.columns()[at.column].first);
    tiles::submit_kernel<ArrangeImages>(images.queue(), {samples.count * settings.layout.height, settings.layout.width},
                                        settings, stored.read({at.row, 0}), images.overwrite(at));
  });
}

void arrange_targets(const tiles::Matrix& stored, ArrangeTargets::Settings settings, tiles::Matrix& targets) {
  for_each_run(stored, 1, targets, 1, [&](const SampleRun& run) {
    settings.first_sample = stored.rows()[run.from_band].first + run.from_row;
    for (int64_t tile = 0; tile < targets.columns().count(); ++tile) {
      settings.first_output = static_cast<int32_t>(targets.columns()[tile].first);
      tiles::submit_kernel<ArrangeTargets>(targets.queue(), {run.samples, targets.columns()[tile].count}, settings,
                                           stored.read({run.from_band, 0}).from(run.from_row),
                                           targets.contribute({run.to_band, tile}).from(run.to_row));
    }
  });
}

Variable max_pool(Tape& tape, const Variable& x, const device::Sweep& sweep, const TileRule& rule) {
  Variable y = tape.result(pooled_like(*x.value, sweep, rule), x.gradient != nullptr);
  const auto winners = std::make_shared<tiles::Matrix>(y.value->like(tiles::Storage::padded));
  for_each_pooled(*x.value, *y.value, sweep, [&](const Corner& in, const Corner& out) {
    tiles::submit_kernel<MaxPool>(winners->queue(), out.extent, sweep, in.read(*x.value), out.write(*y.value),
                                  out.write(*winners));
  });
  if (!y.gradient) return y;
  tape.record([winners, dy = y.gradient, dx = x.gradient, sweep] {
    const bool accumulate = dx->is_written();
    for_each_pooled(*dx, *dy, sweep, [&](const Corner& in, const Corner& out) {
      tiles::submit_kernel<AddMaxPoolGradient>(dx->queue(), in.extent, sweep, out.read(*winners), out.read(*dy),
                                               in.write(*dx).adding(accumulate));
    });
  });
  return y;
}

Variable average_pool(Tape& tape, const Variable& x, const device::Sweep& sweep, const TileRule& rule) {
  Variable y = tape.result(pooled_like(*x.value, sweep, rule), x.gradient != nullptr);
  for_each_pooled(*x.value, *y.value, sweep, [&](const Corner& in, const Corner& out) {
    tiles::submit_kernel<AveragePool<false>>(y.value->queue(), out.extent, sweep, in.read(*x.value),
                                             out.write(*y.value));
  });
  if (!y.gradient) return y;
  tape.record([dy = y.gradient, dx = x.gradient, sweep] {
    const bool accumulate = dx->is_written();
    for_each_pooled(*dx, *dy, sweep, [&](const Corner& in, const Corner& out) {
      tiles::submit_kernel<AveragePool<true>>(dx->queue(), in.extent, sweep, out.read(*dy),
                                              in.write(*dx).adding(accumulate));
    });
  });
  return y;
}

Variable flatten(Tape& tape, const Variable& x, int64_t pixels, const TileRule& rule) {
  tiles::Matrix& images = *x.value;
  Variable y = tape.result({images.queue(), rule.bands(images.rows().length / pixels),
                            rule.features(images.columns().length * pixels), images.storage()},
                           x.gradient != nullptr);
  move_flat<false>(images, *y.value, pixels);
  if (y.gradient) tape.record([dy = y.gradient, dx = x.gradient, pixels] { move_flat<true>(*dx, *dy, pixels); });
  return y;
}

}  // namespace spillway::nn
