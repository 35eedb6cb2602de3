#include "engine/estimate/estimator.h"

#include <cmath>

#include "engine/estimate/assumed_gpu.h"
#include "engine/schedule/engine.h"

namespace spillway::estimate {
namespace {

constexpr double kSecondsToPlanATask = 1e-6;
/// Waking another thread for a step, and hearing back from it. It shows with tiles of some kilobytes.
constexpr double kSecondsToHandOver = 25e-6;

}  // namespace

Estimator::Estimator(memory::Host& host, device::Device& device, const schedule::Footprint& footprint,
                     const schedule::Layout& layout, const EstimateSetting& setting)
    : host_(host),
      device_(device),
      layout_(layout),
      setting_(setting),
      planner_(layout.tiers),
      sampler_(host, device, footprint),
      timetable_(!device.gpu() && setting.kernel_threads == host.threads) {}

schedule::TileId Estimator::add_tile(size_t bytes, schedule::TileSource source) {
  const bool has_source = static_cast<bool>(source);
  const schedule::TileId tile = planner_.add_tile(bytes, has_source);
  if (schedule::index_of(tile) >= tiles_.size()) tiles_.resize(schedule::index_of(tile) + 1);
  tiles_[schedule::index_of(tile)] = {bytes, std::move(source), has_source, true, kernel_bytes_};
  return tile;
}

void Estimator::accept(std::unique_ptr<schedule::Task> task) {
  host_.stop.throw_if_requested();
  abridger_.count_task();
  for (schedule::Access& access : task->accesses) {
    // The turn of a loop that would have written it may have been left out.
    if (!std::exchange(tiles_[schedule::index_of(access.tile)].has_contents, true))
      access.mode = schedule::Mode::overwrite;
    // What another thread writes is in no cache of the kernels'.
    if (task->kind == schedule::TaskKind::host && access.mode != schedule::Mode::read)
      tiles_[schedule::index_of(access.tile)].last_touched = -INFINITY;
  }
  if (task->is_message()) echo(*task);
  Price price;
  if (task->kind == schedule::TaskKind::compute) price = price_kernel(*task);
  if (task->kind == schedule::TaskKind::host && !task->is_message()) price = sampler_.price(*task, tiles_);
  unplanned_.push_back({price, abridger_.weight(), task->label.effort.times});
  planner_.submit(std::move(task));
  plan_down_to(schedule::EngineOptions().lookahead / setting_.task_bulk);
}

/// A tile that is more than noise to its readers has a source, and so has the other ranks' answer to it.
void Estimator::echo(const schedule::Task& message) {
  TileFacts& tile = tiles_[schedule::index_of(message.accesses[0].tile)];
  if (message.is_outgoing()) last_sent_ = tile;
  if (!tile.source && tile.bytes == last_sent_.bytes) tile.source = last_sent_.source;
}

Price Estimator::price_kernel(const schedule::Task& task) {
  const schedule::Effort& effort = task.label.effort;
  const auto cache = static_cast<double>(setting_.cache_bytes);
  double bytes = 0;
  for (const schedule::Access& access : task.accesses) {
    TileFacts& tile = tiles_[schedule::index_of(access.tile)];
    const size_t touched = effort.points > 0 ? std::min(tile.bytes, effort.points * sizeof(double)) : tile.bytes;
    const auto moved = static_cast<double>(access.mode == schedule::Mode::update ? 2 * touched : touched);
    tile.is_cached = device_.gpu() || kernel_bytes_ - tile.last_touched <= cache;
    if (!tile.is_cached || access.mode == schedule::Mode::overwrite) kernel_bytes_ += static_cast<double>(touched);
    tile.last_touched = kernel_bytes_;
    bytes += moved;
  }
  const Rates& rates = setting_.rates;
  if (!setting_.assumed_gpu) return sampler_.price(task, tiles_);
  sampler_.call_body(task);
  const auto launches = static_cast<double>(setting_.assumed_gpu->take_launches());
  totals_.launches += abridger_.weight() * launches;
  return {launches / rates.gpu_launches +
          std::max(effort.operations / rates.gpu_matmul_flops, bytes / rates.gpu_memory_bytes)};
}

void Estimator::plan_down_to(size_t tasks) {
  for (; unplanned_.size() > tasks; unplanned_.pop_front()) {
    planner_.plan_one();
    const PricedTask& task = unplanned_.front();
    for (const schedule::Step& step : planner_.plan().steps())
      totals_.seconds += task.weight * timetable_.add(step, count_step(step, task));
    planner_.plan().steps().clear();
  }
}

void Estimator::finish() {
  plan_down_to(0);
  timetable_.drain();
}

Occupancy Estimator::count_step(const schedule::Step& step, const PricedTask& task) {
  const Rates& rates = setting_.rates;
  const schedule::Lane lane = step.ticket.lane;
  if (lane == schedule::Lane::host && step.task->is_message()) return count_message(*step.task, task.weight);
  if (lane == schedule::Lane::host)
    return count_host_work(task.price, task.weight * task.times, rates.file_write_bytes);
  if (lane != schedule::Lane::compute && schedule::is_stream(lane)) return count_link(step, task.weight);
  if (lane == schedule::Lane::compute) {
    const double seconds = task.price.seconds + (device_.gpu() ? 0 : kSecondsToPlanATask);
    totals_.compute_seconds += task.weight * seconds;
    return {.seconds = seconds, .cores = device_.gpu() ? 0 : seconds * setting_.kernel_threads / host_.threads};
  }
  const auto pages = static_cast<double>(schedule::slot_bytes(step.bytes, schedule::Grain::pages));
  Price price;
  if (step.action == schedule::Action::fill) price = sampler_.price_source(tiles_[schedule::index_of(step.tile)]);
  if (step.action == schedule::Action::load)
    price = {.seconds = 1 / rates.disk_reads + pages / rates.disk_read_bytes, .disk_read = pages};
  if (step.action == schedule::Action::store)
    price = {.seconds = 1 / rates.disk_writes + pages / rates.disk_write_bytes, .disk_written = pages};
  totals_.tile_disk_bytes += task.weight * (price.disk_read + price.disk_written);
  return count_host_work(price, task.weight, rates.disk_write_bytes);
}

Occupancy Estimator::count_host_work(const Price& price, double weight, double write_rate) {
  Occupancy occupancy{.reading = price.disk_read / setting_.rates.disk_read_bytes,
                      .writing = price.disk_written / write_rate,
                      .cores = price.processor_seconds / host_.threads + kSecondsToHandOver};
  // A sample's writes went no further than the page cache.
  occupancy.seconds = std::max(price.seconds, occupancy.writing > 0 ? price.processor_seconds + occupancy.writing : 0);
  occupancy.seconds += kSecondsToHandOver;
  totals_.disk_read += weight * price.disk_read;
  totals_.disk_written += weight * price.disk_written;
  totals_.host_seconds += weight * occupancy.cores;
  reading_seconds_ += weight * occupancy.reading;
  writing_seconds_ += weight * occupancy.writing;
  const double taken_by_disk = (price.disk_read + price.disk_written) / setting_.rates.disk_core_bytes;
  occupancy.cores += taken_by_disk;
  taken_core_seconds_ += weight * taken_by_disk;
  return occupancy;
}

/// The other ranks are taken to keep pace with this one. The receiver's core copies the bytes.
Occupancy Estimator::count_message(const schedule::Task& task, double weight) {
  const auto bytes = static_cast<double>(task.parcel.bytes);
  const double seconds = bytes / setting_.rates.network_bytes;
  Occupancy occupancy{.seconds = 2 * kSecondsToHandOver + seconds, .cores = kSecondsToHandOver / host_.threads};
  if (!task.is_outgoing()) {
    occupancy.receiving = seconds;
    occupancy.cores += 2 * bytes / setting_.rates.cpu_memory_bytes;
  }
  (task.is_outgoing() ? totals_.to_ranks : totals_.from_ranks) += weight * bytes;
  taken_core_seconds_ += weight * occupancy.cores;
  return occupancy;
}

Occupancy Estimator::count_link(const schedule::Step& step, double weight) {
  const Rates& rates = setting_.rates;
  const bool up = step.ticket.lane == schedule::Lane::upload;
  const bool pages = step.action == schedule::Action::page;
  const auto bytes =
      static_cast<double>(!pages || device::crosses_link(step.page_move, layout_.tiers.discards) ? step.bytes : 0);
  (up ? totals_.to_device : totals_.from_device) += weight * bytes;
  // The host waits for the card before it gives advice, and for a download that comes through the ring.
  const bool host_waits = pages ? device::takes_advice(step.page_move) : !up && step.to >= layout_.pinnable_bytes;
  return {1 / rates.gpu_copies + (host_waits ? 1 / rates.gpu_waits : 0) +
          bytes / (up ? rates.to_device_bytes : rates.from_device_bytes)};
}

PlanCost Estimator::cost() const {
  const Rates& rates = setting_.rates;
  const schedule::TierSizes& tiers = layout_.tiers;
  const device::Gpu* const gpu = device_.gpu();
  PlanCost result = totals_;
  result.disk_seconds = reading_seconds_ + writing_seconds_;
  if (!rank().is_alone()) result.network_seconds = std::max(result.to_ranks, result.from_ranks) / rates.network_bytes;
  result.ram_peak = layout_.host_bytes_taken(planner_.host_high_water()) + layout_.ring_bytes;
  result.spill_peak = planner_.spill_high_water();
  if (gpu) {
    result.link_seconds =
        std::max(result.to_device / rates.to_device_bytes, result.from_device / rates.from_device_bytes);
    result.vram_peak = gpu->library_bytes() + (tiers.is_managed() ? planner_.card_peak() : tiers.pool.capacity);
    if (tiers.is_managed() || gpu->info().integrated) result.ram_peak += tiers.pool.capacity;
  }
  // Rare tasks count in these totals, though the timetable may have missed them.
  const double cores = result.host_seconds + taken_core_seconds_ +
                       (gpu ? 0 : result.compute_seconds * setting_.kernel_threads / host_.threads);
  const double pinning =
      gpu ? static_cast<double>(layout_.pinned_bytes(planner_.host_high_water())) / rates.pinning_bytes : 0;
  result.seconds = std::max({result.seconds, result.disk_seconds, cores, pinning}) +
                   static_cast<double>(result.ram_peak) / rates.fresh_memory_bytes;
  return result;
}

}  // namespace spillway::estimate
