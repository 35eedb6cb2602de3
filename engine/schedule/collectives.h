// Patterns of messages. Every rank makes the same call at the same place in its program.
#pragma once

#include "engine/schedule/task_queue.h"

namespace spillway::schedule {

template <class T>
void send_to_all(TaskQueue& queue, const char* name, Operand<const T> operand, int64_t count) {
  for (int taker = 0; taker < queue.rank().count; ++taker) {
    if (taker != queue.rank().number) queue.message(name, taker, operand, count);
  }
}

/// Each of the first `givers` ranks sends its tile to all others. Returns what came, in the places of the senders.
inline std::vector<Tile> trade_tiles(TaskQueue& queue, const char* name, const Tile& own, size_t bytes, int givers) {
  std::vector<Tile> received(givers);
  for (int giver = 0; giver < givers; ++giver) {
    if (giver == queue.rank().number) {
      send_to_all(queue, name, own.read<std::byte>(), static_cast<int64_t>(bytes));
    } else {
      received[giver] = Tile(queue, bytes);
      queue.message(name, giver, received[giver].overwrite<std::byte>(), static_cast<int64_t>(bytes));
    }
  }
  return received;
}

/// Submits a host task that takes a turn, and shows `receiver` the value in each rank's tile.
template <class T>
void show_all_ranks(TaskQueue& queue, const char* name, const Tile& own, Turnstile& order,
                    std::function<void(const std::vector<T>&)> receiver) {
  const std::vector<Tile> received = trade_tiles(queue, name, own, sizeof(T), queue.rank().count);
  std::vector<Access> accesses;
  accesses.reserve(received.size() + 1);
  for (const Tile& tile : received) accesses.push_back({(tile ? tile : own).id(), Mode::read});
  accesses.push_back(order.turn().access());
  const auto show = [receiver = std::move(receiver)](const TaskContext& task) {
    std::vector<T> values(task.accesses.size() - 1);
    for (size_t rank = 0; rank < values.size(); ++rank) values[rank] = *task.tile<T>(rank);
    receiver(values);
  };
  queue.submit({name, TaskKind::host, std::move(accesses), show});
}

/// Brings `count` elements from the rank `holder`, on which alone `held()` is called, to the leader, on which alone
/// `use(operand)` is.
template <class T, class Held, class Use>
void bring_to_leader(TaskQueue& queue, const char* name, int holder, int64_t count, Held held, Use use) {
  const Rank rank = queue.rank();
  if (rank.number == holder) return rank.leads() ? use(held()) : queue.message(name, Rank::kLeader, held(), count);
  if (!rank.leads()) return;
  const Tile copy(queue, count * sizeof(T));
  queue.message(name, holder, copy.overwrite<T>(), count);
  use(copy.read<T>());
}

}  // namespace spillway::schedule
