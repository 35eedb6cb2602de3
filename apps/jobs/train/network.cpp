#include "apps/jobs/train/network.h"

#include <cstring>
#include <numeric>

#include "engine/nn/conv/images.h"
#include "engine/nn/optim/sharding.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::jobs {
namespace {

nn::ColourRescaling rescaling_of(const std::optional<formats::ColourStatistics>& colours) {
  if (!colours) return {};
  const auto one = [&](size_t colour) { return tiles::Rescaling{colours->means[colour], colours->spreads[colour]}; };
  return {one(0), one(1), one(2)};
}

nn::ImageLayout layout_of(const StoredImage& image) {
  return {static_cast<int32_t>(image.shape.height), static_cast<int32_t>(image.shape.width),
          static_cast<int32_t>(image.shape.channels == 1 ? 0 : image.channel_stride()),
          static_cast<int32_t>(image.pixel_stride())};
}

/// So that products come in few shapes.
int64_t with_some_padding(int64_t length) {
  constexpr int64_t kGrain = 16;
  return round_up(std::max<int64_t>(length, 1), kGrain);
}

/// The layers branch from the stream with small numbers.
RandomStream augmentation_draws(const Generator& generator, const tiles::Portion& portion) {
  return generator.random.branch(UINT32_MAX).from(portion.own().first);
}

nn::Augmentation augmentation_for(const ModelCard& card, const Generator& generator) {
  nn::Augmentation augmentation = generator.augmentation;
  augmentation.reflects = card.target_image.has_value();
  return augmentation;
}

}  // namespace

Network::Network(schedule::TaskQueue& queue, const ModelCard& card, nn::TileRule rule)
    : queue_(queue), card_(card), rule_(rule), input_(card.input()) {
  for (const models::TensorSpec& tensor : card.tensors) {
    const auto [rows, columns] = tensor.cut(rule_);
    parameters_.emplace_back(queue, rows, columns).frozen = tensor.frozen;
  }
  nn::choose_keepers(parameters_, queue.rank().count);
  if (card.normalization.is_per_column()) {
    offsets_ = constant_row(card.normalization.offsets);
    divisors_ = constant_row(card.normalization.divisors);
  }
}

tiles::Matrix Network::constant_row(const std::vector<float>& values) const {
  tiles::Matrix row(queue_, {1, 1}, rule_.features(std::ssize(values)));
  row.for_each_tile([&](tiles::TileIndex at) {
    row.set_source(at, [first = &values[row.columns()[at.column].first]](Bytes out) {
      std::memcpy(out.data(), first, out.size());
    });
  });
  return row;
}

Batch Network::next_batch(loader::Loader& loader, int64_t batch_rows, const Generator& generator) const {
  const tiles::Portion portion{batch_rows, queue_.rank()};
  if (card_.takes_tokens()) return next_tokens(loader, portion);
  const int64_t rows = portion.samples();
  const auto& arrays = loader.feed().arrays;
  const int64_t length = arrays[0]->info().row_elements();
  tiles::Matrix stored = input_.is_image
                             ? tiles::Matrix(queue_, {rows, rule_.images_in_band(input_.shape)}, {length, length})
                             : tiles::Matrix(queue_, rule_.bands(rows), rule_.features(length));
  const Normalization& normalization = card_.normalization;
  std::vector<loader::BatchTarget> places{
      {stored, offsets_ ? tiles::Rescaling() : tiles::Rescaling{normalization.offsets[0], normalization.divisors[0]}}};
  std::optional<tiles::Matrix> stored_targets;
  std::optional<tiles::Matrix> targets;
  if (arrays.size() > 1) {
    const int64_t outputs = arrays[1]->info().row_elements();
    targets.emplace(queue_, rule_.bands(rows), rule_.features(outputs));
    const bool moves = card_.reorders_targets() || (card_.target_image && generator.augmentation.moves_pixels());
    const tiles::Tiling bands{rows, std::clamp<int64_t>(rule_.edge * rule_.edge / outputs, 1, rule_.edge)};
    if (moves) stored_targets.emplace(queue_, bands, tiles::Tiling{outputs, outputs});
    places.push_back({moves ? *stored_targets : *targets});
  }
  loader.take(places, batch_rows);
  if (stored_targets && targets) nn::arrange_targets(*stored_targets, target_settings(generator, portion), *targets);
  if (offsets_ && divisors_) tiles::rescale_columns(*offsets_, *divisors_, stored);
  return {nn::Variable::constant(input_.is_image ? arrange(stored, arrays[0]->info().row_shape(), generator, portion)
                                                 : std::move(stored)),
          std::move(targets), portion};
}

