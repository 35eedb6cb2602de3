#include "apps/jobs/common/checkpoint/checksum.h"

#include <xxhash.h>

#include <algorithm>

#include "engine/memory/host_buffer.h"

namespace spillway::jobs {

Checksum::Checksum() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Checksum::add(ConstBytes bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }

void Checksum::add(const sys::File& file, uint64_t offset, uint64_t bytes, memory::Host& host,
                   memory::ProgressMeter& meter) {
  const memory::HostBuffer buffer(host.ram, std::clamp(host.ram.available(), kPageBytes, 256 * kKiB),
                                  "checking a file");
  for (uint64_t done = 0; done < bytes; done += buffer.bytes().size()) {
    host.stop.throw_if_requested();
    const Bytes part = buffer.bytes().first(std::min<uint64_t>(buffer.bytes().size(), bytes - done));
    file.read_through(offset + done, part);
    add(part);
    meter.advance(std::ssize(part));
  }
}

uint64_t Checksum::value() const { return XXH3_64bits_digest(state_.get()); }

uint64_t checksum_of(ConstBytes bytes, uint64_t seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }

}  // namespace spillway::jobs
