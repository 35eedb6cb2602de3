// Measured rates are kept in the user's cache, apart for each processor, thread count and scratch disk.
#pragma once

#include "apps/jobs/common/rates/bench.h"
#include "engine/system/machine.h"

namespace spillway::jobs {

/// Nothing unless all are there, those of `gpu` too if it is not null.
std::optional<estimate::Rates> load_rates(const sys::Machine& machine, const memory::Host& host,
                                          const device::Gpu* gpu);
void store_rates(const estimate::Rates& rates, const sys::Machine& machine, const memory::Host& host,
                 const device::Gpu* gpu);

}  // namespace spillway::jobs
