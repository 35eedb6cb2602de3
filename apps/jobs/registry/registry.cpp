#include "apps/jobs/registry/registry.h"

#include "apps/jobs/common/dry_run.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

template <class Result>
JobResult as_job_result(Result result) {
  return result;
}

template <class Result>
JobResult as_job_result(Outcome<Result> outcome) {
  return std::visit([](auto& held) { return JobResult(std::move(held)); }, outcome);
}

template <class Options, auto kJob>
struct RequestOf final : RequestFor<Options> {
  RequestOf() { this->options.declare(this->table); }

  JobResult run(Listener& listener, const StopFlag& stop) override {
    Options& own = this->options;
    own.job.course = this->table.given_course();
    if (!own.job.is_dry()) return as_job_result(kJob(own, listener, stop));
    return dry_run(own.job, listener, [&](const JobOptions& job, Listener& notes) {
      Options varied = own;
      varied.job = job;
      return std::get<Estimate>(as_job_result(kJob(varied, notes, stop)));
    });
  }
};

template <class Options, auto kJob>
std::unique_ptr<Request> make_request() {
  return std::make_unique<RequestOf<Options, kJob>>();
}

JobResult run_simulate(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  return options.members ? as_job_result(forecast_ensemble(options, listener, stop))
                         : as_job_result(simulate(options, listener, stop));
}

JobResult run_assimilate(const AssimilateOptions& options, Listener& listener, const StopFlag& stop) {
  using Kind = AssimilateOptions::Kind;
  options.require_fitting_options();
  if (options.kind() == Kind::lorenz) return as_job_result(cycle_lorenz(options, listener, stop));
  return as_job_result((options.kind() == Kind::files ? analyse_files : cycle_on_sphere)(options, listener, stop));
}

Diagnosis run_doctor(const DoctorOptions& options, Listener& /*listener*/, const StopFlag& stop) {
  return diagnose(options, stop);
}

}  // namespace

const std::vector<JobKind>& job_kinds() {
  static const std::vector<JobKind> all{
      {"train", make_request<TrainOptions, train>, true},
      {"predict", make_request<PredictOptions, predict>},
      {"export", make_request<ExportOptions, export_model>},
      {"simulate", make_request<SimulateOptions, run_simulate>, true},
      {"assimilate", make_request<AssimilateOptions, run_assimilate>, true},
      {"render", make_request<RenderOptions, render>},
      {"info", make_request<InfoOptions, info>},
      {"stats", make_request<StatsOptions, stats>},
      {"convert", make_request<ConvertOptions, convert>, true},
      {"compute", make_request<ComputeOptions, compute>, true},
      {"doctor", make_request<DoctorOptions, run_doctor>},
  };
  return all;
}

const JobKind& job_kind(const std::string& name) {
  std::vector<std::string> names;
  for (const JobKind& kind : job_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  refuse("'{}' is not a command; {}they are {}", name, suggest(name, names), list_names(names));
}

}  // namespace spillway::jobs