tiles::Matrix Network::arrange(const tiles::Matrix& stored, const Shape& stored_shape, const Generator& generator,
                               const tiles::Portion& portion) const {
  tiles::Matrix images = rule_.images(queue_, stored.rows().length, input_.shape);
  nn::arrange_images(stored,
                     {layout_of(StoredImage::of(stored_shape)), rescaling_of(card_.normalization.colours),
                      augmentation_for(card_, generator), augmentation_draws(generator, portion), 0, 0},
                     images);
  return images;
}

nn::ArrangeTargets::Settings Network::target_settings(const Generator& generator, const tiles::Portion& portion) const {
  const StoredImage& image = card_.target_image.value();
  return {.stored = layout_of(image),
          .channels = static_cast<int32_t>(image.shape.channels),
          .has_channels_last = image.channels_last && !card_.reorders_targets(),
          .augmentation = augmentation_for(card_, generator),
          .zoom = static_cast<int32_t>(card_.target_zoom()),
          .random = augmentation_draws(generator, portion),
          .first_sample = 0,
          .first_output = 0};
}

/// The rows lie one after another, without most of their padding.
Batch Network::next_tokens(loader::Loader& loader, tiles::Portion portion) const {
  const int64_t rows = portion.samples();
  const int64_t context = loader.feed().arrays[0]->info().row_elements();
  tiles::Matrix ids(queue_, {rows, context});
  tiles::Matrix next_ids = ids.like();
  std::vector<int64_t> lengths =
      loader.take(std::array<loader::BatchTarget, 2>{{{ids}, {next_ids}}}, portion.batch_samples);
  const int64_t needed =
      lengths.empty() ? portion.batch_samples * context : std::accumulate(lengths.begin(), lengths.end(), int64_t{0});

  nn::Sequences sequences{context};
  if (!lengths.empty()) {
    for (int64_t& length : lengths) length = std::min(context, with_some_padding(length));
    const auto own = lengths.begin() + (portion.is_idle() ? 0 : portion.own().first);
    sequences.lengths.assign(own, own + rows);
    portion.tokens = {std::accumulate(lengths.begin(), own, int64_t{0}), std::accumulate(own, own + rows, int64_t{0})};
  }
  const int64_t tokens = lengths.empty() ? rows * context : portion.tokens.count;

  const auto as_column = [&](const tiles::Matrix& padded) {
    tiles::Matrix column(queue_, rule_.bands(tokens), {1, 1});
    int64_t row = 0;
    for (const Range run : sequences.runs(tokens)) {
      column.rows().for_each_part(run, [&](int64_t band, Range part) {
        tiles::submit_kernel<tiles::Copy>(queue_, {1, part.count}, device::NoSettings(),
                                          padded.read({0, 0}).from(row, part.first - run.first),
                                          column.contribute({band, 0}).from(part.first - column.rows()[band].first));
      });
      ++row;
    }
    return column;
  };
  return {nn::Variable::constant(as_column(ids)), as_column(next_ids), portion, sequences, needed};
}

nn::Outputs Network::forward(nn::Tape& tape, Batch& batch, const Generator& generator, int64_t recomputed_blocks) {
  models::Layers layers(
      {&tape, parameters_, rule_, generator.random, generator.dropout, batch.sequences, recomputed_blocks});
  models::Signal result =
      card_.architecture->forward(layers, {input_.shape, input_.is_image, std::move(batch.inputs)}, card_.fit());
  return {std::move(result.variable), result.readout};
}

}  // namespace spillway::jobs
