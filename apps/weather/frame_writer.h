#pragma once

#include "apps/weather/frame_files.h"
#include "apps/weather/model.h"
#include "engine/grid/stepper.h"

namespace spillway {

/// Turns slabs of a model's state into frames of a NetCDF file.
class FrameWriter {
 public:
  /// `outputs` are numbers of the model's.
  FrameWriter(Job& job, const Model& model, std::vector<size_t> outputs);

  /// Submits the host task for one slab. All take turns of `order`. `times` is for a forecast, as in `Effort`.
  void submit(const SlabLook& slab, int64_t frame, double time, Turnstile& order, double times);

  FrameFiles& files() { return files_; }

 private:
  template <class Real>
  void write_slab(const Window& state, int64_t frame, Bytes workspace);

  const Model& model_;
  std::vector<size_t> outputs_;
  FrameFiles files_;
};

/// The outputs that `--variables` names; the usual ones if it is empty.
std::vector<size_t> choose_outputs(const ModelFacts& facts, const std::string& names);

}  // namespace spillway
