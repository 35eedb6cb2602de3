#include "engine/schedule/planner.h"

#include <stdexcept>
#include <string>
#include <utility>

namespace spillway::schedule {
namespace {

constexpr size_t kLargestSpillFile = size_t{1} << 60;

bool writes(const Access& access) { return access.mode != Mode::read; }

}  // namespace

Planner::Planner(const TierSizes& sizes)
    : spill_(kLargestSpillFile, sizes.host.cooling, Grain::pages),
      host_(
          sizes.host, Grain::pages, [this](TileId tile) { return rank(host_, tile); },
          [this](TileId tile) { save_from_host(tile); }),
      pool_(
          sizes.pool, sizes.is_managed() ? Grain::blocks : Grain::pages,
          [this](TileId tile) { return rank(pool_, tile); }, [this](TileId tile) { save_from_pool(tile); }) {
  if (sizes.is_managed()) pager_.emplace(sizes.card, sizes.discards, pool_.arena(), lookahead_, plan_);
  if (const TierSize& card = sizes.on_card(); card.headroom > 0 && sizes.foresees)
    residency_.emplace(card.capacity - card.headroom);
}

TileId Planner::add_tile(size_t bytes, bool has_source) {
  const TileId tile = tiles_.add({.bytes = bytes, .in_source = has_source});
  lookahead_.add_tile(tile, has_source);
  if (residency_) residency_->add_tile(tile, slot_bytes(bytes, pool_.arena().grain()));
  return tile;
}

void Planner::release(TileId tile) {
  lookahead_.release(tile);
  retire_if_finished(tile);
}

void Planner::retire_if_finished(TileId tile) {
  if (!lookahead_.is_finished(tile)) return;
  drop_copies(tile);
  tiles_.remove(tile);
}

void Planner::submit(std::unique_ptr<Task> task) {
  Task& submitted = *task;
  lookahead_.push(std::move(task), dead_);
  if (residency_) residency_->push(submitted);
  for (const TileId tile : dead_) drop_copies(tile);
  dead_.clear();
}

TaskNumber Planner::rank(const Tier& tier, TileId tile) const {
  const TaskNumber next_use = lookahead_.next_use(tile);
  if (&tier == active_ && next_use == lookahead_.now()) return kPinned;
  if (&tier != &host_) return next_use;
  if (pool_.find(tile)) return kExpendable;
  // What its source can give again goes before anything that would have to be written, unless it is needed soon.
  constexpr TaskNumber kSoon = 256;
  return tiles_[tile].in_source && next_use > lookahead_.now() + kSoon ? kUnknownUse + next_use : next_use;
}

void Planner::plan_one() {
  std::unique_ptr<Task> task = lookahead_.pop();
  if (residency_) residency_->pop(*task);
  active_ = task->kind == TaskKind::compute && pool_.arena().capacity() > 0 ? &pool_ : &host_;
  gather(*task);
  const Task& planned = *task;
  run(std::move(task));
  for (const Access& access : planned.accesses) {
    if (!access.repeated) settle(access);
  }
  if (pager_) pager_->send_away(leaving_);
  leaving_.clear();
}

void Planner::gather(const Task& task) {
  const auto bring_all = [&](const std::vector<Access>& accesses) {
    return std::ranges::all_of(accesses, [&](const Access& access) {
      return access.repeated || bring(access, task.kind == TaskKind::compute);
    });
  };
  if (bring_all(task.accesses)) return;

  // The task's own tiles are in each other's way. Packed anew, they need no more than their sum.
  active_->evict_all();
  std::vector<Access> largest_first = task.accesses;
  std::ranges::stable_sort(
      largest_first, [&](const Access& a, const Access& b) { return record(a.tile).bytes > record(b.tile).bytes; });
  if (!bring_all(largest_first)) {
    throw std::logic_error(std::string("task '") + task.label.name + "' is larger than any that was rehearsed");
  }
}

bool Planner::bring(const Access& access, bool for_kernel) {
  const TileId tile = access.tile;
  if (active_->find(tile)) return true;
  Slot* slot = active_->place(tile, record(tile).bytes, choose_site(access, for_kernel));
  if (!slot) return false;
  if (access.mode == Mode::overwrite) return true;

  if (active_ == &pool_) {
    if (!host_.find(tile)) read_from_disk(tile, place_on_host(tile));
    copy(Action::upload, Lane::upload, tile, *host_.find(tile), *slot);
  } else if (Slot* in_pool = pool_.find(tile)) {
    copy(Action::download, Lane::download, tile, *in_pool, *slot);
  } else {
    read_from_disk(tile, *slot);
  }
  return true;
}

/// In a crowded pool, holes that are too small for a tile would waste the headroom. Tiles that last therefore form two
/// stacks: what kernels make, such as activations, and what is fetched, such as weights. One shrinks as the other
/// grows, and the brief tiles pass through the space between them.
Site Planner::choose_site(const Access& access, bool for_kernel) const {
  const bool is_made_here = for_kernel && access.mode == Mode::overwrite;
  // Reads keep their order, so one that had to wait for its slot would hold up the rest. The search is not worth a
  // short one.
  constexpr size_t kLongRead = 256 * kKiB;
  const bool is_read = active_ == &host_ && access.mode != Mode::overwrite && !pool_.find(access.tile);
  if (is_read && tiles_[access.tile].bytes >= kLongRead) return Site::longest_idle;
  if (!residency_ || pager_ || active_ != &pool_) return is_made_here ? Site::warm : Site::best_fit;
  if (stays_long(access)) return is_made_here ? Site::lowest : Site::highest;
  return is_made_here ? Site::warm : Site::longest_idle;
}

bool Planner::stays_long(const Access& first) const {
  constexpr TaskNumber kLong = 128;  // About a layer of a network.
  for (const Access* use = &first; !use->is_last && use->fate != Fate::leaves;) {
    if (use->next_use > lookahead_.now() + kLong) return true;
    use = &lookahead_.access_in(use->next_use, first.tile);
  }
  return false;
}

void Planner::run(std::unique_ptr<Task> task) {
  const Lane lane = task->kind == TaskKind::host ? Lane::host : Lane::compute;
  std::vector<Access>& accesses = task->accesses;
  Step step{.task = std::move(task)};
  uses_.clear();
  for (Access& access : accesses) {
    const Slot* slot = active_->find(access.tile);
    access.offset = slot->offset;
    if (access.repeated) continue;
    slot->add_needs(writes(access), step.waits);
    uses_.push_back({slot, writes(access), access.fate != Fate::stays});
  }
  const Ticket ticket =
      pager_ && active_ == &pool_ ? pager_->add_step(lane, std::move(step), uses_) : plan_.add(lane, std::move(step));
  for (const Access& access : accesses) {
    if (!access.repeated) active_->find(access.tile)->record_use(writes(access), ticket);
  }
}

void Planner::settle(const Access& access) {
  lookahead_.pass(access);
  if (access.is_last) {
    drop_copies(access.tile);
    return retire_if_finished(access.tile);
  }
  if (writes(access)) drop_copies(access.tile, active_);
  host_.touch(access.tile);
  pool_.touch(access.tile);
  const Slot* in_pool = pool_.find(access.tile);
  if (in_pool && pager_) pager_->reconsider(*in_pool);
  if (in_pool && access.fate != Fate::stays) meet_fate(access, *in_pool);
}

void Planner::meet_fate(const Access& access, const Slot& in_pool) {
  // A tile that is read again this soon is about to leave, and moving it then needs no advice.
  constexpr TaskNumber kSoon = 32;
  if (access.fate == Fate::leaves) return pager_ ? leaving_.push_back(&in_pool) : pool_.evict(access.tile);
  if (!writes(access)) return;
  if (!pager_) return write_back(access.tile);
  if (access.next_use > lookahead_.now() + kSoon) pager_->duplicate(in_pool);
}

Slot& Planner::place_on_host(TileId tile) {
  Slot* slot = host_.place(tile, record(tile).bytes);
  if (!slot) throw std::logic_error("a tile is larger than any that was rehearsed");
  return *slot;
}

void Planner::read_from_disk(TileId tile, Slot& to) {
  if (Slot* spilled = record(tile).spilled) return copy(Action::load, Lane::disk_read, tile, *spilled, to);
  Step step{.action = Action::fill, .tile = tile, .to = to.offset, .bytes = record(tile).bytes, .waits = to.users};
  to.record_use(true, plan_.add(Lane::disk_read, std::move(step)));
}

void Planner::save_from_host(TileId tile) {
  TileRecord& saved = record(tile);
  Slot& slot = *host_.find(tile);
  const Slot* in_pool = pool_.find(tile);
  if (!slot.writer || saved.in_source || saved.spilled || (in_pool && in_pool->writer)) return;
  saved.spilled = spill_.try_take(tile, slot.bytes);
  copy(Action::store, Lane::disk_write, tile, slot, *saved.spilled);
}

void Planner::save_from_pool(TileId tile) {
  write_back(tile);
  Slot& slot = *pool_.find(tile);
  if (pager_) return pager_->forget(slot);
  constexpr uint64_t kRecentDownloads = 64;
  const uint64_t download = slot.users.through[index_of(Lane::download)];
  slot.is_draining = download > 0 && download + kRecentDownloads > plan_.everything().through[index_of(Lane::download)];
}

void Planner::write_back(TileId tile) {
  Slot& slot = *pool_.find(tile);
  if (slot.writer && !record(tile).in_source && !record(tile).spilled && !host_.find(tile)) {
    copy(Action::download, Lane::download, tile, slot, place_on_host(tile));
  }
}

void Planner::copy(Action action, Lane lane, TileId tile, Slot& from, Slot& to) {
  Step step{.action = action, .tile = tile, .from = from.offset, .to = to.offset, .bytes = record(tile).bytes};
  from.add_needs(false, step.waits);
  to.add_needs(true, step.waits);
  const bool paged = pager_ && (action == Action::upload || action == Action::download);
  const Pager::Use use = action == Action::upload ? Pager::Use{&to, true} : Pager::Use{&from, false};
  const Ticket ticket = paged ? pager_->add_step(lane, std::move(step), {&use, 1}) : plan_.add(lane, std::move(step));
  from.record_use(false, ticket);
  to.record_use(true, ticket);
}

void Planner::drop_copies(TileId tile, const Tier* kept) {
  record(tile).in_source = false;
  if (Slot* spilled = std::exchange(record(tile).spilled, nullptr)) spill_.free(spilled);
  if (kept != &host_) host_.drop(tile);
  if (const Slot* slot = pool_.find(tile); slot && kept != &pool_) {
    if (pager_) pager_->forget(*slot);
    pool_.drop(tile);
  }
}

}  // namespace spillway::schedule
