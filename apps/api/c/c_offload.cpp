#include "apps/api/c/c_offload.h"

#include <pthread.h>

#include "apps/api/c/handles.h"
#include "apps/api/cpp/given_options.h"
#include "apps/jobs/common/job.h"
#include "datasets/io/json.h"
#include "engine/offload/pool.h"
#include "engine/system/scratch.h"

using namespace spillway::capi;

namespace {

/// It is never freed, since tensors die until the very end of a process. A forked child starts without one.
spillway::offload::Pool* process_pool = nullptr;
size_t offload_budget = 0;

spillway::offload::PoolOptions pool_options_of(const spillway::Options& given) {
  spillway::jobs::JobOptions options;
  spillway::jobs::OptionTable table;
  options.declare(table, "");
  spillway::apply_options("offload", given, table);
  if (!options.trace.empty()) spillway::jobs::require_free_output(options.trace, {}, options.force);
  return {spillway::jobs::ram_budget(spillway::sys::examine_machine(), options.ram),
          spillway::sys::choose_scratch(options.scratch), options.trace};
}

void follow_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork([] { process_pool ? process_pool->before_fork() : void(); },
                     [] { process_pool ? process_pool->after_fork() : void(); },
                     [] { std::exchange(process_pool, nullptr) ? spillway::offload::Heap::restore_malloc() : void(); });
}

}  // namespace

spillway_status spillway_offload_check(const spillway_options* options) {
  return guarded([&] { pool_options_of(options_of(options)); });
}

spillway_status spillway_offload_open(const spillway_options* options, spillway::offload::Owner example,
                                      uintptr_t example_data, size_t example_bytes) {
  return guarded([&] {
    const spillway::offload::PoolOptions chosen = pool_options_of(options_of(options));
    const auto layout = spillway::offload::StorageLayout::of(example, example_data, example_bytes);
    if (!layout) spillway::refuse("offload does not understand the storages of this PyTorch; use another version");
    follow_forks();
    if (!process_pool) process_pool = new spillway::offload::Pool(*layout);
    try {
      process_pool->open(chosen);
    } catch (...) {
      process_pool->close();
      throw;
    }
    offload_budget = chosen.ram;
  });
}

spillway_status spillway_offload_close() {
  return guarded([] { process_pool ? process_pool->close() : void(); });
}

int64_t spillway_offload_begin(const spillway::offload::Operation* operation, size_t count) {
  int64_t need = -1;
  guarded([&] {
    const auto* const operands = reinterpret_cast<const spillway::offload::Operand*>(operation + 1);
    need = static_cast<int64_t>(process_pool->begin(*operation, {operands, count}));
  });
  return need;
}

spillway_status spillway_offload_end(const spillway::offload::Operand* results, size_t count) {
  return guarded([&] { process_pool->end({results, count}); });
}

void spillway_offload_halt(spillway::offload::Owner owner) {
  if (process_pool) process_pool->halt(owner);
}

void spillway_offload_release(spillway::offload::Owner owner, void* /*reference*/) {
  guarded([&] { process_pool ? process_pool->release(owner) : void(); });
}

const char* spillway_offload_summary() {
  thread_local std::string text;
  const spillway::offload::PoolSummary now = process_pool ? process_pool->summary() : spillway::offload::PoolSummary();
  text = spillway::io::Json{{"ram_budget", offload_budget},      {"ram_peak", now.ram_peak},
                            {"live_peak", now.live_peak},        {"scratch_peak", now.scratch_peak},
                            {"disk_read", now.disk_read},        {"disk_written", now.disk_written},
                            {"stall_seconds", now.stall_seconds}}
             .dump();
  return text.c_str();
}
