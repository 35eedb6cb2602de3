#include "engine/schedule/engine.h"

#include <malloc.h>

namespace spillway::schedule {
namespace {

/// Submitting, planning and running take turns in batches of this share of the window, which keeps each in the cache.
constexpr size_t kBatchesPerWindow = 32;

/// oneDNN's products take megabytes from the heap for a moment. New tasks settle in what they give back, so the
/// next must go elsewhere, and tens of megabytes of holes would stay resident.
void return_free_heap() {
  constexpr double kSecondsBetween = 0.2;
  thread_local Clock::time_point last = Clock::now();
  if (seconds_since(last) < kSecondsBetween) return;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  last = Clock::now();
}

}  // namespace

Engine::Engine(memory::Host& host, device::Device& device, memory::Budget* vram, const Layout& layout,
               const EngineOptions& options)
    : device_(device),
      options_(options),
      stores_(host, device, vram, layout),
      planner_(stores_.sizes()),
      executor_(device, stores_, options.defers_stop ? never_ : host.stop, options.trace,
                {options.messenger, &host.traffic}) {}

template <class Work>
void Engine::cancel_on_failure(Work work) {
  try {
    executor_.throw_if_failed();
    work();
  } catch (...) {
    executor_.cancel(std::current_exception());
    throw;
  }
}

TileId Engine::add_tile(size_t bytes, TileSource source) {
  const TileId tile = planner_.add_tile(bytes, static_cast<bool>(source));
  if (source) {
    if (index_of(tile) >= sources_.size()) sources_.resize(index_of(tile) + 1);
    sources_[index_of(tile)] = std::move(source);
  }
  return tile;
}

void Engine::accept(std::unique_ptr<Task> task) {
  cancel_on_failure([&] {
    planner_.submit(std::move(task));
    ++period_tasks_;
    if (planner_.unplanned_tasks() > options_.lookahead + options_.lookahead / kBatchesPerWindow) {
      plan_down_to(options_.lookahead);
    }
  });
}

void Engine::plan_down_to(size_t tasks) {
  while (planner_.unplanned_tasks() > tasks) {
    planner_.plan_one();
    stores_.count_use(planner_.host_high_water(), planner_.card_peak());
    for (Step& step : planner_.plan().steps()) {
      TileSource source = step.action == Action::fill ? sources_[index_of(step.tile)] : nullptr;
      executor_.add(std::move(step), std::move(source));
    }
    planner_.plan().steps().clear();
    if (executor_.backlog() > options_.run_ahead + options_.run_ahead / kBatchesPerWindow) {
      return_free_heap();
      executor_.work_down_to(options_.run_ahead);
    }
  }
}

double Engine::keep_pace(double lead_seconds) {
  // Planning needs to see a whole period ahead, and transfers need a few kernels to hide behind.
  constexpr size_t kLeastKernels = 16;
  const auto half_lead = static_cast<size_t>(executor_.kernels_per_second() * lead_seconds / 2);
  cancel_on_failure([&] {
    plan_down_to(std::max(half_lead, std::exchange(period_tasks_, 0)));
    executor_.launch_down_to(std::max(half_lead, kLeastKernels));
  });
  const double rate = executor_.kernels_per_second();
  const size_t left = planner_.unplanned_tasks() + executor_.backlog() + executor_.kernels_under_way();
  return rate > 0 ? static_cast<double>(left) / rate : 0;
}

void Engine::work_until(const std::function<bool()>& is_over) {
  constexpr size_t kLeastBacklog = 256;
  constexpr size_t kStepsBetweenLooks = 4;
  cancel_on_failure([&] {
    while (!is_over() && planner_.unplanned_tasks() + executor_.backlog() > 0) {
      plan_down_to(left_over(planner_.unplanned_tasks(), left_over(kLeastBacklog, executor_.backlog())));
      executor_.work_down_to(left_over(executor_.backlog(), kStepsBetweenLooks));
    }
  });
}

void Engine::finish() {
  cancel_on_failure([&] {
    plan_down_to(0);
    executor_.work_down_to(0);
    executor_.wait_for(planner_.plan().everything());
  });
}

}  // namespace spillway::schedule
