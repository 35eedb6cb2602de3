#include "datasets/loader/row_split.h"

#include <algorithm>

namespace spillway::loader {
namespace {

constexpr int64_t kMostSegments = 1024;

io::ArrayInfo with_rows_of(io::ArrayInfo info, const std::vector<Range>& runs) {
  info.shape.front() = 0;
  for (const Range& run : runs) info.shape.front() += run.count;
  return info;
}

class SelectedRows final : public io::ArrayReader {
 public:
  SelectedRows(std::shared_ptr<io::ArrayReader> array, const std::vector<Range>& runs, io::ReadCosts costs)
      : io::ArrayReader(with_rows_of(array->info(), runs), costs), array_(std::move(array)), runs_(runs) {
    for (const Range& run : runs) ends_.push_back((ends_.empty() ? 0 : ends_.back()) + run.count);
  }

  size_t workspace_bytes(int64_t rows) const override { return array_->workspace_bytes(rows); }

  void read(Range rows, Bytes out, Bytes workspace) override {
    const size_t row_bytes = info().row_bytes();
    for (size_t run = std::ranges::upper_bound(ends_, rows.first) - ends_.begin(); !out.empty(); ++run) {
      const Range part = rows.overlap({ends_[run] - runs_[run].count, runs_[run].count});
      array_->read({runs_[run].end() - (ends_[run] - part.first), part.count}, out.first(part.count * row_bytes),
                   workspace);
      out = out.subspan(part.count * row_bytes);
    }
  }

 private:
  std::shared_ptr<io::ArrayReader> array_;
  std::vector<Range> runs_;
  std::vector<int64_t> ends_;  // Of each run, counted in selected rows.
};

}  // namespace

RowSplit split_rows(int64_t rows, int64_t held_out, RandomStream random) {
  const int64_t segments = std::min(kMostSegments, held_out);
  RowSplit split;
  int64_t next = 0;
  const auto add_run = [&](std::vector<Range>& runs, int64_t count) {
    if (count > 0) runs.push_back({next, count});
    next += count;
  };
  for (int64_t segment = 0; segment < segments; ++segment) {
    const auto share = [&](int64_t total) { return total * (segment + 1) / segments - total * segment / segments; };
    const int64_t kept = share(rows - held_out);
    const auto before = static_cast<int64_t>(random.bits(segment) % (kept + 1));
    add_run(split.kept, before);
    add_run(split.held_out, share(held_out));
    add_run(split.kept, kept - before);
  }
  return split;
}

bool lies_in(const std::vector<Range>& runs, int64_t row) {
  const auto run = std::ranges::upper_bound(runs, row, {}, &Range::end);
  return run != runs.end() && run->first <= row;
}

std::shared_ptr<io::ArrayReader> select_rows(std::shared_ptr<io::ArrayReader> array, const std::vector<Range>& runs,
                                             io::ReadCosts costs) {
  return std::make_shared<SelectedRows>(std::move(array), runs, costs);
}

}  // namespace spillway::loader
