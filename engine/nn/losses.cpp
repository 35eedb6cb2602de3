#include "engine/nn/losses.h"

#include "engine/array/kernel_task.h"

namespace spillway {
namespace {

/// Submits the kernels for one band of rows.
class BandScorer {
 public:
  BandScorer(const Matrix& outputs, const Matrix& targets, int64_t band)
      : outputs_(outputs),
        targets_(targets),
        band_(band),
        targets_are_classes_(targets.columns().length != outputs.columns().length),
        scores_(outputs.queue(), outputs.rows()[band].count * sizeof(RowScore)) {}

  const Tile& scores() const { return scores_; }

  void cross_entropy(Matrix* gradient) {
    for_each_tile([&](TileIndex at) {
      submit_kernel<FindTop>(queue(), outputs_.extent(at), settings(at, 1).first_column, outputs_.read(at),
                             build_scores(at));
    });
    for_each_tile([&](TileIndex at) {
      submit_kernel<SumSoftmax>(queue(), outputs_.extent(at), settings(at, 1), outputs_.read(at), read_targets(at),
                                scores_.update<RowScore>(1));
    });
    if (!gradient) return;
    for_each_tile([&](TileIndex at) {
      const LossSettings mean = settings(at, outputs_.rows().length, gradient->has(at));
      submit_kernel<AddSoftmaxGradient>(queue(), outputs_.extent(at), mean, outputs_.read(at), read_targets(at),
                                        scores_.read<RowScore>(1), gradient->contribute(at));
    });
  }

  template <class Function>
  void term_by_term(Matrix* gradient) {
    const int64_t columns = outputs_.columns().length;
    for_each_tile([&](TileIndex at) {
      submit_kernel<SumTerms<Function>>(queue(), outputs_.extent(at), settings(at, columns), outputs_.read(at),
                                        read_targets(at), build_scores(at));
      if (!gradient) return;
      const LossSettings mean = settings(at, outputs_.rows().length * columns, gradient->has(at));
      submit_kernel<AddTermGradient<Function>>(queue(), outputs_.extent(at), mean, outputs_.read(at), read_targets(at),
                                               gradient->contribute(at));
    });
  }

 private:
  TaskQueue& queue() const { return outputs_.queue(); }

  template <class Visitor>
  void for_each_tile(Visitor visitor) const {
    for (int64_t column = 0; column < outputs_.columns().count(); ++column) visitor(TileIndex{band_, column});
  }

  LossSettings settings(TileIndex at, int64_t terms, bool accumulate = false) const {
    return {static_cast<int32_t>(outputs_.columns()[at.column].first), targets_are_classes_, accumulate,
            1 / static_cast<float>(terms)};
  }

  Operand<const float> read_targets(TileIndex at) const {
    return targets_.read({at.row, targets_are_classes_ ? 0 : at.column});
  }

  Operand<RowScore> build_scores(TileIndex at) const {
    return at.column == 0 ? scores_.overwrite<RowScore>(1) : scores_.update<RowScore>(1);
  }

  const Matrix& outputs_;
  const Matrix& targets_;
  int64_t band_;
  bool targets_are_classes_;
  Tile scores_;
};

}  // namespace

void Tally::add(const Tile& row_scores, int64_t rows) {
  const bool accumulate = static_cast<bool>(total_);
  if (!accumulate) total_ = Tile(queue_, sizeof(Score));
  submit_kernel<SumScores>(queue_, {rows, 1}, accumulate, row_scores.read<RowScore>(1),
                           accumulate ? total_.update<Score>() : total_.overwrite<Score>());
}

void Tally::report(std::function<void(const Score&)> receiver) {
  if (!total_) return;
  queue_.on_host(
      "report score",
      [receiver = std::move(receiver)](View<const Score> total, View<std::byte> /*turn*/) { receiver(*total.data); },
      total_.read<Score>(), turnstile_.turn());
  total_ = Tile();  // Later batches get a new tile, and so need not wait for the receiver.
}

void score_batch(Loss loss, const Variable& outputs, const Matrix& targets, Tally& tally) {
  const Tiling& rows = outputs.value->rows();
  for (int64_t band = 0; band < rows.count(); ++band) {
    BandScorer scorer(*outputs.value, targets, band);
    if (loss == Loss::cross_entropy) scorer.cross_entropy(outputs.gradient.get());
    if (loss == Loss::bce) scorer.term_by_term<BinaryCrossEntropy>(outputs.gradient.get());
    if (loss == Loss::mse) scorer.term_by_term<SquaredError>(outputs.gradient.get());
    tally.add(scorer.scores(), rows[band].count);
  }
}

Matrix top_classes(const Matrix& logits) {
  Matrix answers(logits.queue(), logits.rows(), {2, 2});
  answers.for_each_tile([&](TileIndex at) {
    BandScorer scorer(logits, logits, at.row);  // The sums that involve targets go unused.
    scorer.cross_entropy(nullptr);
    submit_kernel<NameTopClass>(logits.queue(), answers.extent(at), NoSettings(), scorer.scores().read<RowScore>(1),
                                answers.overwrite(at));
  });
  return answers;
}

}  // namespace spillway
