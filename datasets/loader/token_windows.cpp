#include "datasets/loader/token_windows.h"

#include <cstring>

#include "datasets/loader/scan.h"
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

void require_tokens(io::ArrayReader& ids, int64_t context, int64_t vocabulary, memory::Host& host) {
  const io::ArrayInfo& info = ids.info();
  if (info.row_elements() != 1 || is_floating(info.type)) {
    refuse("{} is {} of the shape {}, but token ids are a flat array of integers; datasets/tokenize_text.py makes one",
           info.label, name_of(info.type), format_shape(info.shape));
  }
  if (info.rows() <= context) {
    refuse("{} has {} tokens, and one sample needs {}; give more text, or lower ``context``", info.label, info.rows(),
           context + 1);
  }
  scan(ids, host, [&](Range rows, ConstBytes numbers) {
    visit_type(info.type, [&]<class Id>(Id id) {
      for (int64_t row = 0; row < rows.count; ++row) {
        std::memcpy(&id, &numbers[row * sizeof id], sizeof id);
        if (const auto value = static_cast<double>(id); value < 0 || value >= static_cast<double>(vocabulary)) {
          refuse(
              "{} has the id {} at position {}, but the model's vocabulary has {} tokens; tokenize the "
              "text with this model's tokenizer",
              info.label, value, rows.first + row, vocabulary);
        }
      }
    });
  });
}

std::shared_ptr<io::ArrayReader> token_windows(std::shared_ptr<io::ArrayReader> ids, int64_t context, int64_t shift) {
  return std::make_shared<TokenWindows>(std::move(ids), context, shift);
}

}  // namespace spillway::loader
