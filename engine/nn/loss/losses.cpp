#include "engine/nn/loss/losses.h"

#include <optional>

#include "engine/nn/dense/embedding.h"
#include "engine/nn/loss/readout_kernels.h"
#include "engine/nn/tape/weight_factor.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {
namespace {

/// Scores the rows of a batch, a tile of outputs at a time.
class Scorer {
 public:
  Scorer(const Outputs& outputs, std::shared_ptr<tiles::Matrix> targets, tiles::Portion portion = {})
      : outputs_(outputs),
        portion_(portion),
        targets_(std::move(targets)),
        logits_(queue(), values().rows(), outputs.readout ? outputs.readout->value.rows() : values().columns(),
                tiles::Storage::padded) {
    for (int64_t band = 0; band < logits_.rows().count(); ++band)
      scores_.emplace_back(queue(), logits_.rows()[band].count * sizeof(RowScore));
  }

  const schedule::Tile& scores(int64_t band) const { return scores_[band]; }

  void cross_entropy(bool is_training) {
    const bool keeps =
        is_training && logits_.rows().length * logits_.columns().length * sizeof(float) <= outputs_.room_for_logits;
    for_each_tile_of_logits(keeps, [&](tiles::TileIndex at, const Factors& /*readout*/) { add_to_softmax(at); });
  }

  void add_cross_entropy_gradient(Tape& tape) {
    tiles::Matrix through_readout = logits_.like(tiles::factor_storage(queue().precision()));
    tiles::Matrix& gradient = outputs_.readout ? through_readout : *outputs_.values.gradient;
    std::optional<tiles::ProductSums> dx;
    if (outputs_.readout && outputs_.values.gradient) dx.emplace(*outputs_.values.gradient, logits_.columns().count());
    for_each_tile_of_logits(false, [&](tiles::TileIndex at, const Factors& readout) {
      visit_targets(*targets_, at, [&](auto classes, schedule::Operand<const float> targets) {
        tiles::submit_kernel<AddSoftmaxGradient<decltype(classes)::value>>(
            queue(), logits().extent(at), settings(at, rows_in_mean()), logits().read(at), gradient.add_to(at), targets,
            scores(at.row).read<RowScore>(1));
      });
      if (!outputs_.readout) return;
      backward_through_readout(tape, readout, {gradient, at}, dx);
      gradient.release(at);
    });
  }

  /// The loss and its gradient in one visit to the readout's weights, and with no logits kept. `weigh` is called once
  /// the scores are whole.
  void cross_entropy_through_frozen_readout(const std::function<void()>& weigh) {
    tiles::Matrix others = values().like(tiles::Storage::padded);
    tiles::Matrix own = others.like();
    for_each_tile_of_logits(false, [&](tiles::TileIndex at, const Factors& readout) {
      add_to_softmax(at);
      const schedule::Operand<const RowScore> row_scores = scores(at.row).read<RowScore>(1);
      tiles::Matrix weights(queue(), logits_.extent(at), tiles::factor_storage(queue().precision()));
      tiles::submit_kernel<WeighOtherClasses>(queue(), logits_.extent(at), settings(at, 1), logits_.read(at),
                                              weights.overwrite({0, 0}), targets_->read({at.row, 0}), row_scores);
      for (int64_t column = 0; column < std::ssize(readout); ++column) {
        const tiles::TileIndex in{at.row, column};
        if (others.has(in))
          tiles::submit_kernel<DecayRows>(queue(), others.extent(in), device::NoSettings(), others.update(in),
                                          row_scores);
        readout[column].multiply("readout: input gradient", {weights, {0, 0}}, false, others, in);
        if (at.row == 0) look_up(*targets_, *outputs_.readout, {at.column, column}, own);
      }
    });
    weigh();
    tiles::Matrix& gradient = *outputs_.values.gradient;
    gradient.for_each_tile([&](tiles::TileIndex at) {
      tiles::submit_kernel<AddReadoutGradient>(queue(), gradient.extent(at), settings({at.row, 0}, rows_in_mean()),
                                               others.read(at), own.read(at), gradient.add_to(at),
                                               scores(at.row).read<RowScore>(1));
    });
  }

  template <class Function>
  void term_by_term(const std::function<void()>& weigh) {
    const int64_t columns = values().columns().length;
    values().for_each_tile([&](tiles::TileIndex at) {
      tiles::submit_kernel<SumTerms<Function>>(queue(), values().extent(at), settings(at, columns), values().read(at),
                                               targets_->read(at), build_scores(at));
      if (!is_weighed_) add_term_gradient<Function>(at);
    });
    weigh();
    if (is_weighed_) values().for_each_tile([&](tiles::TileIndex at) { add_term_gradient<Function>(at); });
  }

