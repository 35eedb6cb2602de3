#include "datasets/loader/token_windows.h"

#include <cstring>

#include "datasets/loader/scan.h"
#include "datasets/loader/token_rows.h"
#include "engine/core/refusal.h"

namespace spillway::loader {
namespace {

class TokenWindows final : public io::ArrayReader {
 public:
  /// Windows straddle the chunks of compressed ids, so those count as a stream, and are decoded once.
  TokenWindows(std::shared_ptr<io::ArrayReader> ids, int64_t context, int64_t shift)
      : io::ArrayReader({ids->info().label, {(ids->info().rows() - 1) / context, context}, ids->info().type},
                        {.seekable = ids->costs().seekable && ids->costs().granule_rows == 1}),
        ids_(std::move(ids)),
        context_(context),
        shift_(shift) {}

  size_t workspace_bytes(int64_t rows) const override { return ids_->workspace_bytes(rows * context_); }

  void read(Range rows, Bytes out, Bytes workspace) override {
    ids_->read({rows.first * context_ + shift_, rows.count * context_}, out, workspace);
  }

 private:
  std::shared_ptr<io::ArrayReader> ids_;
  int64_t context_;
  int64_t shift_;
};

}  // namespace

void require_tokens(io::ArrayReader& ids, int64_t vocabulary, bool are_labels, memory::Host& host) {
  const io::ArrayInfo& info = ids.info();
  const int64_t width = info.row_elements();
  if ((width > 1 && info.shape.back() != width) || is_floating(info.type)) {
    refuse(
        "{} is {} of the shape {}, but token ids are integers, in a flat array or in a row for each sample; "
        "spillway-tokenize makes either",
        info.label, name_of(info.type), format_shape(info.shape));
  }
  scan(ids, host, [&](Range rows, ConstBytes numbers) {
    visit_type(info.type, [&]<class Id>(Id id) {
      for (int64_t at = 0; at < rows.count * width; ++at) {
        std::memcpy(&id, &numbers[at * sizeof id], sizeof id);
        const auto value = static_cast<double>(id);
        if ((value >= 0 && value < static_cast<double>(vocabulary)) || (are_labels && value == kIgnoredLabel)) continue;
        refuse("{} has the id {} at position {}, but the model's vocabulary has {} tokens; {}", info.label, value,
               width == 1 ? std::to_string(rows.first + at)
                          : fmt::format("{} of row {}", at % width, rows.first + at / width),
               vocabulary,
               are_labels ? "a label is an id of this model's, or -100 in a signed type"
                          : "tokenize the text with this model's tokenizer");
      }
    });
  });
}

std::shared_ptr<io::ArrayReader> token_windows(std::shared_ptr<io::ArrayReader> ids, int64_t context, int64_t shift) {
  if (const io::ArrayInfo& info = ids->info(); info.rows() <= context)
    refuse("{} has {} tokens, and one sample needs {}; give more text, or lower ``context``", info.label, info.rows(),
           context + 1);
  return std::make_shared<TokenWindows>(std::move(ids), context, shift);
}

}  // namespace spillway::loader
