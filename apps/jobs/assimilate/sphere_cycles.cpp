// Forecasts and analyses by turns, with shallow water on the sphere.
#include "apps/jobs/assimilate/assimilate.h"
#include "apps/jobs/assimilate/earth.h"
#include "apps/jobs/assimilate/score_plot.h"
#include "apps/models/weather/sphere/water_stencil.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using assimilation::Observation;

constexpr size_t kHeight = 0;  // Among the variables of the state, and among the model's outputs.

AssimilateOptions with_defaults(AssimilateOptions options) {
  options.take_picture_for_plot();
  options.members = options.members.value_or(20);
  options.cycles = options.cycles.value_or(20);
  options.spin_up = options.spin_up.value_or(*options.cycles / 2);
  options.every = options.every.value_or(6 * 3600);
  options.until = *options.every * static_cast<double>(*options.cycles);
  options.require_consistent();
  return options;
}

/// The state's own grids: the winds lie on the western and the southern faces of the cells.
std::vector<FieldGrid> staggered_grids(const models::ModelFacts& facts, const AssimilateOptions& options) {
  const auto shifted = [&](size_t dimension, bool is_on_faces) -> labels::Coordinate {
    const models::ModelFacts::Dimension& along = facts.dimensions[dimension];
    const double shift = is_on_faces ? (along.centre(1) - along.centre(0)) / 2 : 0;
    return {along.quantity.name, {dimension + 1}, {{along.cells}, ElementType::f64, [=](int64_t cell) {
                                                     return along.centre(cell) - shift;
                                                   }}};
  };
  std::vector<FieldGrid> grids;
  for (int variable = 0; variable < models::sphere::kMovingVariables; ++variable) {
    labels::Labels labels{
        {{"member"}, {"lat"}, {"lon"}},
        {shifted(0, variable == models::sphere::kNorthward), shifted(1, variable == models::sphere::kEastward)}};
    labels.attributes.set_text("units", facts.outputs[variable].units);
    if (!options.init.empty())
      labels.coordinates.push_back({"pressure", {}, labels::Values::of({options.level.value_or(500)})});
    grids.emplace_back(facts.state_names[variable],
                       Shape{options.members.value(), facts.dimensions[0].cells, facts.dimensions[1].cells}, labels,
                       true, 0);
  }
  return grids;
}

std::vector<Observation> random_stations(const FieldGrid& heights, const AssimilateOptions& options) {
  const RandomStream random = RandomStream(options.job.seed, Purpose::observations).branch(0);
  std::vector<Observation> stations(options.stations.value(), {{}, 0, options.sd.value_or(10), {}, kHeight});
  for (size_t one = 0; one < stations.size(); ++one) {
    const double latitude = std::asin(2.0 * random.uniform(2 * one) - 1) / kRadiansInDegree;
    heights.locate({{latitude, 360.0 * random.uniform(2 * one + 1)}}, stations[one]);
  }
  return stations;
}

class SphereCycles {
 public:
  SphereCycles(Job& job, const AssimilateOptions& options)
      : job_(job),
        options_(options),
        members_(options.members.value()),
        cycles_(options.cycles.value()),
        is_twin_(options.stations.has_value()),
        plot_(job, options.plot, inputs()),
        ensemble_(job, options, members_ + (is_twin_ ? 1 : 0), inputs()),
        grids_(staggered_grids(ensemble_.members().facts(), options)) {
    ensemble_.plan({});
    if (std::ssize(ensemble_.frame_steps()) != cycles_ + 1) refuse("``every`` is shorter than ``dt``; lengthen it");
    const assimilation::Localization localization(grids_[0].radius_of(options.radius.value_or(Distance())), INFINITY,
                                                  kEarthRadius);
    fields_ = collect(grids_, [&](const FieldGrid& grid) { return grid.field(localization); });
    for (std::vector<Observation>& own : find_observations()) networks_.emplace_back(std::move(own), localization);
    std::vector<const assimilation::Network*> each_cycle;
    for (int64_t cycle = 0; cycle < cycles_; ++cycle) {
      each_cycle.push_back(&network_of(cycle));
      for (int kind = 0; is_twin_ && kind < 2; ++kind)
        ensemble_.scores().plan({"height", 0, true}, ensemble_.area_weight());
    }
    const auto& outputs = ensemble_.members().facts().outputs;
    tally_.emplace(job, ensemble_.work(), std::move(each_cycle),
                   collect(std::span(outputs).first(grids_.size()),
                           [](const formats::Quantity& one) {
                             return FieldDepartures{one.name, one.units};
                           }),
                   options.analysis().gross_error, counts_);
  }