  /// From now on the mean is over the rows' weights, which `weigh_rows` finds.
  void expect_weights() { is_weighed_ = true; }

  void weigh_rows(const schedule::Tile* class_weights) {
    const bool by_class = class_weights != nullptr;
    schedule::Tile total(queue(), sizeof(double));
    for (int64_t band = 0; band < std::ssize(scores_); ++band) {
      tiles::submit_kernel<WeighRows>(
          queue(), {logits_.rows()[band].count, 1}, WeighRows::Settings{by_class, band > 0}, actual_classes(band),
          by_class ? class_weights->read<float>() : actual_classes(band), scores(band).update<RowScore>(1),
          band > 0 ? total.update<double>() : total.overwrite<double>());
    }
    tiles::sum_over_ranks(queue(), total, 1, portion_.busy_ranks());
    const ShareOutRows::Settings batch{by_class, static_cast<float>(portion_.batch_samples)};
    for (int64_t band = 0; band < std::ssize(scores_); ++band) {
      tiles::submit_kernel<ShareOutRows>(queue(), {logits_.rows()[band].count, 1}, batch, total.read<double>(),
                                         scores(band).update<RowScore>(1));
    }
  }

  /// A column of class numbers. Of a row with a target for each class, it has the largest.
  schedule::Operand<const float> actual_classes(int64_t band) {
    if (targets_->columns().length == 1) return targets_->read({band, 0});
    if (!classes_) classes_ = top_classes({{targets_, nullptr}});
    return classes_->read({band, 0});
  }

 private:
  /// The tiles of a readout that make one tile of logits.
  using Factors = std::vector<WeightFactor>;

  const tiles::Matrix& values() const { return *outputs_.values.value; }
  const tiles::Matrix& logits() const { return outputs_.readout ? logits_ : values(); }
  schedule::TaskQueue& queue() const { return values().queue(); }
  int64_t rows_in_mean() const { return is_weighed_ ? 1 : portion_.in_batch(values().rows().length); }

  void add_to_softmax(tiles::TileIndex at) {
    const auto find_top = tiles::call<FindTop>(settings(at, 1).first_column, logits().read(at), build_scores(at));
    // Without targets the logits stand in, and the sums that involve them go unused.
    visit_targets(targets_ ? *targets_ : logits(), at, [&](auto classes, schedule::Operand<const float> targets) {
      using Sum = SumSoftmax<decltype(classes)::value>;
      tiles::submit_call(queue(), Sum::kName, logits().extent(at),
                         then(find_top, tiles::call<Sum>(settings(at, 1), logits().read(at), targets,
                                                         scores(at.row).update<RowScore>(1))));
    });
  }

  template <class Function>
  void add_term_gradient(tiles::TileIndex at) const {
    tiles::Matrix* const gradient = outputs_.values.gradient.get();
    if (!gradient) return;
    const LossSettings mean = settings(at, rows_in_mean() * values().columns().length);
    tiles::submit_kernel<AddTermGradient<Function>>(queue(), values().extent(at), mean, values().read(at),
                                                    gradient->add_to(at), targets_->read(at),
                                                    scores(at.row).read<RowScore>(1));
  }

  /// Column by column, so that each tile of a readout serves the whole batch.
  template <class Visitor>
  void for_each_tile_of_logits(bool keeps, Visitor visitor) {
    for (int64_t classes = 0; classes < logits_.columns().count(); ++classes) {
      Factors readout;
      for (int64_t in = 0; outputs_.readout && in < values().columns().count(); ++in)
        readout.emplace_back(*outputs_.readout, tiles::TileIndex{classes, in});
      for (int64_t band = 0; band < logits_.rows().count(); ++band) {
        const tiles::TileIndex at{band, classes};
        const int64_t missing = logits_.has(at) ? 0 : std::ssize(readout);
        for (int64_t in = 0; in < missing; ++in)
          readout[in].multiply("readout", {values(), {band, in}}, true, logits_, at);
        visitor(at, readout);
        if (!keeps) logits_.release(at);
      }
    }
  }

