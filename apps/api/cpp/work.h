// How a job runs inside another program.
#pragma once

#include <csignal>

#include "apps/jobs/registry/summary.h"
#include "engine/system/thread.h"
#include "spillway/job.hpp"

namespace spillway {

struct detail::SummaryTree {
  static const SummaryTree& of(const Summary& summary) { return *summary.tree_; }

  io::Json tree;
  std::string text;
  std::shared_ptr<sys::File> answers;  ///< Of a prediction that keeps them.
};

Summary make_summary(io::Json tree, std::shared_ptr<sys::File> answers = nullptr);

using Work = std::function<Summary(jobs::Listener&, const StopFlag&)>;

Work command_work(const std::string& command, const Options& options);

/// Prints a job's notes on standard error, and a line of progress now and then.
class StandardErrorListener final : public jobs::Listener {
 public:
  void on_note(const std::string& text) override;
  void on_progress(const jobs::Progress& progress) override { on_note(progress.describe()); }
};

/// Threads that start while it lives get no signals but those of their own faults.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

/// Runs `body` on a new thread. A host's signal handlers would overrun the small stacks of oneDNN's kernels, and
/// what a job sets for its thread, in OpenMP, CUDA and HDF5, is not for the host's.
template <class Body>
auto start_apart(Body body) {
  const BlockedSignals blocked;
  return sys::start_async(std::move(body));
}

/// Runs it apart and waits, with progress on standard error.
Summary perform(const Work& work);

}  // namespace spillway
