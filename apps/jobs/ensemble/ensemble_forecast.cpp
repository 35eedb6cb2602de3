#include "apps/jobs/ensemble/ensemble_forecast.h"

#include "apps/jobs/ensemble/truths.h"

namespace spillway::jobs {
namespace {

class EnsembleForecast {
 public:
  EnsembleForecast(Job& job, const SimulateOptions& options)
      : ensemble_(job, options, options.members.value(), options.inputs()) {
    const models::ModelFacts& facts = ensemble_.members().facts();
    truths_ = find_truths(job, options, ensemble_.members(), ensemble_.outputs(), Timeline(options, facts).end());
    ensemble_.plan(options.steps ? std::vector<double>() : collect(truths_, &Truth::lead_seconds));
    const Timeline& timeline = ensemble_.timeline();
    if (truths_.empty()) truths_.push_back({ensemble_.outputs()[0], timeline.end() - facts.start_time, {}});

    std::map<int64_t, Stop> stops;
    for (int64_t frame = 0; frame < std::ssize(ensemble_.frame_steps()); ++frame)
      stops[ensemble_.frame_steps()[frame]].frame = frame;
    for (const Truth& truth : truths_) {
      EnsembleScores::Weight weight = ensemble_.area_weight();
      if (truth.covers) weight = [=](int64_t plane) { return truth.covers(plane) ? weight(plane) : 0; };
      stops[timeline.step_nearest(truth.lead_seconds)].scores.push_back(ensemble_.scores().plan(
          {facts.outputs[truth.output].name, truth.lead_seconds, truth.read != nullptr}, weight));
    }
    stops_.assign(stops.begin(), stops.end());
  }

  Outcome<EnsembleResult> run() {
    if (std::optional<Estimate> estimate = ensemble_.run(std::bind_front(&EnsembleForecast::submit, this)))
      return *estimate;
    EnsembleResult result{ensemble_.facts(), ensemble_.work().summary()};
    for (size_t number = 0; number < truths_.size(); ++number) result.scores.push_back(ensemble_.scores()[number]);
    return result;
  }

 private:
  /// What happens after a step at which all members meet.
  struct Stop {
    std::optional<int64_t> frame;
    std::vector<size_t> scores;  ///< They have the numbers of their truths.
  };

  static EnsembleScores::Truth reader_of(schedule::TaskQueue& queue, const Truth& truth) {
    if (!truth.read) return {};
    return [&](const Box& box) {
      expression::Piece piece(queue, box, ElementType::f64);
      const auto read = [&truth, part = Box(box.begin() + 1, box.end())](device::View<double> out) {
        truth.read(part, {out.data, static_cast<size_t>(volume_of(part))});
      };
      queue.on_host({"read truth", {.points = piece.elements()}}, read, piece.write<double>());
      return piece;
    };
  }

  void submit(expression::Evaluation& evaluation, const ArrayJob::Sender& send) {
    schedule::TaskQueue& queue = evaluation.queue();
    Ensemble states = ensemble_.begin(evaluation, {0, ensemble_.members().size()});
    const auto progress = ensemble_.progress(queue, states.size());
    EnsembleJob::repeat(queue, std::ssize(stops_), [&](int64_t turn) {
      const int64_t done = turn == 0 ? 0 : stops_[turn - 1].first;
      const Stop& stop = stops_[turn].second;
      std::vector<const FieldSampler*> fields =
          stop.frame ? ensemble_.frame_fields() : std::vector<const FieldSampler*>();
      const auto places = collect(stop.scores, [&](size_t score) {
        const FieldSampler* const field = &ensemble_.sampler(truths_[score].output);
        if (!contains(fields, field)) fields.push_back(field);
        return std::ranges::find(fields, field) - fields.begin();
      });
      auto sampled = states.advance(ensemble_.timeline(), {done, stops_[turn].first - done}, fields, progress);
      for (size_t i = 0; i < places.size(); ++i)
        ensemble_.scores().submit(evaluation, send, stop.scores[i], sampled[places[i]],
                                  reader_of(queue, truths_[stop.scores[i]]));
      if (stop.frame) ensemble_.frames().submit(evaluation, send, *stop.frame, std::move(sampled));
    });
  }

  EnsembleJob ensemble_;
  std::vector<Truth> truths_;
  std::vector<std::pair<int64_t, Stop>> stops_;  // By their steps.
};

}  // namespace

Outcome<EnsembleResult> forecast_ensemble(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  return run_resumably(options.job, [&] {
    options.require_consistent();
    Job job(options.job, listener, stop);
    return EnsembleForecast(job, options).run();
  });
}

}  // namespace spillway::jobs
