#include "engine/schedule/trace.h"

#include <fmt/format.h>

namespace spillway::schedule {
namespace {

constexpr std::array kTrackNames{"compute",  "disk read",      "disk write", "upload",
                                 "download", "dropped blocks", "host tasks", "products"};

size_t thread_number(size_t track, size_t row) { return (track + 1) * 100 + row; }

}  // namespace

Trace::Trace(const std::filesystem::path& path, sys::Traffic& traffic) : file_(path, traffic) {
  file_.append(R"({"traceEvents":[{"ph":"M","pid":1,"name":"process_name","args":{"name":"spillway"}})");
}

/// Host tasks overlap, and a viewer needs those on rows of their own.
size_t Trace::free_row(size_t track, Clock::time_point start, Clock::time_point end) {
  std::vector<Clock::time_point>& rows = rows_busy_until_[track];
  const size_t row = std::ranges::find_if(rows, [&](auto until) { return until <= start; }) - rows.begin();
  if (row == rows.size()) {
    rows.emplace_back();
    file_.append(
        fmt::format(",\n"
                    R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
                    thread_number(track, row), kTrackNames[track]));
  }
  rows[row] = end;
  return row;
}

void Trace::write(size_t track, const char* name, Clock::time_point start, Clock::time_point end,
                  const std::string& args) {
  const std::lock_guard lock(mutex_);
  const size_t thread = thread_number(track, free_row(track, start, end));
  file_.append(
      fmt::format(",\n"
                  R"({{"ph":"X","pid":1,"tid":{},"name":"{}","ts":{:.3f},"dur":{:.3f}{}}})",
                  thread, name, seconds_between(origin_, start) * 1e6, seconds_between(start, end) * 1e6,
                  args.empty() ? "" : R"(,"args":{)" + args + "}"));
}

void Trace::record(Lane lane, const char* name, Clock::time_point start, Clock::time_point end, size_t bytes) {
  write(index_of(lane), name, start, end, bytes > 0 ? fmt::format(R"("bytes":{})", bytes) : "");
}

void Trace::record_product(const device::MatmulShape& shape, Clock::time_point start, Clock::time_point end) {
  constexpr std::array kPrecisions{"f32", "tf32", "bf16"};
  write(kProductTrack, "product", start, end,
        fmt::format(R"("m":{},"n":{},"k":{},"batch":{},"a_transposed":{},"b_transposed":{},"precision":"{}")", shape.m,
                    shape.n, shape.k, shape.batch, shape.a.transposed, shape.b.transposed,
                    kPrecisions[static_cast<size_t>(shape.precision)]));
}

void Trace::commit() {
  file_.append("]}\n");
  file_.commit();
}

}  // namespace spillway::schedule
