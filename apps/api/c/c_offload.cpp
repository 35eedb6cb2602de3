#include "apps/api/c/c_offload.h"

#include <pthread.h>

#include "apps/api/c/handles.h"
#include "apps/api/cpp/given_options.h"
#include "apps/jobs/common/gpu_choice.h"
#include "apps/jobs/common/job.h"
#include "datasets/io/json.h"
#include "engine/offload/pool.h"
#include "engine/system/scratch.h"

using namespace spillway::capi;

namespace {

/// It is never freed, since tensors die until the very end of a process. A forked child starts without one.
spillway::offload::Pool* process_pool = nullptr;
size_t offload_budget = 0;
/// A storage may die on another thread while this is closed, so each call shares it.
std::shared_ptr<spillway::offload::CardPool>& process_card() {
  static auto* const card = new std::shared_ptr<spillway::offload::CardPool>();
  return *card;
}
std::mutex card_mutex;

std::shared_ptr<spillway::offload::CardPool> open_card() {
  if (!process_pool) return nullptr;
  const std::lock_guard lock(card_mutex);
  return process_card();
}

spillway::jobs::JobOptions job_options_of(const spillway::Options& given) {
  spillway::jobs::JobOptions options;
  spillway::jobs::OptionTable table;
  options.declare(table, "");
  spillway::apply_options("offload", given, table);
  return options;
}

spillway::offload::PoolOptions pool_options_of(const spillway::Options& given) {
  const spillway::jobs::JobOptions options = job_options_of(given);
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

int64_t spillway_card_open(const spillway_options* options, size_t ram, size_t total, size_t available,
                           size_t page_bytes) {
  int64_t budget = -1;
  guarded([&] {
    const spillway::jobs::JobOptions given = job_options_of(options_of(options));
    spillway::device::GpuInfo gpu;
    gpu.total_memory = total;
    gpu.free_memory = available;
    const spillway::offload::CardOptions chosen{spillway::jobs::vram_budget(gpu, given.vram), page_bytes, ram,
                                                spillway::sys::choose_scratch(given.scratch)};
    if (const auto card = open_card()) {
      card->reopen(chosen);
    } else {
      const std::lock_guard lock(card_mutex);
      process_card() = std::make_shared<spillway::offload::CardPool>(*process_pool, chosen);
    }
    budget = static_cast<int64_t>(chosen.vram);
  });
  return budget;
}

void spillway_card_close() {
  const std::lock_guard lock(card_mutex);
  process_card().reset();
}

spillway_status spillway_card_begin(const spillway::offload::Operation* operation, size_t count) {
  const auto* const operands = reinterpret_cast<const spillway::offload::CardOperand*>(operation + 1);
  return guarded([&] { open_card()->begin(*operation, {operands, count}); });
}

spillway_status spillway_card_begin_to_leave(size_t ram) {
  return guarded([&] { open_card()->begin_to_leave(ram); });
}

int64_t spillway_card_advance(const spillway::offload::CardReport* report, const spillway::offload::Order** orders) {
  int64_t count = -1;
  guarded([&] {
    const std::span<const spillway::offload::Order> given = open_card()->advance(*report);
    *orders = given.data();
    count = std::ssize(given);
  });
  return count;
}

spillway_status spillway_card_end(const spillway::offload::CardOperand* results, size_t count) {
  return guarded([&] { open_card()->end({results, count}); });
}

void spillway_card_release(uint64_t storage, void* /*reference*/) {
  guarded([&] {
    if (const auto card = open_card()) card->release(storage);
  });
}

void spillway_card_claim(spillway::offload::Owner owner, size_t bytes) { process_pool->layout().claim(owner, bytes); }

spillway_status spillway_card_record(int lane, double start, double end, size_t bytes) {
  using spillway::schedule::Lane;
  const auto moment = [](double seconds) { return spillway::seconds_after({}, seconds); };
  const auto on = static_cast<Lane>(lane);
  const char* const name = on == Lane::compute ? "waiting" : (on == Lane::upload ? "upload" : "download");
  return guarded([&] { process_pool->record(on, name, moment(start), moment(end), bytes); });
}

const char* spillway_offload_summary() {
  thread_local std::string text;
  const spillway::offload::PoolSummary now = process_pool ? process_pool->summary() : spillway::offload::PoolSummary();
  const auto open = open_card();
  const spillway::offload::CardSummary card = open ? open->summary() : spillway::offload::CardSummary();
  spillway::io::Json summary{{"ram_budget", offload_budget},
                             {"ram_peak", now.ram_peak},
                             {"live_peak", now.live_peak + card.live_peak},
                             {"scratch_peak", now.scratch_peak + card.scratch_peak},
                             {"disk_read", now.disk_read + card.disk_read},
                             {"disk_written", now.disk_written + card.disk_written},
                             {"stall_seconds", now.stall_seconds}};
  if (open) {
    summary.update({{"vram_budget", card.vram_budget},
                    {"vram_peak", card.vram_peak},
                    {"vram_least", card.vram_least},
                    {"largest_card_operation", card.largest_operation},
                    {"pinned_peak", card.pinned_peak}});
  }
  text = summary.dump();
  return text.c_str();
}
