#include "engine/nn/optim/clipping.h"

#include "engine/nn/optim/optimizer_kernels.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {

void GradientClipper::hold(Parameter& parameter, tiles::TileIndex at) {
  held_.emplace_back(&parameter, at);
  if (!parameter.gradient.has(at)) return;
  const device::Extent extent = parameter.gradient.extent(at);
  const bool accumulate = static_cast<bool>(squares_);
  if (!accumulate) squares_ = schedule::Tile(queue_, sizeof(double));
  const schedule::Tile of_rows(queue_, extent.rows * sizeof(float));
  tiles::submit_kernel<SumSquares>(queue_, extent, device::NoSettings(), parameter.gradient.read(at),
                                   of_rows.overwrite<float>(1));
  tiles::submit_kernel<tiles::SumColumns<float>>(queue_, {extent.rows, 1}, accumulate, of_rows.read<float>(1),
                                                 accumulate ? squares_.update<double>() : squares_.overwrite<double>());
}

void GradientClipper::release_to(const GradientSink& sink) {
  if (held_.empty()) return;
  if (!squares_) squares_ = schedule::tile_holding(queue_, 0.0);
  tiles::sum_over_ranks(queue_, squares_, 1, queue_.rank().count);
  const schedule::Tile factor(queue_, sizeof(float));
  tiles::submit_kernel<FindClipFactor>(queue_, {1, 1}, limit_, squares_.read<double>(), factor.overwrite<float>());
  for (; !held_.empty(); held_.pop_back()) {
    const auto [parameter, at] = held_.back();
    if (parameter->gradient.has(at)) {
      tiles::submit_kernel<ScaleGradient>(queue_, parameter->gradient.extent(at), device::NoSettings(),
                                          parameter->gradient.update(at), factor.read<float>());
    }
    sink(*parameter, at);
  }
}

}  // namespace spillway::nn
