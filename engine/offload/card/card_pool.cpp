#include "engine/offload/card/card_pool.h"

namespace spillway::offload {

CardPool::CardPool(Pool& host, const CardOptions& options)
    : host_(host), copies_(mutex_, orders_, policy_, host, options.ram) {
  reopen(options);
}

void CardPool::reopen(const CardOptions& options) {
  const Lock lock(mutex_);
  copies_.disk().open(options.scratch);
  copies_.set_ram(options.ram);
  room_.emplace(orders_, options.vram, options.page_bytes);
  summary_ = {.vram_budget = options.vram};
}

CardStorage& CardPool::find(const CardOperand& operand) {
  auto found = storages_.find(operand.storage);
  if (found != storages_.end() && found->second.bytes != operand.bytes) {  // A kernel has resized it.
    forget(found->second);
    found = storages_.end();
  }
  if (found == storages_.end()) {
    const bool is_allocated = !operand.has(Operand::absent);
    found = storages_.try_emplace(operand.storage).first;
    CardStorage& storage = found->second;
    storage = {.number = operand.storage,
               .bytes = operand.bytes,
               .piece = policy_.add(operand.bytes, is_allocated),
               .is_allocated = is_allocated};
    of_piece_.resize(std::max(of_piece_.size(), storage.piece + 1));
    of_piece_[storage.piece] = &storage;
    taken_ += is_allocated ? storage.bytes : 0;
    if (!operand.has(Operand::blank)) copies_.reset(storage);
  }
  found->second.is_parameter = found->second.is_parameter || operand.has(Operand::parameter);
  return found->second;
}

void CardPool::forget(CardStorage& storage) {
  const uint64_t number = storage.number;
  for (auto* queue : {&unsaved_, &draining_, &arriving_}) std::erase(*queue, &storage);
  std::erase_if(operands_, [&](const CardOperand& operand) { return operand.storage == number; });
  copies_.forget(storage);
  policy_.remove(storage.piece);
  taken_ -= storage.is_allocated ? storage.bytes : 0;
  storages_.erase(number);
}

void CardPool::release(uint64_t storage) {
  const Lock lock(mutex_);
  if (const auto found = storages_.find(storage); found != storages_.end()) forget(found->second);
}

void CardPool::begin(const Operation& operation, std::span<const CardOperand> operands) {
  const Lock lock(mutex_);
  const uint64_t alone = chained(reinterpret_cast<uintptr_t>(operation.name), 0);
  uint64_t signature = alone;
  for (const CardOperand& operand : operands) {
    if (find(operand).is_parameter && !operand.has(Operand::unused)) signature = chained(signature, operand.storage);
  }
  made_ = operation.made + operation.workspace;
  policy_.begin(signature, signature != alone, made_);
  for (const CardOperand& operand : operands) {
    if (!operand.has(Operand::unused)) policy_.use(find(operand).piece, operand.number, true);
  }
  own_need_ = policy_.needed();
  for (const CardOperand& operand : operands) policy_.pin(find(operand).piece);
  operands_.assign(operands.begin(), operands.end());
  name_ = operation.name;
  summary_.live_peak = std::max(summary_.live_peak, policy_.live() + operation.made);
  stage_ = Stage::preparing;
  is_paused_ = is_sized_ = false;
  orders_.note_kernels();
  room_.value().begin_operation();
  copies_.resume();
}

void CardPool::begin_to_leave(size_t ram) {
  const Lock lock(mutex_);
  copies_.leave_to_cpu(ram);
  stage_ = Stage::leaving;
}

void CardPool::end(std::span<const CardOperand> results) {
  const Lock lock(mutex_);
  policy_.end();
  operands_.clear();
  for (const CardOperand& result : results) {
    const PieceId piece = find(result).piece;
    if (!result.has(Operand::unused) && !result.has(Operand::blank)) policy_.use(piece, result.number, false);
  }
}

std::span<const Order> CardPool::advance(const CardReport& report) {
  Lock lock(mutex_);
  orders_.take(report);
  room_.value().take(report, taken_);
  if (!orders_.pending().empty()) return orders_.pending();
  copies_.pinned().unmap_removed();
  DiskQueue& disk = copies_.disk();
  try {
    disk.start();
    if (std::exchange(is_paused_, false)) disk.wait(lock);
    if (stage_ == Stage::ready || !orders_.pending().empty()) return orders_.pending();
    disk.throw_failure(lock);
    if (copies_.keep_to_share() && (stage_ == Stage::leaving || prepare())) stage_ = Stage::ready;
    disk.start();
  } catch (...) {
    stage_ = Stage::ready;
    policy_.end();
    throw;
  }
  is_paused_ = stage_ != Stage::ready && orders_.pending().empty();
  if (is_paused_) orders_.add({.kind = Order::pause});
  return orders_.pending();
}

bool CardPool::fits() {
  CardRoom& room = room_.value();
  const size_t budget = room.budget_for(policy_.needed());
  const bool may_be_largest = room.budget_for(own_need_ + own_need_ / 16) > summary_.vram_least;
  if (!is_sized_ && (room.is_stale() || may_be_largest || budget > room.vram()) && !room.measure()) return false;
  if (std::exchange(is_sized_, true)) return true;
  if (room.budget_for(own_need_) > summary_.vram_least) {
    summary_.vram_least = room.budget_for(own_need_);
    summary_.largest_operation = name_;
  }
  if (budget <= room.vram()) return true;
  refuse(budget);
  return false;
}

void CardPool::refuse(size_t budget) {
  orders_.add({.kind = Order::refuse, .bytes = budget});
  stage_ = Stage::ready;
  policy_.end();
}

bool CardPool::prepare() {
  if (!fits()) return false;
  follow_policy();
  while (!unsaved_.empty() && save_next(policy_.now())) {
  }
  for (const CardOperand& operand : operands_) copies_.read(storages_.at(operand.storage), policy_.now());
  for (const CardOperand& operand : operands_) {
    if (!bring(storages_.at(operand.storage), true)) return false;
  }
  while (!arriving_.empty() && bring(*arriving_.front(), false)) arriving_.pop_front();
  if (!clear(made_, true) || !admit(made_, true)) return false;
  read_ahead();
  hand_to_kernel();
  return true;
}

void CardPool::follow_policy() {
  const size_t limit = room_.value().limit();
  const size_t for_draining = summary_.live_peak > limit ? limit / 8 : 0;
  for (std::vector<Move> moves; !(moves = policy_.plan(limit - for_draining, limit / 4)).empty();) {
    for (const Move move : moves) {
      CardStorage* const storage = of_piece_[move.piece];
      policy_.settle(move.piece, move.fetches);
      for (auto* queue : {&unsaved_, &draining_, &arriving_}) std::erase(*queue, storage);
      if (move.fetches) {
        arriving_.push_back(storage);
      } else if (storage->is_allocated) {
        unsaved_.push_back(storage);
      }
    }
  }
}

bool CardPool::save_next(Time after) {
  CardStorage& storage = *unsaved_.front();
  if (!copies_.save(storage, after)) return false;
  unsaved_.pop_front();
  storage.saved = policy_.now();
  // One that was clean keeps nobody waiting, so it is the first to go.
  const bool is_clean = orders_.is_behind_kernels(storage.copies);
  is_clean ? draining_.push_front(&storage) : draining_.push_back(&storage);
  return true;
}

void CardPool::free(CardStorage& storage) {
  orders_.wait(Lane::compute, storage.copies, Wait::free_after_copies);
  orders_.add({.kind = Order::free, .storage = storage.number, .bytes = storage.bytes});
  for (const std::shared_ptr<Chunk>& chunk : storage.chunks) chunk->is_on_card = false;
  storage.is_allocated = false;
  taken_ -= storage.bytes;
  room_.value().note_free();
}

bool CardPool::clear(size_t bytes, bool is_urgent) {
  while (taken_ + bytes > room_.value().limit()) {
    if (draining_.empty() && unsaved_.empty()) return is_urgent;
    if (draining_.empty() && (!is_urgent || !save_next(0))) return false;
    CardStorage& oldest = *draining_.front();
    if (!is_urgent && oldest.saved == policy_.now() && !orders_.is_behind_kernels(oldest.copies)) return false;
    free(oldest);
    draining_.pop_front();
  }
  return true;
}

bool CardPool::admit(size_t bytes, bool is_urgent) {
  CardRoom& room = room_.value();
  if (!room.admits(bytes)) {
    if (!is_urgent || room.is_measuring()) return false;
    // The pages that are in use are too scattered, so more must be evicted.
    const auto can_go = [&](const auto& known) {
      return known.second.is_allocated && !policy_.is_pinned(known.second.piece);
    };
    std::ranges::any_of(storages_, can_go) ? room.squeeze(taken_, bytes) : refuse(room.vram() + room.excess_of(bytes));
    return false;
  }
  room.note_allocation(bytes);
  return true;
}

bool CardPool::bring(CardStorage& storage, bool is_urgent) {
  if (!storage.is_allocated) {
    if (!clear(storage.bytes + (is_urgent ? 0 : made_), is_urgent) || !admit(storage.bytes, is_urgent)) return false;
    orders_.add({.kind = Order::allocate, .storage = storage.number, .bytes = storage.bytes});
    orders_.note_kernels();  // Another thread's may have used the block just now.
    storage.is_allocated = true;
    taken_ += storage.bytes;
  }
  return copies_.load(storage, is_urgent ? 0 : policy_.expected_use(storage.piece));
}

void CardPool::read_ahead() {
  if (copies_.disk().file_peak() == 0) return;
  size_t ahead = 0;
  for (const auto& [time, piece] : policy_.due()) {
    CardStorage& storage = *of_piece_[piece];
    if (storage.is_allocated) continue;
    if (ahead > copies_.share() / 4 || !copies_.read(storage, time)) return;
    ahead += storage.bytes;
  }
}

void CardPool::hand_to_kernel() {
  for (const CardOperand& operand : operands_) {
    CardStorage& storage = storages_.at(operand.storage);
    orders_.wait(Lane::compute, Ticket{Lane::upload, storage.copies.through[schedule::index_of(Lane::upload)]},
                 Wait::kernel_after_upload);
    if (!operand.has(Operand::written) && !storage.chunks.empty()) continue;
    orders_.wait(Lane::compute, storage.copies, Wait::writing_kernel_after_download);
    copies_.reset(storage);
  }
}

CardSummary CardPool::summary() {
  const Lock lock(mutex_);
  CardSummary now = summary_;
  now.vram_peak = room_.value().reserved_peak();
  now.pinned_peak = copies_.pinned_peak();
  now.scratch_peak = copies_.disk().file_peak();
  now.disk_read = copies_.disk().traffic().disk_read;
  now.disk_written = copies_.disk().traffic().disk_written;
  return now;
}

}  // namespace spillway::offload
