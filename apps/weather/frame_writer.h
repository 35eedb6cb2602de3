#pragma once

#include "apps/weather/model.h"
#include "engine/grid/stepper.h"

namespace spillway {

/// Turns slabs of a model's state into frames of a NetCDF file.
class FrameWriter {
 public:
  /// `outputs` are numbers of the model's.
  FrameWriter(const std::filesystem::path& path, const Model& model, std::vector<size_t> outputs, Traffic& traffic);

  /// Submits the host task for one slab. All take turns of `order`.
  void submit(const SlabLook& slab, int64_t frame, double time, Turnstile& order);

  void commit(int64_t frames) { file_.commit(frames); }

 private:
  template <class Real>
  void write_slab(const Window& state, int64_t frame, Bytes workspace);

  const Model& model_;
  std::vector<size_t> outputs_;
  NetcdfWriter file_;
};

/// The outputs that `--variables` names; the usual ones if it is empty.
std::vector<size_t> choose_outputs(const ModelFacts& facts, const std::string& names);

}  // namespace spillway
