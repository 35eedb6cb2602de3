#include "apps/jobs/assimilate/departures.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {

using assimilation::Finding;

void Departures::add(const Finding& found) {
  *this += {1, found.departure, found.departure * found.departure, found.spread * found.spread};
}

Departures& Departures::operator+=(const Departures& other) {
  return *this = {count + other.count, sum + other.sum, squares + other.squares, variances + other.variances};
}

DepartureTally::DepartureTally(Job& job, ArrayJob& work, std::vector<const assimilation::Network*> networks,
                               const std::vector<FieldDepartures>& fields, double gross_error,
                               ObservationCounts& counts)
    : job_(job),
      result_(work.announce({0}, ElementType::f64, *this)),
      networks_(std::move(networks)),
      found_(networks_.size(), fields),
      gross_error_(gross_error),
      counts_(counts) {}

/// A piece gets two more axes, for its analysis and for whether it is from after that.
assimilation::Analysis::FindingTaker DepartureTally::taker(const ArrayJob::Sender& send, int64_t analysis,
                                                           bool is_after) const {
  return [&send, result = result_, analysis, is_after](const expression::Piece& findings) {
    send(result, findings.moved_to({{analysis, 1}, {is_after ? 1 : 0, 1}, findings.box()[0], findings.box()[1]}));
  };
}

bool DepartureTally::judge(const assimilation::Observation& observation, const Finding& found,
                           const std::string& variable) {
  // The square of this ratio multiplies the rounding of a double.
  constexpr double kMostSpreadForSd = 1e5;
  const Finding::Verdict verdict = found.verdict(observation.sd, gross_error_);
  ++*std::array{&counts_.used, &counts_.over_gaps, &counts_.gross_errors}[static_cast<size_t>(verdict)];
  if (verdict != Finding::Verdict::used) return false;
  if (found.spread > kMostSpreadForSd * observation.sd) {
    refuse(
        "an observation of {} has an sd of {:g} where the members' spread is {:g}, which is too exact to compute with; "
        "give it at least {:.1g}",
        variable, observation.sd, found.spread, 2 * found.spread / kMostSpreadForSd);
  }
  return true;
}

void DepartureTally::write(const Box& box, ConstBytes values) {
  if (job_.options().is_dry()) return;
  const assimilation::Network& network = *networks_[box[0].first];
  const bool is_after = box[1].first == 1;
  are_used_.resize(network.size());
  for (int64_t one = box[2].first; one < box[2].end(); ++one) {
    const Finding& found = reinterpret_cast<const Finding*>(values.data())[one - box[2].first];
    FieldDepartures& field = found_[box[0].first][network[one].field];
    if (!is_after) are_used_[one] = judge(network[one], found, field.variable);
    if (!are_used_[one]) continue;
    (is_after ? field.after : field.before).add(found);
    if (!is_after) field.error_variances += network[one].sd * network[one].sd;
  }
  if (is_after || box[2].end() < network.size()) return;
  for (const FieldDepartures& field : found_[box[0].first]) warn_of_excess(field);
}

void DepartureTally::warn_of_excess(const FieldDepartures& field) {
  constexpr double kMostLikely = 20;
  if (!(field.excess() > kMostLikely) || !warned_of_.insert(field.variable).second) return;
  job_.reporter().note(fmt::format(
      "the observations of {} depart {:.0f} times as far as their errors and the spread make likely; see that they are "
      "in its units{}, and consider ``gross-error`` and ``na-values``",
      field.variable, field.excess(), field.units.empty() ? "" : " (" + field.units + ")"));
}

std::vector<FieldDepartures> DepartureTally::conclude() const {
  std::vector<FieldDepartures> all = found_[0];
  for (const std::vector<FieldDepartures>& analysis : std::span(found_).subspan(1)) {
    for (size_t field = 0; field < all.size(); ++field) {
      all[field].before += analysis[field].before;
      all[field].after += analysis[field].after;
      all[field].error_variances += analysis[field].error_variances;
    }
  }
  if (counts_.used == 0 && job_.leads())
    job_.reporter().note("no observation was used, so only ``inflation`` has changed the members");
  return all;
}

}  // namespace spillway::jobs
