#include "engine/estimate/sampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "engine/core/random.h"

namespace spillway::estimate {
namespace {

/// Sizes within a quarter or so of each other are priced from the same samples.
int size_class(double size) { return static_cast<int>(3 * std::log2(size + 1)); }

/// As floats or doubles these are small and positive, as class numbers they are 0, and they hardly compress.
void fill_with_noise(Bytes tile) {
  static const std::vector<float> noise = [] {
    std::vector<float> values(64 * kKiB);
    for (size_t i = 0; i < values.size(); ++i) values[i] = 0.5F + RandomStream(0).uniform(i) / 4;
    return values;
  }();
  const ConstBytes pattern = std::as_bytes(std::span(noise));
  for (size_t done = 0; done < tile.size(); done += pattern.size())
    std::memcpy(&tile[done], pattern.data(), std::min(pattern.size(), tile.size() - done));
}

void flush_from_cache([[maybe_unused]] ConstBytes tile) {
  constexpr size_t kLine = 64;
  for (size_t offset = 0; offset < tile.size(); offset += kLine) {
#if defined(__x86_64__)
    _mm_clflush(&tile[offset]);
#elif defined(__aarch64__)
    asm volatile("dc civac, %0" : : "r"(&tile[offset]) : "memory");
#endif
  }
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

void Price::add(const Price& other, double times) {
  seconds += times * other.seconds;
  processor_seconds += times * other.processor_seconds;
  disk_read += times * other.disk_read;
  disk_written += times * other.disk_written;
}

Sampler::Sampler(memory::Host& host, device::Device& device, const schedule::Footprint& footprint)
    : host_(host),
      device_(device),
      pool_(std::max({footprint.in_pages.kernel, footprint.host_task, kPageBytes})),
      kernel_bytes_(std::max(footprint.in_pages.kernel, kPageBytes)) {}

void Sampler::Kind::add_sample(const Price& price, double size) {
  samples.emplace_back().add(price, 1 / size);
  each = {};
  for (const Price& sample : samples) each.add(sample, 1 / static_cast<double>(samples.size()));
  // The slowest have paid for setting a library up, or for a hiccup of the machine.
  std::ranges::sort(samples, [](const Price& a, const Price& b) { return a.seconds < b.seconds; });
  const size_t kept = std::max<size_t>(1, samples.size() - 1 - samples.size() / 16);
  Price usual;
  for (size_t i = 0; i < kept; ++i) usual.add(samples[i], 1 / static_cast<double>(kept));
  each.seconds = usual.seconds;
  each.processor_seconds = usual.processor_seconds;
}

template <class Sample>
Price Sampler::price_of(const Key& key, double size, Sample sample) {
  constexpr double kSecondsInAll = 3;
  Kind& kind = kinds_[key];
  // Kinds that take more of the job's time get more samples, spread over all that are seen.
  const double allowed = std::clamp(kind.each.seconds * size * static_cast<double>(kind.seen) / 4, 0.03, 1.0);
  if (kind.seen == 0 ||
      (kind.seen >= kind.next_sample && kind.seconds_spent < allowed && seconds_spent_ < kSecondsInAll)) {
    const Clock::time_point start = Clock::now();
    kind.add_sample(sample(), size);
    kind.next_sample = kind.seen + 1 + kind.seen / 16;
    kind.seconds_spent += seconds_since(start);
    seconds_spent_ += seconds_since(start);
  }
  ++kind.seen;
  Price price;
  price.add(kind.each, size);
  return price;
}

Price Sampler::price(const schedule::Task& task, const std::vector<TileFacts>& tiles) {
  const schedule::Effort& effort = task.label.effort;
  double bytes = 1;
  for (const schedule::Access& access : task.accesses)
    bytes += static_cast<double>(tiles[schedule::index_of(access.tile)].bytes);
  double size = effort.points > 0 ? static_cast<double>(effort.points) : bytes;
  if (effort.operations > 0) size = effort.operations;
  const int64_t made = std::ranges::count_if(task.accesses, [&](const schedule::Access& access) {
    return task.kind == schedule::TaskKind::compute && access.mode == schedule::Mode::overwrite;
  });
  return price_of({task.label.name, effort.subject, effort.variant, made, size_class(size),
                   effort.points > 0 ? 0 : size_class(bytes)},
                  size, [&] { return sample_task(task, tiles); });
}

Price Sampler::price_source(const TileFacts& tile) {
  const auto size = static_cast<double>(tile.bytes + 1);
  return price_of({tile.source.target_type().name(), nullptr, 0, 0, size_class(size), 0}, size, [&] {
    const Bytes out = pool_.bytes().first(tile.bytes);
    fill_with_noise(out);  // So that no page is fresh.
    return time_on_host([&] { tile.source(out); });
  });
}

Price Sampler::sample_task(const schedule::Task& task, const std::vector<TileFacts>& tiles) {
  constexpr size_t kLargestTable = kMiB;  // Small tiles with a source may hold constants that steer a kernel.
  host_.stop.throw_if_requested();
  std::vector<schedule::Access> accesses = task.accesses;
  std::map<schedule::TileId, size_t> offsets;
  std::vector<ConstBytes> cold;
  size_t end = 0;
  for (schedule::Access& access : accesses) {
    const auto [place, is_new] = offsets.try_emplace(access.tile, end);
    access.offset = place->second;
    if (!is_new) continue;
    const TileFacts& tile = tiles[schedule::index_of(access.tile)];
    end += schedule::slot_bytes(tile.bytes, schedule::Grain::pages);
    if (end > pool_.bytes().size())
      throw std::logic_error(std::string("task '") + task.label.name + "' was not rehearsed");
    const Bytes contents = pool_.bytes().subspan(access.offset, tile.bytes);
    tile.source&& tile.bytes <= kLargestTable ? tile.source(contents) : fill_with_noise(contents);
    if (!tile.is_cached) cold.emplace_back(contents);
  }
  if (task.kind == schedule::TaskKind::compute) return time_kernel(task, accesses, end, cold);
  return time_on_host([&] { task.body({device_, pool_.bytes().data(), accesses, host_.stop}); });
}

Price Sampler::time_kernel(const schedule::Task& task, const std::vector<schedule::Access>& accesses, size_t bytes,
                           const std::vector<ConstBytes>& cold) {
  constexpr double kShortestTiming = 2e-4;
  device::Gpu* const gpu = device_.gpu();
  if (gpu && !gpu_pool_) gpu_pool_ = gpu->allocate({.bytes = kernel_bytes_, .ring_bytes = kMiB, .pin = {}}, link_);
  if (gpu && !gpu_pool_)
    throw Error("the GPU has too little free memory to time kernels; use ``assume-gpu``, or free some");
  if (gpu) {
    gpu_pool_->upload(pool_.bytes().first(bytes), 0);
    gpu->synchronize(device::GpuStream::upload);
  }
  const device::ComputeScope scope(device_);
  const auto seconds_each = [&](int launches) {
    for (const ConstBytes tile : cold) flush_from_cache(tile);
    const Clock::time_point start = Clock::now();
    for (int launch = 0; launch < launches; ++launch)
      task.body({device_, gpu ? gpu_pool_->base() : pool_.bytes().data(), accesses, host_.stop});
    if (gpu) gpu->synchronize(device::GpuStream::compute);
    return seconds_since(start) / launches;
  };
  // Short kernels follow each other with their threads awake, and on a GPU without a wait.
  const double first = seconds_each(1);
  return {first > kShortestTiming ? first : seconds_each(gpu ? 8 : 1)};
}

Price Sampler::time_on_host(const std::function<void()>& work) const {
  const sys::Traffic& traffic = host_.traffic;
  const uint64_t read = traffic.disk_read;
  const uint64_t written = traffic.disk_written;
  const double processor = processor_seconds();
  const Clock::time_point start = Clock::now();
  work();
  return {seconds_since(start), processor_seconds() - processor, static_cast<double>(traffic.disk_read - read),
          static_cast<double>(traffic.disk_written - written)};
}

}  // namespace spillway::estimate
