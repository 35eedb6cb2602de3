#pragma once

#include "apps/jobs/assimilate/observation_table.h"
#include "apps/jobs/compute/array_job.h"

namespace spillway::jobs {

/// How the observations that were used compare with an ensemble's mean. Each figure is NaN without any.
struct Departures {
  void add(const assimilation::Finding& found);
  Departures& operator+=(const Departures& other);

  double mean() const { return sum / static_cast<double>(count); }
  double rms() const { return std::sqrt(squares / static_cast<double>(count)); }
  /// The root of the members' mean variance at them.
  double spread() const { return std::sqrt(variances / static_cast<double>(count)); }

  int64_t count = 0;
  double sum = 0;
  double squares = 0;
  double variances = 0;
};

struct FieldDepartures {
  /// How many times as large those before are as the errors and the spread make likely.
  double excess() const { return std::sqrt(before.squares / (before.variances + error_variances)); }

  std::string variable;
  std::string units;
  Departures before{};
  Departures after{};
  double error_variances = 0;  ///< The sum over the observations.
};

/// Sums what a job's analyses find at their observations. That reaches the leader as one of the job's results, so a job
/// that resumes finds it again.
class DepartureTally final : public formats::ArrayWriter {
 public:
  /// `networks` has one for each analysis. It adds to `counts`.
  DepartureTally(Job& job, ArrayJob& work, std::vector<const assimilation::Network*> networks,
                 const std::vector<FieldDepartures>& fields, double gross_error, ObservationCounts& counts);

  assimilation::Analysis::FindingTaker taker(const ArrayJob::Sender& send, int64_t analysis, bool is_after) const;

  const std::vector<FieldDepartures>& of(size_t analysis) const { return found_[analysis]; }
  /// Over all analyses.
  std::vector<FieldDepartures> conclude() const;

  /// Throws `InputError` for an observation that is too exact for the arithmetic.
  void write(const Box& box, ConstBytes values) override;
  void commit() override {}

 private:
  /// At once, since a mistake in the table may well make the next forecast blow up.
  void warn_of_excess(const FieldDepartures& field);
  bool judge(const assimilation::Observation& observation, const assimilation::Finding& found,
             const std::string& variable);

  Job& job_;
  size_t result_;
  std::vector<const assimilation::Network*> networks_;
  std::vector<std::vector<FieldDepartures>> found_;
  double gross_error_;
  ObservationCounts& counts_;
  std::set<std::string> warned_of_;
  std::vector<bool> are_used_;  // In the present analysis.
};

}  // namespace spillway::jobs
