#include "engine/offload/card/orders.h"

#include <utility>

namespace spillway::offload {

using schedule::index_of;

namespace {

bool covers(const schedule::Waits& known, const schedule::Waits& copies) {
  const auto is_past = [&](Lane lane) { return copies.through[index_of(lane)] <= known.through[index_of(lane)]; };
  return is_past(Lane::upload) && is_past(Lane::download);
}

}  // namespace

void Orders::take(const CardReport& report) {
  const uint64_t count = report.carried_out - std::exchange(carried_out_, report.carried_out);
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(count));
  passed_.add({Lane::upload, report.uploaded});
  passed_.add({Lane::download, report.downloaded});
}

Ticket Orders::copy(Lane lane, uint64_t storage, size_t offset, ConstBytes pinned) {
  uint64_t& kernels = issued_[index_of(Lane::compute)];
  if (std::exchange(has_new_kernels_, false)) add({.kind = Order::record, .number = ++kernels});
  wait(lane, {Lane::compute, kernels},
       lane == Lane::upload ? Wait::upload_after_kernels : Wait::download_after_kernels);
  const Ticket ticket{lane, ++issued_[index_of(lane)]};
  add({.kind = Order::copy,
       .lane = index_of(lane),
       .number = ticket.number,
       .storage = storage,
       .offset = offset,
       .address = reinterpret_cast<uintptr_t>(pinned.data()),
       .bytes = pinned.size()});
  return ticket;
}

void Orders::wait(Lane lane, Ticket ticket, Wait reason) {
  const size_t awaited = index_of(ticket.lane);
  schedule::Waits& known = awaited_[index_of(lane)];
  if (lane == ticket.lane || ticket.number <= std::max(known.through[awaited], passed_.through[awaited])) return;
  known.add(ticket);
  // Whoever takes over a freed block follows the kernels, and must so inherit this wait.
  has_new_kernels_ = has_new_kernels_ || lane == Lane::compute;
  add({.kind = Order::wait,
       .lane = index_of(lane),
       .number = ticket.number,
       .awaited = awaited,
       .reason = static_cast<uint64_t>(reason)});
}

void Orders::wait(Lane lane, const schedule::Waits& copies, Wait reason) {
  for (const Lane other : {Lane::upload, Lane::download}) wait(lane, {other, copies.through[index_of(other)]}, reason);
}

bool Orders::has_passed(const schedule::Waits& copies) const { return covers(passed_, copies); }

bool Orders::is_behind_kernels(const schedule::Waits& copies) const {
  schedule::Waits known = passed_;
  known.add(awaited_[index_of(Lane::compute)]);
  return covers(known, copies);
}

}  // namespace spillway::offload