  Outcome<AnalysisResult> run() {
    const auto describe = [this](RunIdentity& identity) {
      if (!is_twin_) identity.add_array("``obs``", {options_.observations});
    };
    if (std::optional<Estimate> estimate = ensemble_.run(std::bind_front(&SphereCycles::submit, this), describe))
      return *estimate;
    AnalysisResult result{ensemble_.work().summary(), members_,          counts_,
                          tally_.value().conclude(),  ensemble_.facts(), {},
                          options_.spin_up.value()};
    for (int64_t cycle = 0; cycle < cycles_; ++cycle) {
      Cycle& own = result.cycles.emplace_back(
          Cycle{ensemble_.timeline().time_after(ensemble_.frame_steps()[cycle + 1]), tally_->of(cycle)[kHeight]});
      if (!is_twin_) continue;
      const EnsembleScore score = ensemble_.scores()[2 * cycle];
      own.score = {score.rmse, score.spread, score.crps, ensemble_.scores()[2 * cycle + 1].rmse};
    }
    if (is_twin_) result.score = mean_score(std::span(result.cycles).subspan(result.spin_up));
    draw(result.cycles);
    return result;
  }

 private:
  std::vector<std::string> inputs() const {
    std::vector<std::string> paths = options_.inputs();
    if (!is_twin_) paths.push_back(options_.observations);
    return paths;
  }

  const assimilation::Network& network_of(int64_t cycle) const { return networks_[is_twin_ ? 0 : cycle]; }

  /// Each of a table's goes to the analysis that is nearest in time, and its height is counted as the state's are.
  std::vector<std::vector<Observation>> find_observations() {
    const models::ModelFacts& facts = ensemble_.members().facts();
    if (is_twin_) {
      counts_.rows = options_.stations.value() * cycles_;
      stations_ = {job_.host().ram, *options_.stations * assimilation::Network::kBytesEach,
                   "this number of ``stations``"};
      std::vector<std::vector<Observation>> one(1);
      one[0] = random_stations(grids_[kHeight], options_);
      return one;
    }
    const double every = options_.every.value();
    const auto taker_of = [&](double time) -> std::optional<size_t> {
      const double elapsed = time - facts.date_of_zero();
      const double nearest = std::clamp(std::ceil(elapsed / every - 0.5), 1.0, static_cast<double>(cycles_));
      const double lateness = elapsed - nearest * every;
      // One that is halfway between two analyses belongs to the earlier.
      const bool is_within =
          options_.window ? std::abs(lateness) <= *options_.window : lateness > -every / 2 && lateness <= every / 2;
      return is_within ? std::optional(static_cast<size_t>(nearest) - 1) : std::nullopt;
    };
    ObservationTable::Cycles cycles{static_cast<size_t>(cycles_), {"time", {}, labels::Values::of({0})}, taker_of};
    cycles.clock.attributes.set_text("units", "seconds since " + labels::format_date(facts.date_of_zero()));
    auto found = table_.emplace(job_, options_).read(grids_, counts_, &cycles);
    for (std::vector<Observation>& own : found) {
      for (Observation& one : own) one.value -= one.field == kHeight ? facts.mean_level.value() : 0;
    }
    return found;
  }

  void analyse(expression::Evaluation& evaluation, const ArrayJob::Sender& send, int64_t cycle, Ensemble& states,
               Ensemble& truth) {
    assimilation::Analysis analysis(evaluation.queue(), network_of(cycle), fields_, options_.analysis(),
                                    {evaluation.tile_elements(), evaluation.room_bytes(), job_.host().threads});
    if (is_twin_) {
      analysis.draw_errors(RandomStream(options_.job.seed, Purpose::observations).branch(cycle + 1));
      analysis.observe_truth(kHeight, std::bind_front(&Ensemble::read, &truth, kHeight));
    }
    for (int field = 0; field < std::ssize(fields_); ++field)
      analysis.observe(field, std::bind_front(&Ensemble::read, &states, field));
    analysis.compare_background(tally_.value().taker(send, cycle, false));
    for (int field = 0; field < std::ssize(fields_); ++field)
      analysis.transform(field, std::bind_front(&Ensemble::read, &states, field),
                         std::bind_front(&Ensemble::write, &states, field));
    analysis.compare_analysis(tally_.value().taker(send, cycle, true));
  }

