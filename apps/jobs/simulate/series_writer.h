#pragma once

#include "apps/jobs/simulate/frame_files.h"
#include "apps/jobs/simulate/series.h"
#include "engine/grid/stepper.h"

namespace spillway::jobs {

/// The tasks that turn slabs of a model's state into the frames of one file. Each rank samples its own slabs in pieces,
/// and the leader writes those.
class SeriesWriter {
 public:
  SeriesWriter(const SeriesWriter&) = delete;
  SeriesWriter& operator=(const SeriesWriter&) = delete;
  virtual ~SeriesWriter() = default;

  struct Frame {
    int64_t number;
    double time;
    double times;  ///< For a forecast, as in `Effort`.
  };
  /// Pieces that a rank has sampled and the leader has yet to write, by frame, slab and piece.
  using Unwritten = std::map<std::tuple<int64_t, int64_t, size_t>, schedule::Tile>;

  /// Submits the host tasks for one slab. The leader's take turns of `order`, and the others' add to `unwritten`.
  void submit(const grid::SlabLook& slab, const Frame& frame, schedule::Turnstile& order, Unwritten& unwritten);
  /// Has the leader write the other ranks' slabs, and end the frame. It waits for the end of a pass, so that they need
  /// not wait for it.
  void submit_rest(schedule::TaskQueue& queue, const grid::Slabs& slabs, const Frame& frame, schedule::Turnstile& order,
                   Unwritten& unwritten);

  FrameFiles& files() { return files_; }

 protected:
  /// Adds the model's title, attributes and clock to `layout`.
  SeriesWriter(Job& job, const models::Model& model, const std::string& series, formats::FrameLayout layout);

  const models::Model& model() const { return model_; }
  /// The axis of the grid along which heights count, or whichever comes first in the file.
  grid::Axis upward() const { return model_.facts().dimensions[0].axis; }

 private:
  virtual size_t piece_count() const = 0;
  /// Zero where the planes have no part in it.
  virtual size_t piece_bytes(size_t piece, Range planes) const = 0;
  virtual void sample(size_t piece, const grid::Window& state, Bytes values) const = 0;
  virtual void write(size_t piece, int64_t frame, Range planes, ConstBytes values) = 0;
  virtual void end_frame(int64_t /*frame*/) {}

  const models::Model& model_;
  bool leads_;
  FrameFiles files_;
};

std::unique_ptr<SeriesWriter> make_field_writer(Job& job, const models::Model& model, const Series& series);
std::unique_ptr<SeriesWriter> make_statistics_writer(Job& job, const models::Model& model);

}  // namespace spillway::jobs
