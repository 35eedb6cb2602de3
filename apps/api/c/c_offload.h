// What `spillway.offload` calls. These functions serve the Python package of the same release alone.
#pragma once

#include "engine/offload/operation.h"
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

/// JSON, which is valid until this thread's next call.
const char* spillway_offload_summary();
}
