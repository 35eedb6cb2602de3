#include "engine/schedule/trace.h"

#include <fmt/format.h>

namespace spillway {
namespace {

constexpr std::array kLaneNames{"compute", "disk read", "disk write", "upload", "download", "host tasks"};

size_t thread_number(Lane lane, size_t row) { return (index_of(lane) + 1) * 100 + row; }

}  // namespace

Trace::Trace(const std::filesystem::path& path, Traffic& traffic) : file_(path, traffic) {
  file_.append(R"({"traceEvents":[{"ph":"M","pid":1,"name":"process_name","args":{"name":"spillway"}})");
}

/// Host tasks overlap, and a viewer needs those on rows of their own.
size_t Trace::free_row(Lane lane, Clock::time_point start, Clock::time_point end) {
  std::vector<Clock::time_point>& rows = rows_busy_until_[index_of(lane)];
  const size_t row = std::find_if(rows.begin(), rows.end(), [&](auto until) { return until <= start; }) - rows.begin();
  if (row == rows.size()) {
    rows.emplace_back();
    file_.append(
        fmt::format(",\n"
                    R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
                    thread_number(lane, row), kLaneNames[index_of(lane)]));
  }
  rows[row] = end;
  return row;
}

void Trace::record(Lane lane, const char* name, Clock::time_point start, size_t bytes) {
  const Clock::time_point end = Clock::now();
  const std::lock_guard lock(mutex_);
  const size_t thread = thread_number(lane, free_row(lane, start, end));
  file_.append(
      fmt::format(",\n"
                  R"({{"ph":"X","pid":1,"tid":{},"name":"{}","ts":{:.3f},"dur":{:.3f}{}}})",
                  thread, name, seconds_between(origin_, start) * 1e6, seconds_between(start, end) * 1e6,
                  bytes > 0 ? fmt::format(R"(,"args":{{"bytes":{}}})", bytes) : ""));
}

void Trace::commit() {
  file_.append("]}\n");
  file_.commit();
}

}  // namespace spillway
