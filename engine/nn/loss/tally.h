#pragma once

#include <functional>
#include <vector>

#include "engine/nn/loss/loss_kernels.h"
#include "engine/schedule/task_queue.h"

namespace spillway::nn {

inline constexpr int64_t kMostClassesOfConfusion = 200;

/// Samples, by class.
struct ClassCounts {
  std::vector<int64_t> actual;
  std::vector<int64_t> predicted;
  std::vector<int64_t> correct;
  /// A row for each actual class and a column for each predicted one. Empty where the classes are too many.
  std::vector<std::vector<int64_t>> confusion;
};

/// Sums scores on the device, so that no step has to wait for the host.
class Tally {
 public:
  /// With `classes`, it also counts how each of so many is predicted.
  explicit Tally(schedule::TaskQueue& queue, int64_t classes = 0)
      : queue_(queue), turnstile_(queue), classes_(classes) {}

  void add(const schedule::Tile& row_scores, int64_t rows);
  bool counts_classes() const { return classes_ > 0; }
  /// `actual` is a column of class numbers.
  void count_classes(const schedule::Tile& row_scores, int64_t rows, schedule::Operand<const float> actual,
                     bool is_binary);
  /// For a rank without samples, which still has its part in reports.
  void add_nothing();

  /// Hands what all ranks have added since the last report to `receiver`, as a host task. Reports arrive in order.
  void report(std::function<void(const Score&)> receiver);

  /// The same for the classes, if it counts them.
  void report_classes(std::function<void(const ClassCounts&)> receiver);

  /// Shows the score to `receiver` likewise, but keeps it.
  void peek(std::function<void(const Score&)> receiver);
  /// A host task that takes this runs after the receivers of all earlier reports, and before those of later ones.
  schedule::Operand<std::byte> turn() { return turnstile_.turn(); }
  /// Goes on from what `peek` showed.
  void restore(const Score& score);

 private:
  int64_t counts_per_class() const;

  schedule::TaskQueue& queue_;
  schedule::Turnstile turnstile_;
  int64_t classes_;
  schedule::Tile total_;
  schedule::Tile class_counts_;
};

}  // namespace spillway::nn
