#include "engine/grid/stencil_loops.cuh"
#include "tests/engine/grid/probe_stencils.h"

namespace spillway {

SPILLWAY_STENCIL(test::GatherProbe<float, 2, 1>);
SPILLWAY_STENCIL(test::GatherProbe<double, 1, 1>);
SPILLWAY_STENCIL(test::GatherProbe<float, 5, 1>);
SPILLWAY_STENCIL(test::GatherProbe<double, 3, 4>);
SPILLWAY_STENCIL(test::CornerProbe<float, 1>);
SPILLWAY_STENCIL(test::CornerProbe<double, 2>);
SPILLWAY_STENCIL(test::FluxProbe<float, true>);
SPILLWAY_STENCIL(test::FluxProbe<double, false>);

}  // namespace spillway