  /// A twin experiment also steps its truth, and the same members without any analysis.
  void submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send) {
    const Timeline& timeline = ensemble_.timeline();
    Ensemble states = ensemble_.begin(evaluation, {0, members_});
    Ensemble truth = ensemble_.begin(evaluation, {members_, is_twin_ ? 1 : 0});
    Ensemble free = ensemble_.begin(evaluation, {0, is_twin_ ? members_ : 0});
    const auto progress = ensemble_.progress(evaluation.queue(), states.size() + truth.size() + free.size());
    const FieldSampler* const height = &ensemble_.sampler(kHeight);
    std::vector<const FieldSampler*> fields = ensemble_.frame_fields();
    ensemble_.frames().submit(evaluation, send, 0, states.advance(timeline, {}, fields));
    if (is_twin_ && !contains(fields, height)) fields.push_back(height);
    EnsembleJob::repeat(evaluation.queue(), cycles_, [&](int64_t cycle) {
      const int64_t done = ensemble_.frame_steps()[cycle];
      const Range steps{done, ensemble_.frame_steps()[cycle + 1] - done};
      auto real = truth.advance(timeline, steps, {height}, progress);
      const auto score = [&](int64_t number, expression::PieceGrid& heights) {
        ensemble_.scores().submit(evaluation, send, number, heights, [&](const Box& box) { return real[0].get(box); });
      };
      if (is_twin_) score(2 * cycle + 1, free.advance(timeline, steps, {height}, progress)[0]);
      states.advance(timeline, steps, {}, progress);
      analyse(evaluation, send, cycle, states, truth);
      auto sampled = states.advance(timeline, {steps.end(), 0}, fields);
      if (is_twin_) score(2 * cycle, sampled[std::ranges::find(fields, height) - fields.begin()]);
      ensemble_.frames().submit(evaluation, send, cycle + 1, std::move(sampled));
    });
  }

  static TwinScore mean_score(std::span<const Cycle> cycles) {
    const auto mean = [&](auto figure) {
      double sum = 0;
      for (const Cycle& cycle : cycles) sum += std::optional(std::invoke(figure, cycle.score.value())).value();
      return sum / static_cast<double>(cycles.size());
    };
    return {mean(&TwinScore::rmse), mean(&TwinScore::spread), mean(&TwinScore::crps), mean(&TwinScore::free_rmse)};
  }

  void draw(const std::vector<Cycle>& cycles) {
    const auto curve = [&](const char* name, double (*figure)(const Cycle&)) {
      return ScorePlot::Curve{name, collect(cycles, figure)};
    };
    const std::string title = fmt::format("Height in {}, with {} members", options_.name, members_);
    if (is_twin_) {
      return plot_.draw(
          title, "m",
          {curve("error", [](const Cycle& one) { return one.score.value().rmse; }),
           curve("spread", [](const Cycle& one) { return one.score.value().spread; }),
           curve("error without analyses", [](const Cycle& one) { return one.score.value().free_rmse.value(); })});
    }
    plot_.draw(title, "m",
               {curve("departures after", [](const Cycle& one) { return one.heights.after.rms(); }),
                curve("spread", [](const Cycle& one) { return one.heights.after.spread(); }),
                curve("departures before", [](const Cycle& one) { return one.heights.before.rms(); })});
  }

  Job& job_;
  const AssimilateOptions& options_;
  int64_t members_;
  int64_t cycles_;
  bool is_twin_;
  ScorePlot plot_;
  EnsembleJob ensemble_;
  std::vector<FieldGrid> grids_;
  std::vector<assimilation::Field> fields_;
  std::optional<ObservationTable> table_;
  memory::Reservation stations_;
  ObservationCounts counts_;
  std::deque<assimilation::Network> networks_;  // A twin experiment has one for all its cycles.
  std::optional<DepartureTally> tally_;
};

}  // namespace

Outcome<AnalysisResult> cycle_on_sphere(const AssimilateOptions& given, Listener& listener, const StopFlag& stop) {
  const AssimilateOptions options = with_defaults(given);
  return run_resumably(options.job, [&] {
    Job job(options.job, listener, stop);
    return SphereCycles(job, options).run();
  });
}

}  // namespace spillway::jobs
