#include "engine/schedule/divided_queue.h"

#include "engine/core/lists.h"
#include "engine/core/random.h"

namespace spillway::schedule {

// Consecutive turns fall to different ranks, so only whole rounds of them are alike.
void DividedQueue::repeat(int64_t count, const std::function<void(int64_t)>& body) {
  const int64_t ranks = rank().count;
  inner_.repeat(ceil_div(count, ranks), [&](int64_t round) {
    for (int64_t turn = round * ranks; turn < std::min(count, (round + 1) * ranks); ++turn) body(turn);
  });
}

void DividedQueue::on_rank(int64_t part, const std::function<void()>& body) {
  const std::optional<int> outer = std::exchange(chosen_, static_cast<int>(part % rank().count));
  body();
  chosen_ = outer;
}

void DividedQueue::bring(TileId tile, int receiver) {
  Record& record = records_.at(tile);
  if (record.holders.empty() || contains(record.holders, receiver)) return;
  const int sender = record.holders[0];
  const auto bytes = static_cast<int64_t>(record.bytes);
  if (rank().number == sender) inner_.message("send tile", receiver, record.tile.read<std::byte>(), bytes);
  if (rank().number == receiver) inner_.message("receive tile", sender, record.tile.overwrite<std::byte>(), bytes);
  digest_ = philox(digest_ + record.bytes, receiver);
  record.holders.push_back(receiver);
  if (std::ssize(record.holders) == rank().count) record.holders.clear();
}

std::optional<int> DividedQueue::runner_of(const Task& task) const {
  if (chosen_) return chosen_;
  const Record* largest = nullptr;
  for (const Access& access : task.accesses) {
    const Record& record = records_.at(access.tile);
    if (access.mode != Mode::overwrite && !record.holders.empty() && (!largest || record.bytes > largest->bytes))
      largest = &record;
  }
  return largest ? std::optional(largest->holders[0]) : std::nullopt;
}

void DividedQueue::accept(std::unique_ptr<Task> task) {
  const std::optional<int> runner = runner_of(*task);
  for (const Access& access : task->accesses) {
    if (runner && access.mode != Mode::overwrite) bring(access.tile, *runner);
  }
  for (const Access& access : task->accesses) {
    if (access.mode != Mode::read) records_.at(access.tile).holders.assign(runner ? 1 : 0, runner.value_or(0));
  }
  if (!runner || *runner == rank().number) inner_.submit(std::move(*task));
}

TileId DividedQueue::add_tile(size_t bytes, TileSource source) {
  Tile tile(inner_, bytes, std::move(source));
  const TileId id = tile.id();
  records_.emplace(id, Record{std::move(tile), bytes});
  return id;
}

}  // namespace spillway::schedule
