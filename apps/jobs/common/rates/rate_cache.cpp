#include "apps/jobs/common/rates/rate_cache.h"

#include <fmt/format.h>
#include <sys/vfs.h>

#include "datasets/io/json.h"
#include "engine/system/output.h"

namespace spillway::jobs {
namespace {

std::string name_in_cache(const sys::Machine& machine, const memory::Host& host) {
  // A disk is known by its kind and size, since a cluster names its scratch folders after the job.
  struct statfs disk {};
  statfs(host.scratch.c_str(), &disk);
  const std::string hardware = fmt::format("{} {} {} {}", machine.processor, host.threads, disk.f_type, disk.f_blocks);
  return fmt::format("rates-{:x}.json", std::hash<std::string>()(hardware));
}

}  // namespace

std::optional<estimate::Rates> load_rates(const sys::Machine& machine, const memory::Host& host,
                                          const device::Gpu* gpu) {
  io::Json stored = io::Json::parse(sys::read_from_cache(name_in_cache(machine, host)), nullptr, false);
  if (!stored.is_object() || (gpu && stored["gpu"] != gpu->info().name)) return std::nullopt;
  estimate::Rates rates;
  for (const RateName& name : kRateNames) {
    if (!stored[name.key].is_number()) return std::nullopt;
    rates.*name.rate = stored[name.key];
  }
  return rates;
}

void store_rates(const estimate::Rates& rates, const sys::Machine& machine, const memory::Host& host,
                 const device::Gpu* gpu) {
  io::Json stored{{"gpu", gpu ? gpu->info().name : ""}};
  for (const RateName& name : kRateNames) stored[name.key] = rates.*name.rate;
  sys::write_to_cache(name_in_cache(machine, host), io::json_text(stored));
}

}  // namespace spillway::jobs
