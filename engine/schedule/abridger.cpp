#include "engine/schedule/abridger.h"

#include "engine/core/random.h"
#include "engine/core/units.h"

namespace spillway::schedule {

void Abridger::repeat(int64_t count, const std::function<void(int64_t)>& body) {
  constexpr size_t kTasksInAll = 400'000;
  const size_t enough = tasks_ + left_over(kTasksInAll, tasks_) / 8;
  int64_t taken = 0;
  while (taken < count && (taken == 0 || tasks_ < enough || count <= 2 * taken)) body(taken++);
  if (taken >= count) return;

  // What a last turn writes is often never read again, so where turns are few it stands only for itself.
  const int64_t last = taken < 4 ? 1 : 0;
  const int64_t rest = count - taken - last;
  // From anywhere in the rest, so that loops over the same tiles do not find those of the loop before in memory.
  const int64_t first = taken + static_cast<int64_t>(RandomStream(0).bits(tasks_) % (rest - taken + 1));
  const double outer_weight = weight_;
  weight_ *= static_cast<double>(rest) / static_cast<double>(taken);
  for (int64_t turn = first; turn < first + taken; ++turn) body(turn);
  weight_ = outer_weight;
  if (last > 0) body(count - 1);
}

}  // namespace spillway::schedule
