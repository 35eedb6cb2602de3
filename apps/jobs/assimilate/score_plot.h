#pragma once

#include "apps/jobs/common/job.h"
#include "engine/system/output_lock.h"

namespace spillway::jobs {

/// A picture of a few scores over the cycles of an experiment. It does nothing without a path.
class ScorePlot {
 public:
  struct Curve {
    std::string name;
    std::vector<double> values;  ///< One for each cycle.
  };

  /// Throws `InputError` if a file is in the way.
  ScorePlot(Job& job, const std::string& path, const std::vector<std::string>& inputs);

  /// Takes up to three curves.
  void draw(const std::string& title, const std::string& units, const std::vector<Curve>& curves);

 private:
  std::unique_ptr<sys::OutputLock> lock_;
  std::optional<sys::OutputFile> output_;
};

}  // namespace spillway::jobs
