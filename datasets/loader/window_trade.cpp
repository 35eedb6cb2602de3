#include "datasets/loader/window_trade.h"

#include <cstring>

namespace spillway::loader {

WindowTrade::WindowTrade(WindowReader reader, int64_t first_row, tiles::Tiling batches, Rank rank)
    : reader_(std::move(reader)),
      first_row_(first_row),
      batches_(batches),
      rank_(rank),
      incoming_places_(rank.count + 1) {
  for (const auto& array : reader_.feed->arrays) record_bytes_ += array->info().row_bytes();
  const Range own = blocks_of(rank.number);
  outgoing_places_.resize(rank.count * own.count + 1);
  for (int64_t block = 0; block < reader_.order.blocks(); ++block) {
    const int64_t giver = even_part_of(reader_.order.blocks(), rank.count, block);
    for (int64_t row = 0, rows = reader_.order.source(block).count; row < rows; ++row) {
      const int taker = taker_of(block, row);
      if (giver == rank.number) ++outgoing_places_[taker * own.count + block - own.first + 1];
      if (giver != rank.number && taker == rank.number) ++incoming_places_[giver + 1];
    }
  }
  for (std::vector<int64_t>* places : {&outgoing_places_, &incoming_places_})
    std::partial_sum(places->begin(), places->end(), places->begin());
}

int64_t WindowTrade::most_own_rows() const {
  const int64_t rows = reader_.order.blocks() * reader_.feed->geometry.block_rows;
  return std::min(rows, (ceil_div(rows, batches_.edge) + 1) * ceil_div<int64_t>(batches_[0].count, rank_.count));
}

int64_t WindowTrade::own_before(int64_t row) const {
  const int64_t batch = row / batches_.edge;
  const Range own = rank_.share_of(batches_[batch].count);
  return batch * rank_.share_of(batches_.edge).count +
         std::clamp<int64_t>(row % batches_.edge - own.first, 0, own.count);
}

int WindowTrade::taker_of(int64_t block, int64_t row) const {
  const int64_t place = first_row_ + reader_.order.destination(block, row);
  const Range batch = batches_[place / batches_.edge];
  return static_cast<int>(even_part_of(batch.count, rank_.count, place - batch.first));
}

int64_t WindowTrade::outgoing_place(int taker, int64_t block) const {
  const Range own = blocks_of(rank_.number);
  return outgoing_places_[taker * own.count + block - own.first];
}

void WindowTrade::submit(schedule::TaskQueue& queue, schedule::Turnstile& order, const schedule::Effort& effort,
                         std::vector<schedule::Access> packs, int64_t pack_rows) const {
  const Range own = blocks_of(rank_.number);
  const schedule::Tile workspace(queue, reader_.workspace_bytes());
  const schedule::Tile outgoing(queue,
                                std::max<int64_t>(1, own.count) * reader_.feed->geometry.block_rows * record_bytes_);
  const auto read = [trade = shared_from_this()](const schedule::TaskContext& task) { trade->read_share(task); };
  queue.submit(
      {{"read share of window", effort},
       schedule::TaskKind::host,
       {{outgoing.id(), schedule::Mode::overwrite}, {workspace.id(), schedule::Mode::overwrite}, order.turn().access()},
       read});

  const schedule::Tile incoming(queue, most_own_rows() * record_bytes_);
  queue.on_host(
      "make room for rows", [](device::View<std::byte>) {}, incoming.overwrite<std::byte>());
  const auto move = [&](int peer, auto records, int64_t first, int64_t end) {
    queue.message("rows", peer, records.from(first), (end - first) * records.stride);
  };
  const auto stride = static_cast<int64_t>(record_bytes_);
  for (int giver = 0; giver < rank_.count; ++giver) {
    if (giver != rank_.number)
      move(giver, incoming.update<std::byte>(stride), incoming_places_[giver], incoming_places_[giver + 1]);
    for (int taker = 0; giver == rank_.number && taker < rank_.count; ++taker) {
      if (taker != giver)
        move(taker, outgoing.read<std::byte>(stride), outgoing_place(taker, own.first),
             outgoing_place(taker, own.end()));
    }
  }

  packs.insert(packs.end(), {{outgoing.id(), schedule::Mode::read}, {incoming.id(), schedule::Mode::read}});
  const auto arrange = [trade = shared_from_this(), pack_rows](const schedule::TaskContext& task) {
    trade->arrange(task, pack_rows);
  };
  queue.submit({{"arrange window", effort}, schedule::TaskKind::host, std::move(packs), arrange});
}

void WindowTrade::read_share(const schedule::TaskContext& task) const {
  const auto read_block = [&](int64_t block, Bytes room, Bytes workspace) {
    const Range rows = reader_.order.source(block);
    std::byte* field = task.tile(0);
    for (const auto& array : reader_.feed->arrays) {
      const size_t row_bytes = array->info().row_bytes();
      const ConstBytes values = array->read_within(rows, room, workspace);
      std::vector<int64_t> placed(rank_.count);
      for (int64_t row = 0; row < rows.count; ++row) {
        const int taker = taker_of(block, row);
        std::memcpy(field + (outgoing_place(taker, block) + placed[taker]++) * record_bytes_, &values[row * row_bytes],
                    row_bytes);
      }
      field += row_bytes;
    }
  };
  reader_.for_each_block(task.tile(1), task.cancelled, read_block, blocks_of(rank_.number));
}

void WindowTrade::arrange(const schedule::TaskContext& task, int64_t pack_rows) const {
  const auto& arrays = reader_.feed->arrays;
  const Range own = blocks_of(rank_.number);
  const std::byte* kept = task.tile(task.accesses.size() - 2) + outgoing_place(rank_.number, own.first) * record_bytes_;
  const std::byte* received = task.tile(task.accesses.size() - 1);
  const int64_t earlier = own_before(first_row_);
  for (int64_t block = 0; block < reader_.order.blocks(); ++block) {
    const std::byte*& next = block >= own.first && block < own.end() ? kept : received;
    for (int64_t row = 0, rows = reader_.order.source(block).count; row < rows; ++row) {
      if (taker_of(block, row) != rank_.number) continue;
      const int64_t place = own_before(first_row_ + reader_.order.destination(block, row)) - earlier;
      for (size_t array = 0; array < arrays.size(); ++array) {
        const size_t row_bytes = arrays[array]->info().row_bytes();
        std::memcpy(task.tile(place / pack_rows * arrays.size() + array) + place % pack_rows * row_bytes, next,
                    row_bytes);
        next += row_bytes;
      }
    }
  }
}

}  // namespace spillway::loader
