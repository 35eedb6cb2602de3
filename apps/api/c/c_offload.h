// What `spillway.offload` calls. These functions serve the Python package of the same release alone.
#pragma once

#include "engine/offload/card/card_pool.h"
#include "spillway/spillway.h"

extern "C" {

/// Only refuses what `spillway_offload_open` would refuse of the options.
spillway_status spillway_offload_check(const spillway_options* options);
/// A process has one pool. The options are "ram", "vram", "scratch", "trace" and "force". `example` owns the
/// `example_bytes` at `example_data`, which PyTorch has just allocated.
spillway_status spillway_offload_open(const spillway_options* options, spillway::offload::Owner example,
                                      uintptr_t example_data, size_t example_bytes);
spillway_status spillway_offload_close();

/// Returns the budget that the operation needs, or -1 for a failure. Its `count` operands follow it in memory.
int64_t spillway_offload_begin(const spillway::offload::Operation* operation, size_t count);
spillway_status spillway_offload_end(const spillway::offload::Operand* results, size_t count);

void spillway_offload_halt(spillway::offload::Owner owner);
/// As the callback of a weak reference, it is given that too.
void spillway_offload_release(spillway::offload::Owner owner, void* reference);

/// Opens the pool of a card, or gives it new budgets. The options are those of `spillway_offload_open`, which comes
/// first. The card has `total` bytes, of which PyTorch could have `available`. Returns the budget, or -1 for a failure.
int64_t spillway_card_open(const spillway_options* options, size_t ram, size_t total, size_t available,
                           size_t page_bytes);
/// Nothing may be pinned any more.
void spillway_card_close();

/// These are the functions of `CardPool`. An operation's `count` operands follow it in memory.
spillway_status spillway_card_begin(const spillway::offload::Operation* operation, size_t count);
spillway_status spillway_card_begin_to_leave(size_t ram);
/// Returns how many orders there are, or -1 for a failure.
int64_t spillway_card_advance(const spillway::offload::CardReport* report, const spillway::offload::Order** orders);
spillway_status spillway_card_end(const spillway::offload::CardOperand* results, size_t count);
void spillway_card_release(uint64_t storage, void* reference);

/// As `StorageLayout::claim`.
void spillway_card_claim(spillway::offload::Owner owner, size_t bytes);
/// Adds a copy or a wait to the trace. Its times are the seconds of the system's monotonic clock.
spillway_status spillway_card_record(int lane, double start, double end, size_t bytes);

/// JSON, which is valid until this thread's next call.
const char* spillway_offload_summary();
}
