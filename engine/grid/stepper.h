#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "engine/grid/skew.h"
#include "engine/grid/territory.h"
#include "engine/schedule/task_queue.h"

namespace spillway::grid {

/// One slab of the state, with its halo, for a host task to read.
class SlabLook {
 public:
  using Body = std::function<void(const Window&, Bytes workspace)>;

  /// `neighbours` begins with the slab itself, and `reads` has an access for each.
  SlabLook(schedule::TaskQueue& queue, const Slabs& slabs, std::vector<int64_t> neighbours,
           std::vector<schedule::Access> reads)
      : queue_(queue), slabs_(slabs), neighbours_(std::move(neighbours)), reads_(std::move(reads)) {}

  int64_t number() const { return neighbours_[0]; }
  Range planes() const { return slabs_.planes(number()); }
  /// With `order`, the task takes a turn of it. Returns the workspace.
  schedule::Tile on_host(schedule::TaskLabel label, Body body, schedule::Turnstile* order = nullptr,
                         size_t workspace_bytes = 0) const;

 private:
  schedule::TaskQueue& queue_;
  const Slabs& slabs_;
  std::vector<int64_t> neighbours_;
  std::vector<schedule::Access> reads_;
};

/// Is shown each of the rank's slabs as it stands after a step, while a pass has it at hand.
struct Observer {
  int64_t after_step;
  std::function<void(const SlabLook&)> look;
};

/// The first value that was not finite.
struct BlowUp {
  int64_t step;  ///< Counted from 1.
  int variable;
  int64_t plane;
  int64_t row;
  int64_t column;
};

/// How many times as large its largest task is as that of a usual stage, which has two inputs.
size_t task_bulk_of(const Scheme& scheme);

/// Some planes of a scheme's first state, laid out as a slab is.
void write_first_state(const Scheme& scheme, Range planes, Bytes slab);

/// Submits a scheme's steps in wavefront order. Each stage makes a new level of slabs, which are released as soon
/// as their last reader is submitted, so only a pass's last level is ever worth spilling. Each rank steps its
/// own territory, and all make the same calls.
class Stepper {
 public:
  /// `scheme` and `slabs` outlive the queue's tasks.
  Stepper(schedule::TaskQueue& queue, const Scheme& scheme, const Slabs& slabs, const Skew& skew);

  /// Fills `out` with the lines of some planes, as `pack_lines` left them.
  using LineSource = std::function<void(Range planes, Bytes out)>;
  /// Replaces the first state by one from after `steps_done` steps.
  void restore(int64_t steps_done, const LineSource& source);

  /// Submits a host task for each slab in order, which hands its lines to the leader's `sink` without ghost cells or
  /// padding.
  void pack_lines(const char* name, schedule::Turnstile& order, const std::function<void(ConstBytes)>& sink);

  /// A slab of the present state, between passes. Whoever replaces it fills its ghost cells too.
  schedule::Tile& slab(int64_t number) { return levels_[0].slabs.at(number).tile; }

  int64_t steps_done() const { return steps_done_; }

  /// Takes a step of each length. Without any, it only shows the present state to the observers.
  void submit_pass(std::span<const double> step_lengths, const std::vector<Observer>& observers = {});

  /// Brings the state to the device, so that the first step need not.
  void place_on_device();

  /// Tells the leader's `receiver`, in a host task, about the steps since the last call. They must be under
  /// `kMostWatchedLevels`.
  void report_blow_up(schedule::Turnstile& order, std::function<void(const std::optional<BlowUp>&)> receiver);
  static constexpr int64_t kMostWatchedLevels = 65535;

 private:
  struct Slab {
    schedule::Tile tile;
    std::optional<int64_t> reads_left{};
  };
  /// One level's reading of another.
  struct Link {
    int64_t level;
    int64_t halo;
  };
  struct Level {
    std::unordered_map<int64_t, Slab> slabs{};
    std::vector<const Observer*> observers{};
    std::vector<Link> inputs{};
    std::vector<Link> readers{};
    int64_t stages_done = 0;  ///< In this pass.
    int64_t depth = 0;        ///< How many planes beyond the territory it needs.
    int64_t reach = 0;        ///< How many slabs of the first level one of its own depends on, to either side.
  };
  /// The order in which a pass takes the slabs.
  struct Course {
    Range slabs;
    bool is_reversed = false;
    /// Round a whole ring each level starts as much further on as it reaches, and ends with the slabs that it left out:
    /// the seam.
    bool is_ring = false;
  };

  int64_t last_level() const { return std::ssize(levels_) - 1; }
  void lay_out_levels(int64_t steps, const std::vector<Observer>& observers);
  void add_level(int64_t stages_done);
  Course choose_course() const;
  /// The reach of what is done with a level: the next one, and looks at it.
  int64_t reach_after(int64_t level) const;
  /// By how many slabs that follows the work on the first level.
  int64_t lag_of(const Course& course, int64_t level) const;
  /// The levels that go over a run of slabs together.
  std::vector<Range> groups_of_levels() const;
  void exchange_halos();
  /// The planes of a slab that a level has.
  Range planes_of(int64_t level, int64_t slab) const { return territory_.planes_within(levels_[level].depth, slab); }
  /// Those that a level has any planes of.
  std::vector<int64_t> neighbours_in(int64_t level, int64_t slab, int64_t halo) const;
  std::vector<schedule::Access> reads_of(int64_t level, std::span<const int64_t> slabs) const;
  void show_to_observers(int64_t level, int64_t slab) const;
  /// An alarm tells only so many stages of a step apart.
  int64_t watched_stages() const { return std::min(scheme_.stages(), 4); }
  Alarm::Code watched_level(int64_t level) const;
  void submit_group(const Course& course, Range fronts, Range levels, std::span<const double> step_lengths);
  void submit_stage(int64_t level, int64_t slab, std::span<const double> step_lengths);
  void submit_relays(int64_t level, const std::vector<int64_t>& slabs, std::span<const double> step_lengths);
  void submit_relay(int64_t level, const std::vector<int64_t>& run, std::span<const double> step_lengths);
  int64_t count_readers(int64_t level, int64_t slab) const;
  void count_read(int64_t level, int64_t slab);
  void reset_alarm();

  schedule::TaskQueue& queue_;
  const Scheme& scheme_;
  const Slabs& slabs_;
  Territory territory_;
  Skew skew_;
  std::vector<Stage> stages_;
  schedule::Tile constants_;
  schedule::Tile alarm_;
  std::vector<Level> levels_;
  int64_t steps_done_ = 0;
  int64_t steps_reported_ = 0;
};

}  // namespace spillway::grid
