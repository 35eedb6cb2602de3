#include "apps/jobs/compute/pending.h"

#include <atomic>

#include "engine/core/refusal.h"

namespace spillway::jobs {

const Labelled& finished(const Labelled& array) {
  if (array.members) refuse("this is several arrays, which can only be saved; use them one by one");
  if (array.pending) refuse("{0} needs a reduction after it, as in .{0}(...).mean()", array.pending->name());
  return array;  // NOLINT(bugprone-return-const-ref-from-parameter): it checks an argument on its way.
}

labels::Axis new_axis(const std::string& name, const labels::Axis& beside) {
  static std::atomic<int64_t> count = 0;
  return {name, fmt::format("{}:made {}", beside.origin.substr(0, beside.origin.rfind(':')), ++count)};
}

labels::Values whole_values(std::vector<double> numbers) {
  labels::Values values = labels::Values::of(std::move(numbers));
  values.type = ElementType::i64;
  return values;
}

}  // namespace spillway::jobs
