#include "datasets/loader/derived_rows.h"

#include <algorithm>

#include "engine/core/units.h"

namespace spillway::loader {
namespace {

class DerivedRows final : public io::ArrayReader {
 public:
  DerivedRows(std::shared_ptr<io::ArrayReader> source, int64_t span, int64_t rows, int64_t width, RowMaker make)
      : io::ArrayReader({source->info().label, {rows, width}, ElementType::f32}, source->costs()),
        source_(std::move(source)),
        span_(span),
        make_(std::move(make)) {}

  size_t workspace_bytes(int64_t rows) const override {
    return source_bytes(rows) + doubles_bytes() + source_->workspace_bytes(rows + span_ - 1);
  }

  void read(Range rows, Bytes out, Bytes workspace) override {
    const io::ArrayInfo& source = source_->info();
    const Range needed{rows.first, rows.count + span_ - 1};
    source_->read(needed, workspace.first(needed.count * source.row_bytes()),
                  workspace.subspan(source_bytes(rows.count) + doubles_bytes()));
    auto* const doubles = reinterpret_cast<double*>(&workspace[source_bytes(rows.count)]);
    for (int64_t row = 0; row < rows.count; ++row) {
      const std::byte* const stored = &workspace[row * source.row_bytes()];
      if (doubles_bytes() > 0) to_doubles(source.type, stored, span_ * source.row_elements(), doubles);
      make_(doubles_bytes() > 0 ? doubles : reinterpret_cast<const double*>(stored),
            reinterpret_cast<float*>(&out[row * info().row_bytes()]));
    }
  }

 private:
  /// For what one row is made from, unless that is stored as doubles.
  size_t doubles_bytes() const {
    const io::ArrayInfo& source = source_->info();
    return source.type == ElementType::f64 ? 0 : round_up(span_ * source.row_elements() * sizeof(double), kPageBytes);
  }

  size_t source_bytes(int64_t rows) const {
    return round_up((rows + span_ - 1) * source_->info().row_bytes(), kPageBytes);
  }

  std::shared_ptr<io::ArrayReader> source_;
  int64_t span_;
  RowMaker make_;
};

class ReversedRows final : public io::ArrayReader {
 public:
  explicit ReversedRows(std::shared_ptr<io::ArrayReader> source)
      : io::ArrayReader(source->info()), source_(std::move(source)) {}

  size_t workspace_bytes(int64_t rows) const override { return source_->workspace_bytes(rows); }

  void read(Range rows, Bytes out, Bytes workspace) override {
    source_->read({info().rows() - rows.end(), rows.count}, out, workspace);
    std::ranges::reverse(out);
    for (size_t at = 0; at < out.size(); at += info().row_bytes())
      std::reverse(&out[at], &out[at] + info().row_bytes());
  }

 private:
  std::shared_ptr<io::ArrayReader> source_;
};

}  // namespace

std::shared_ptr<io::ArrayReader> derive_rows(std::shared_ptr<io::ArrayReader> source, int64_t span, int64_t rows,
                                             int64_t width, RowMaker make) {
  return std::make_shared<DerivedRows>(std::move(source), span, rows, width, std::move(make));
}

std::shared_ptr<io::ArrayReader> reverse_rows(std::shared_ptr<io::ArrayReader> source) {
  return std::make_shared<ReversedRows>(std::move(source));
}

}  // namespace spillway::loader
