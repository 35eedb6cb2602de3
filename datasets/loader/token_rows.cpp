#include "datasets/loader/token_rows.h"

#include <cstring>
#include <map>

#include "datasets/loader/derived_rows.h"
#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::loader {
namespace {

class RowLengths final : public io::ArrayReader {
 public:
  RowLengths(const io::ArrayInfo& rows, memory::Host& host)
      : io::ArrayReader({rows.label, {rows.rows()}, ElementType::i32}, {.in_memory = true}),
        numbers_(host.ram, info().bytes(), "the lengths of the rows") {}

  int32_t& operator[](int64_t row) { return reinterpret_cast<int32_t*>(numbers_.bytes().data())[row]; }

  size_t workspace_bytes(int64_t /*rows*/) const override { return 0; }
  void read(Range rows, Bytes out, Bytes /*workspace*/) override {
    std::memcpy(out.data(), &(*this)[rows.first], out.size());
  }

 private:
  memory::HostBuffer numbers_;
};

class EqualLengths final : public io::ArrayReader {
 public:
  EqualLengths(const io::ArrayInfo& info, int64_t length)
      : io::ArrayReader(info), length_(static_cast<int32_t>(length)) {}

  size_t workspace_bytes(int64_t /*rows*/) const override { return 0; }
  void read(Range rows, Bytes out, Bytes /*workspace*/) override {
    std::fill_n(reinterpret_cast<int32_t*>(out.data()), rows.count, length_);
  }

 private:
  int32_t length_;
};

int32_t through_last_label(std::span<const double> labels) {
  size_t count = labels.size();
  while (count > 0 && labels[count - 1] == kIgnoredLabel) --count;
  return static_cast<int32_t>(count);
}

/// Padding shows as one id that is repeated at an edge of the rows, and not equally often in all.
class PaddingWatch {
 public:
  template <class Iterator>
  void see(const Iterator& edge, const Iterator& end) {
    const int64_t repeats = std::find_if(edge, end, [&](double id) { return id != *edge; }) - edge;
    fewest_ = std::min(fewest_, repeats);
    ++rows_;
    if (repeats < kTelltaleRepeats) return;
    if (const int64_t rows = ++rows_by_id_[*edge]; rows > padded_rows_)
      std::tie(id_, padded_rows_) = std::pair(*edge, rows);
    most_ = std::max(most_, repeats);
  }

  /// Text has such runs too, but in few rows.
  bool has_seen_padding() const { return padded_rows_ * 4 >= rows_ && padded_rows_ > 0 && most_ > fewest_; }
  double id() const { return id_; }

 private:
  static constexpr int64_t kTelltaleRepeats = 3;

  std::map<double, int64_t> rows_by_id_;
  double id_ = 0;
  int64_t rows_ = 0;
  int64_t padded_rows_ = 0;
  int64_t fewest_ = INT64_MAX;
  int64_t most_ = 0;
};

void require_harmless_padding(io::ArrayReader& ids, bool has_labels, memory::Host& host) {
  PaddingWatch left;
  PaddingWatch right;
  scan_values(ids, host, [&](int64_t /*row*/, std::span<const double> row) {
    left.see(row.begin(), row.end());
    right.see(row.rbegin(), row.rend());
  });
  if (left.has_seen_padding()) {
    refuse(
        "the rows of {} seem to be padded at their start, with the id {}, and every token is attended to; pad them at "
        "their end, as with padding_side='right'",
        ids.info().label, left.id());
  }
  if (right.has_seen_padding() && !has_labels) {
    refuse(
        "the rows of {} seem to be padded with the id {}, which the model would learn to repeat; give ``labels`` with "
        "-100 there, or to learn it give these ids as the labels too",
        ids.info().label, right.id());
  }
}

/// It goes by the first few rows.
void require_unshifted(io::ArrayReader& ids, io::ArrayReader& labels, memory::Host& host) {
  const int64_t width = ids.info().row_elements();
  const Range rows{0, std::min(ids.info().rows(), ceil_div<int64_t>(8192, width))};
  const auto first_rows = [&](io::ArrayReader& array) {
    const memory::HostBuffer workspace(host.ram, array.workspace_bytes(rows.count) + kPageBytes, "reading tokens");
    std::vector<std::byte> stored(rows.count * array.info().row_bytes());
    array.read(rows, stored, workspace.bytes());
    std::vector<double> values(rows.count * width);
    to_doubles(array.info().type, stored.data(), values.size(), values.data());
    return values;
  };
  const std::vector<double> inputs = first_rows(ids);
  const std::vector<double> targets = first_rows(labels);
  int64_t shifted = 0;
  for (int64_t at = 0; at + 1 < std::ssize(inputs); ++at) {
    if (targets[at] == kIgnoredLabel || (at + 1) % width == 0) continue;
    if (targets[at] != inputs[at + 1]) return;
    shifted += targets[at] != inputs[at] ? 1 : 0;
  }
  if (shifted > 1)
    refuse("the labels of {} are shifted by one already; give each token its own id as its label, as transformers does",
           labels.info().label);
}

}  // namespace

TokenRows token_rows(const std::shared_ptr<io::ArrayReader>& ids, const std::shared_ptr<io::ArrayReader>& labels,
                     int64_t most_tokens, memory::Host& host) {
  require_harmless_padding(*ids, labels != nullptr, host);
  if (labels) require_unshifted(*ids, *labels, host);
  const int64_t rows = ids->info().rows();
  const int64_t width = std::min(ids->info().row_elements(), most_tokens);
  const auto lengths = std::make_shared<RowLengths>(ids->info(), host);
  const auto shift = [width](const double* row, float* out) {
    std::copy_n(row + 1, width - 1, out);
    out[width - 1] = kIgnoredLabel;
  };
  TokenRows found{
      derive_rows(ids, 1, rows, width, [width](const double* row, float* out) { std::copy_n(row, width, out); }),
      derive_rows(labels ? labels : ids, 1, rows, width, shift), lengths};
  PaddingWatch padding;
  scan_values(labels ? *labels : *ids, host, [&](int64_t row, std::span<const double> values) {
    padding.see(values.rbegin(), values.rend());
    (*lengths)[row] = through_last_label(values.subspan(1, width - 1));
    found.cut_short += through_last_label(values) > width ? 1 : 0;
  });
  found.learns_padding = padding.has_seen_padding() && padding.id() != kIgnoredLabel;
  return found;
}

std::shared_ptr<io::ArrayReader> lengths_of(io::ArrayReader& targets, memory::Host& host) {
  const auto lengths = std::make_shared<RowLengths>(targets.info(), host);
  scan_values(targets, host,
              [&](int64_t row, std::span<const double> values) { (*lengths)[row] = through_last_label(values); });
  return lengths;
}

bool are_lengths(const io::ArrayReader& array) { return dynamic_cast<const RowLengths*>(&array) != nullptr; }

std::shared_ptr<io::ArrayReader> equal_lengths(const io::ArrayInfo& lengths, int64_t longest) {
  return std::make_shared<EqualLengths>(lengths, longest);
}

int64_t length_of(io::ArrayReader& lengths, int64_t row) {
  int32_t length = 0;
  lengths.read({row, 1}, std::as_writable_bytes(std::span(&length, 1)), {});
  return length;
}

}  // namespace spillway::loader
