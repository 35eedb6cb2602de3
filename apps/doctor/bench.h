#pragma once

#include "apps/doctor/doctor.h"

namespace spillway {

/// Times the hardware itself, without the engine, within the budgets. `gpu` may be null. It takes a few seconds.
std::vector<Rate> measure_rates(Host& host, Gpu* gpu, Budget& vram);

}  // namespace spillway
