#pragma once

#include <deque>

#include "apps/jobs/simulate/series_writer.h"
#include "apps/jobs/simulate/timeline.h"

namespace spillway::jobs {

/// All of a run's files, each with frames at its own interval.
class Recorder {
 public:
  /// Without any series, nothing is saved.
  Recorder(Job& job, const models::Model& model, const std::vector<Series>& series, const Timeline& timeline);

  bool is_empty() const { return tracks_.empty(); }
  int64_t size() const { return std::ssize(tracks_); }
  /// Those of the main file that are whole, and known to be finite.
  int64_t sound_frames() const { return is_empty() ? 0 : tracks_[0].sound_frames.load(); }
  std::vector<std::string> other_files() const;

  bool writes_on_the_way() const;
  /// Of the frames that a run from `step` on writes.
  size_t bytes_after(int64_t step) const;
  /// Of those that earlier runs wrote.
  size_t sealed_bytes() const;

  /// Goes on from what a `Recording::sealer` gave after `step`.
  void restore(const CheckpointReader& file, const io::Json& saved, int64_t step);
  /// Makes the files from the frames that are sound.
  void publish();

  /// A forecast counts the frame at the end for all but the first.
  enum class Occasion : uint8_t { rehearsal, start, end };

  /// The frames that are submitted to one queue. Their tasks take turns of `order`.
  class Recording {
   public:
    Recording(Recorder& recorder, schedule::TaskQueue& queue, const grid::Slabs& slabs, schedule::Turnstile& order);

    /// Adds observers for the present state, unless it has been written.
    void observe_state(int64_t step, Occasion occasion, std::vector<grid::Observer>& observers);
    /// Adds those for the steps after `first` and up to `last`, but for the run's last.
    void observe_steps(int64_t first, int64_t last, std::vector<grid::Observer>& observers);
    /// Call it after the pass that had the observers.
    void finish_frames();
    bool has_new_frames() const { return has_new_frames_; }

    /// For a task: it counts the frames since the last call as sound, if they are from before the given step.
    std::function<void(int64_t)> approver();
    /// For the leader's task: it makes the frames so far durable, and describes them.
    std::function<io::Json()> sealer() const;

   private:
    struct Place {
      int64_t frames;
      int64_t last_step;
      std::vector<int64_t> unchecked_steps{};
      std::vector<SeriesWriter::Frame> unfinished{};
      SeriesWriter::Unwritten unwritten{};
    };

    grid::Observer observer(size_t track, int64_t step, double times);

    Recorder& recorder_;
    schedule::TaskQueue& queue_;
    const grid::Slabs& slabs_;
    schedule::Turnstile& order_;
    std::vector<Place> places_;  // For each track.
    bool has_new_frames_ = false;
  };

 private:
  struct Track {
    Series series;
    std::unique_ptr<SeriesWriter> writer;
    std::atomic<int64_t> sound_frames = 0;
    int64_t earlier_step = -1;  ///< That of the last frame of the run that this one resumes.
  };

  /// The key under which a checkpoint holds something of a track.
  static std::string key_of(const Track& track, const char* what);

  const Timeline& timeline_;
  bool leads_;
  int64_t first_step_ = 0;
  std::deque<Track> tracks_;
};

}  // namespace spillway::jobs
