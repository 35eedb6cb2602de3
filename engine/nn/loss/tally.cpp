#include "engine/nn/loss/tally.h"

#include <numeric>

#include "engine/schedule/collectives.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {

void Tally::add(const schedule::Tile& row_scores, int64_t rows) {
  const bool accumulate = static_cast<bool>(total_);
  if (!accumulate) total_ = schedule::Tile(queue_, sizeof(Score));
  tiles::submit_kernel<SumScores>(queue_, {rows, 1}, accumulate, row_scores.read<RowScore>(1),
                                  accumulate ? total_.update<Score>() : total_.overwrite<Score>());
}

void Tally::add_nothing() {
  if (!total_) total_ = schedule::tile_holding(queue_, Score());
}

void Tally::restore(const Score& score) {
  if (score.samples > 0) total_ = schedule::tile_holding(queue_, queue_.rank().leads() ? score : Score());
}

void Tally::peek(std::function<void(const Score&)> receiver) {
  if (!total_) return;
  schedule::show_all_ranks<Score>(queue_, "report score", total_, turnstile_,
                                  [receiver = std::move(receiver)](const std::vector<Score>& scores) {
                                    receiver(std::accumulate(scores.begin(), scores.end(), Score()));
                                  });
}

void Tally::report(std::function<void(const Score&)> receiver) {
  peek(std::move(receiver));
  total_ = schedule::Tile();  // Later batches get a new tile, and so need not wait for the receiver.
}

int64_t Tally::counts_per_class() const {
  return CountClasses::kConfusion + (classes_ <= kMostClassesOfConfusion ? classes_ : 0);
}

void Tally::count_classes(const schedule::Tile& row_scores, int64_t rows, schedule::Operand<const float> actual,
                          bool is_binary) {
  const int64_t width = counts_per_class();
  const bool accumulate = static_cast<bool>(class_counts_);
  if (!accumulate) class_counts_ = schedule::Tile(queue_, classes_ * width * sizeof(double));
  tiles::submit_kernel<CountClasses>(
      queue_, {classes_, 1}, CountClasses::Settings{static_cast<int32_t>(rows), is_binary, accumulate}, actual,
      row_scores.read<RowScore>(1),
      accumulate ? class_counts_.update<double>(width) : class_counts_.overwrite<double>(width));
}

void Tally::report_classes(std::function<void(const ClassCounts&)> receiver) {
  if (!counts_classes()) return;
  const int64_t width = counts_per_class();
  schedule::Tile counts = std::exchange(class_counts_, {});
  if (!counts)
    counts = schedule::Tile(queue_, classes_ * width * sizeof(double),
                            [](Bytes out) { std::ranges::fill(out, std::byte()); });
  tiles::sum_over_ranks(queue_, counts, classes_ * width, queue_.rank().count);
  const auto hand_over = [receiver = std::move(receiver), classes = classes_](device::View<const double> sums,
                                                                              device::View<std::byte> /*turn*/) {
    ClassCounts found;
    for (int64_t own = 0; own < classes; ++own) {
      const std::vector<int64_t> row(&sums(own, 0), &sums(own, 0) + sums.stride);
      found.actual.push_back(row[CountClasses::kActual]);
      found.predicted.push_back(row[CountClasses::kPredicted]);
      found.correct.push_back(row[CountClasses::kCorrect]);
      if (sums.stride > CountClasses::kConfusion)
        found.confusion.emplace_back(row.begin() + CountClasses::kConfusion, row.end());
    }
    receiver(found);
  };
  queue_.on_host("report classes", hand_over, counts.read<double>(width), turnstile_.turn());
}

}  // namespace spillway::nn
