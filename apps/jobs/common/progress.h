#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "engine/core/units.h"
#include "engine/memory/host.h"

namespace spillway::jobs {

/// How far a job has come.
struct Progress {
  /// " 42%  3100 samples/s  12 s left  RAM 31.0 MiB"
  std::string describe() const;
  /// The same after a bar.
  std::string draw() const;

  int64_t done;
  int64_t total;     ///< 0 where it is not known.
  const char* unit;  ///< "bytes" are shown in MiB and the like.
  double rate;       ///< Units in a second.
  std::string detail;
};

/// Gets a job's events, one at a time but from any thread. This one ignores them.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Something that the user should know. Its options are not yet spelt.
  virtual void on_note(const std::string& /*text*/) {}
  virtual void on_progress(const Progress& /*progress*/) {}
  virtual void on_progress_end() {}
  /// How long to wait between two calls of `on_progress`.
  virtual double seconds_between_progress() const { return 15; }
};

/// A job's way to its listener. Any thread may call it.
class Reporter {
 public:
  Reporter(Listener& listener, bool quiet) : listener_(listener), quiet_(quiet) {}
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter() { end_progress(); }

  void note(const std::string& line);

  /// Starts the clock from which rates and the time left are reckoned.
  void begin_progress(int64_t done_before = 0);
  /// `detail` is called only when the listener is due an event.
  void show_progress(int64_t done, int64_t total, const char* unit, const std::function<std::string()>& detail);
  void end_progress();

  /// From now on, shows the phases that are metered on `host`, which must not outlive this.
  void watch(memory::Host& host);

 private:
  Listener& listener_;
  bool quiet_;
  std::mutex mutex_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_shown_ = began_;
  int64_t done_before_ = 0;
};

}  // namespace spillway::jobs