  void backward_through_readout(Tape& tape, const Factors& factors, const tiles::Factor& slopes,
                                std::optional<tiles::ProductSums>& dx) const {
    Parameter& readout = *outputs_.readout;
    const tiles::TileIndex at = slopes.at;
    for (int64_t column = 0; column < values().columns().count(); ++column) {
      const tiles::TileIndex in{at.row, column};
      const tiles::TileIndex weights{at.column, column};
      if (dx) factors[column].multiply("readout: input gradient", slopes, false, dx->target(), in);
      if (dx && at.column + 1 == logits_.columns().count()) dx->finish(in);
      tiles::add_product("readout: weight gradient", {slopes.matrix, at, true}, {values(), in}, readout.gradient,
                         weights);
      if (at.row + 1 == values().rows().count()) tape.contributed(readout, weights);
    }
  }

  template <class Visitor>
  void visit_targets(const tiles::Matrix& targets, tiles::TileIndex at, Visitor visitor) const {
    if (targets.columns().length == logits_.columns().length) return visitor(std::false_type(), targets.read(at));
    visitor(std::true_type(), targets.read({at.row, 0}));
  }

  LossSettings settings(tiles::TileIndex at, int64_t terms) const {
    return {static_cast<int32_t>(logits_.columns()[at.column].first), 1 / static_cast<float>(terms)};
  }

  schedule::Operand<RowScore> build_scores(tiles::TileIndex at) const {
    return at.column == 0 ? scores(at.row).overwrite<RowScore>(1) : scores(at.row).update<RowScore>(1);
  }

  Outputs outputs_;
  tiles::Portion portion_;
  std::shared_ptr<tiles::Matrix> targets_;
  std::optional<tiles::Matrix> classes_;
  bool is_weighed_ = false;
  tiles::Matrix logits_;  // It has tiles only with a readout.
  std::vector<schedule::Tile> scores_;
};

}  // namespace

void score_batch(Tape& tape, const Criterion& criterion, const Outputs& outputs, tiles::Matrix targets, Tally& tally) {
  const auto scorer =
      std::make_shared<Scorer>(outputs, std::make_shared<tiles::Matrix>(std::move(targets)), tape.portion());
  const bool is_weighed = tape.is_training() && (criterion.is_masked || criterion.class_weights);
  if (is_weighed) scorer->expect_weights();
  const auto weigh = [&] {
    if (is_weighed) scorer->weigh_rows(criterion.class_weights);
  };
  if (criterion.loss == Loss::bce) {
    scorer->term_by_term<BinaryCrossEntropy>(weigh);
  } else if (criterion.loss == Loss::mse) {
    scorer->term_by_term<SquaredError>(weigh);
  } else if (outputs.readout && outputs.readout->frozen && outputs.values.gradient) {
    scorer->cross_entropy_through_frozen_readout(weigh);
  } else {
    const bool trains = tape.enlist(outputs.readout) || outputs.values.gradient;
    scorer->cross_entropy(trains);
    weigh();
    if (trains) tape.record([&tape, scorer] { scorer->add_cross_entropy_gradient(tape); });
  }
  if (tape.portion().is_idle()) return tally.add_nothing();
  const tiles::Tiling& rows = outputs.values.value->rows();
  for (int64_t band = 0; band < rows.count(); ++band) {
    tally.add(scorer->scores(band), rows[band].count);
    if (tally.counts_classes())
      tally.count_classes(scorer->scores(band), rows[band].count, scorer->actual_classes(band),
                          criterion.loss == Loss::bce);
  }
}

tiles::Matrix softmax(const Variable& logits) {
  Scorer scorer({logits}, nullptr);
  scorer.cross_entropy(false);
  tiles::Matrix probabilities = logits.value->like();
  probabilities.for_each_tile([&](tiles::TileIndex at) {
    tiles::submit_kernel<NameProbabilities>(probabilities.queue(), probabilities.extent(at), device::NoSettings(),
                                            logits.value->read(at), probabilities.overwrite(at),
                                            scorer.scores(at.row).read<RowScore>(1));
  });
  return probabilities;
}

tiles::Matrix top_classes(const Outputs& outputs) {
  Scorer scorer(outputs, nullptr);
  scorer.cross_entropy(false);
  tiles::Matrix answers(outputs.values.value->queue(), outputs.values.value->rows(), {2, 2});
  answers.for_each_tile([&](tiles::TileIndex at) {
    tiles::submit_kernel<NameTopClass>(answers.queue(), answers.extent(at), device::NoSettings(),
                                       scorer.scores(at.row).read<RowScore>(1), answers.overwrite(at));
  });
  return answers;
}

}  // namespace spillway::nn
