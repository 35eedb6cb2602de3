#include "apps/jobs/common/rates/bench.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/core/refusal.h"
#include "engine/device/cpu/cpu_device.h"
#include "engine/system/file.h"
#include "engine/system/scratch.h"
#include "engine/system/thread.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::jobs {
namespace {

constexpr size_t kLeastBuffer = 4 * kMiB;
constexpr size_t kMostBuffer = 512 * kMiB;  // Far more than a cache holds.
constexpr double kSecondsPerRate = 0.3;

/// Repeats `work` after one call that warms up, and returns `amount` for each second.
double rate_of(double amount, const memory::Host& host, const std::function<void()>& work) {
  work();
  const Clock::time_point start = Clock::now();
  int repeats = 0;
  for (; repeats == 0 || seconds_since(start) < kSecondsPerRate; ++repeats) {
    host.stop.throw_if_requested();
    work();
  }
  return amount * repeats / seconds_since(start);
}

size_t buffer_bytes(size_t allowed, const char* option) {
  if (allowed >= kLeastBuffer) return std::bit_floor(std::min(allowed, kMostBuffer));
  refuse("``bench=true`` needs {} more than {} gives it; raise that", format_size(kLeastBuffer - allowed), option);
}

void synchronize(device::Device& device) {
  if (device::Gpu* gpu = device.gpu()) gpu->synchronize(device::GpuStream::compute);
}

constexpr int64_t kColumns = 4096;

/// Adds one half of `floats` to the other, which moves half as many bytes again as they have.
void add_halves(device::Device& device, Bytes floats) {
  auto* const data = reinterpret_cast<float*>(floats.data());
  const auto rows = static_cast<int64_t>(floats.size() / sizeof(float) / kColumns / 2);
  device::launch(device, {rows, kColumns},
                 tiles::AddTo{{device::Floats(data, kColumns), device::Floats(data + rows * kColumns, kColumns)}});
  synchronize(device);
}

/// `memory` is the device's, and is used as four quarters.
void measure_device(device::Device& device, bool multiplies, Bytes memory, const memory::Host& host,
                    estimate::Rates& rates) {
  const device::ComputeScope scope(device);
  const auto floats = static_cast<int64_t>(memory.size() / sizeof(float));
  auto* const data = reinterpret_cast<float*>(memory.data());

  device::launch(device, {floats / kColumns, kColumns}, tiles::Fill{{device::Floats(data, kColumns)}, 1});
  const double bandwidth = rate_of(1.5 * static_cast<double>(memory.size()), host, [&] { add_halves(device, memory); });
  (device.gpu() ? rates.gpu_memory_bytes : rates.cpu_memory_bytes) = bandwidth;

  double flops = 0;
  for (int64_t n = 256; multiplies && n * n <= floats / 4; n *= 2) {
    const device::MatmulShape shape{n, n, n, {n}, {n}, {n}};
    const double work = 2.0 * static_cast<double>(n * n * n);
    const bool too_slow = flops > 0 && work / flops > kSecondsPerRate;
    if (too_slow || device.matmul_workspace(shape) > memory.size() / 4) break;
    flops = std::max(flops, rate_of(work, host, [&] {
                       device.matmul(shape, {data, data + floats / 4, data + floats / 2, data + floats / 4 * 3});
                       synchronize(device);
                     }));
  }
  (device.gpu() ? rates.gpu_matmul_flops : rates.cpu_matmul_flops) = flops;
}

/// Interrupts, and a virtual machine's own copying, take the cores from kernels whenever the disk is busy.
double disk_bytes_per_lost_second(sys::File& file, Bytes buffer, memory::Host& host) {
  constexpr int kRounds = 3;
  constexpr double kLeastLoss = 0.01;  // Noise hides a smaller one.
  const size_t piece = std::min<size_t>(kMiB, file.size());
  const Bytes data = buffer.subspan(2 * kMiB, 2 * kMiB);
  const std::unique_ptr<device::Device> cpu = device::open_cpu(host.threads);
  const device::ComputeScope scope(*cpu);
  const auto kernel_rate = [&] { return rate_of(1, host, [&] { add_halves(*cpu, data); }); };
  std::vector<double> rates;
  for (int round = 0; round < kRounds; ++round) {
    const double alone = kernel_rate();
    const auto keep_moving = [&](bool writes) {
      size_t moved = 0;
      return rate_of(static_cast<double>(piece), host, [&] {
        const size_t offset = std::exchange(moved, moved + piece) % file.size();
        writes ? file.write_pages(offset, buffer.first(piece)) : file.read_pages(offset, buffer.subspan(kMiB, piece));
      });
    };
    auto writing = sys::start_async([&] { return keep_moving(true); });
    auto reading = sys::start_async([&] { return keep_moving(false); });
    const double loss = std::max(kLeastLoss, 1 - kernel_rate() / alone);
    rates.push_back((writing.get() + reading.get()) / loss);
  }
  std::ranges::sort(rates);
  return rates[kRounds / 2];
}

void measure_disk(Bytes buffer, memory::Host& host, estimate::Rates& rates) {
  const Bytes piece = buffer.first(std::min(buffer.size(), kMiB));  // About a tile.
  const RandomStream random(0);                                     // Some disks compress.
  for (size_t i = 0; i < piece.size(); ++i) piece[i] = static_cast<std::byte>(random.bits(i));
  const std::shared_ptr<sys::File> file = sys::File::create_scratch(host.scratch, host.traffic);
  const size_t most = std::min<size_t>(kGiB, sys::free_space(host.scratch).value_or(kGiB) / 2);
  // First, since a flush would also wait for what the other measurements leave in the disk's own cache.
  const std::shared_ptr<sys::File> result = sys::File::create_scratch(host.scratch, host.traffic);
  const size_t stretch = std::clamp(most / 8, piece.size(), 65 * kMiB);  // Such a file is flushed every 64 MiB.
  size_t appended = 0;
  rates.file_write_bytes = rate_of(static_cast<double>(stretch), host, [&] {
    for (const size_t end = appended + stretch; appended < end; appended += piece.size())
      result->write(appended % (most + piece.size()), piece);
  });
  size_t written = 0;
  rates.disk_write_bytes = rate_of(static_cast<double>(piece.size()), host, [&] {
    file->write_pages(written % std::max(piece.size(), std::bit_floor(most)), piece);
    written += piece.size();
  });
  size_t read = 0;
  rates.disk_read_bytes = rate_of(static_cast<double>(piece.size()), host, [&] {
    file->read_pages(read % file->size(), piece);
    read += piece.size();
  });
  const auto some_page = [&, pages = file->size() / kPageBytes] { return random.bits(++read) % pages * kPageBytes; };
  rates.disk_writes = rate_of(1, host, [&] { file->write_pages(some_page(), piece.first(kPageBytes)); });
  rates.disk_reads = rate_of(1, host, [&] { file->read_pages(some_page(), piece.first(kPageBytes)); });
  rates.disk_core_bytes = disk_bytes_per_lost_second(*file, buffer, host);
}

/// What the card's smallest pieces of work cost.
void measure_gpu_calls(device::Gpu& gpu, device::GpuMemory& memory, ConstBytes pinned, const memory::Host& host,
                       estimate::Rates& rates) {
  constexpr int kInARow = 256;
  const device::ComputeScope scope(gpu);
  const auto launch_some = [&](int count) {
    for (; count > 0; --count) device::launch(gpu, {1, 1}, tiles::Fill{{device::Floats(memory.base(), 1)}, 1});
    synchronize(gpu);
  };
  rates.gpu_launches = rate_of(kInARow, host, [&] { launch_some(kInARow); });
  rates.gpu_waits = rate_of(1, host, [&] { launch_some(1); });
  rates.gpu_copies = rate_of(kInARow, host, [&] {
    for (int copy = 0; copy < kInARow; ++copy) memory.upload(pinned.first(sizeof(float)), 0);
    gpu.synchronize(device::GpuStream::upload);
  });
}

void measure_gpu(device::Gpu& gpu, memory::Budget& vram, Bytes buffer, memory::Host& host, estimate::Rates& rates) {
  const bool multiplies = !try_products(gpu);
  const size_t bytes = buffer_bytes(left_over(vram.limit(), gpu.library_bytes()), "``vram``");
  const memory::Reservation on_card(vram, bytes + gpu.library_bytes(), "``bench=true``");
  const Bytes piece = buffer.first(std::min({buffer.size(), bytes, device::kPinnedPieceBytes}));
  const std::unique_ptr<device::GpuMemory> memory = gpu.allocate({.bytes = bytes, .pin = piece}, host.traffic);
  if (!memory) throw Error("the GPU has too little free memory for ``bench=true``; lower ``vram``");
  const auto size = static_cast<double>(piece.size());
  const auto upload = [&](ConstBytes from) {
    memory->upload(from, 0);
    gpu.synchronize(device::GpuStream::upload);
  };
  const Clock::time_point unpinned = Clock::now();
  upload(piece.first(sizeof(float)));  // The first copy waits for the whole piece to be pinned.
  rates.pinning_bytes = size / seconds_since(unpinned);
  rates.to_device_bytes = rate_of(size, host, [&] { upload(piece); });
  rates.from_device_bytes = rate_of(size, host, [&] {
    memory->download(0, piece);
    gpu.synchronize(device::GpuStream::download);
  });
  measure_device(gpu, multiplies, {memory->base(), bytes}, host, rates);
  measure_gpu_calls(gpu, *memory, piece, host, rates);
}

}  // namespace

std::optional<std::string> try_products(device::Gpu& gpu) {
  gpu.matmul_workspace({1, 1, 1, {1}, {1}, {1}});
  try {
    gpu.start_libraries();
  } catch (const device::GpuUnusable& error) {
    return error.message();
  }
  return std::nullopt;
}

estimate::Rates measure_rates(memory::Host& host, device::Gpu* gpu, memory::Budget& vram) {
  estimate::Rates rates;
  const memory::HostBuffer buffer(host.ram, buffer_bytes(host.ram.available(), "``ram``"), "``bench=true``");
  const Clock::time_point untouched = Clock::now();
  std::ranges::fill(buffer.bytes(), std::byte{0});
  rates.fresh_memory_bytes = static_cast<double>(buffer.bytes().size()) / seconds_since(untouched);
  measure_device(*device::open_cpu(host.threads), true, buffer.bytes(), host, rates);
  measure_disk(buffer.bytes(), host, rates);
  if (gpu) measure_gpu(*gpu, vram, buffer.bytes(), host, rates);
  return rates;
}

}  // namespace spillway::jobs
