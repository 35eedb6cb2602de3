// Every job by its name, for front ends that are given names.
#pragma once

#include "apps/jobs/assimilate/assimilate.h"
#include "apps/jobs/compute/commands.h"
#include "apps/jobs/compute/info.h"
#include "apps/jobs/doctor/doctor.h"
#include "apps/jobs/ensemble/ensemble_forecast.h"
#include "apps/jobs/render/render.h"
#include "apps/jobs/simulate/simulate.h"
#include "apps/jobs/train/export.h"
#include "apps/jobs/train/predict.h"
#include "apps/jobs/train/train.h"

namespace spillway::jobs {

using JobResult = std::variant<TrainResult, PredictResult, ExportResult, SimulateResult, EnsembleResult, AnalysisResult,
                               LorenzResult, RenderResult, InfoResult, StatsResult, ComputeResult, Diagnosis, Estimate>;

/// The typed options of one job, with the table that sets them from text.
class Request {
 public:
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

  /// Those that every job has.
  virtual JobOptions& common() = 0;
  /// A dry run gives an `Estimate`.
  virtual JobResult run(Listener& listener, const StopFlag& stop) = 0;

  OptionTable table;
};

template <class Options>
struct RequestFor : Request {
  // NOLINTNEXTLINE(portability-template-virtual-member-function): it is valid for any job's options.
  JobOptions& common() final { return options.job; }

  Options options;
};

struct JobKind {
  std::string name;
  std::unique_ptr<Request> (*make_request)();
  bool is_distributed = false;  ///< Several ranks can share it.
};

const std::vector<JobKind>& job_kinds();

/// Throws `InputError` if there is none.
const JobKind& job_kind(const std::string& name);

}  // namespace spillway::jobs
