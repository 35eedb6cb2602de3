// Twin experiments with Lorenz's models: one run is the truth, and a filter sees it through noisy observations.
#include "apps/jobs/assimilate/assimilate.h"
#include "apps/jobs/assimilate/score_plot.h"
#include "apps/jobs/compute/commands.h"
#include "apps/models/lorenz/lorenz.h"
#include "apps/models/lorenz/small_filters.h"
#include "datasets/formats/flat_writer.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Piece;

AssimilateOptions with_lorenz_defaults(AssimilateOptions options) {
  constexpr int64_t kMostWithCovariance = 1000;
  const bool is_1963 = options.name == "lorenz63";
  if (is_1963 && options.size) refuse("lorenz63 has three variables; leave out ``size``");
  if (options.radius && options.radius->unit != Distance::Unit::own)
    refuse("``radius`` counts variables here; give a bare number");
  options.size = options.size.value_or(is_1963 ? 3 : 40);
  if (options.method > Filter::etkf && options.size > kMostWithCovariance)
    refuse("this method holds a whole covariance, and takes a ``size`` of at most {}", kMostWithCovariance);
  options.members = options.members.value_or(options.method == Filter::particle ? 800 : 20);
  options.cycles = options.cycles.value_or(1000);
  const int64_t usual_spin_up = is_1963 ? 64 : 400;
  options.spin_up = options.spin_up.value_or(options.cycles > usual_spin_up ? usual_spin_up : *options.cycles / 2);
  options.sd = options.sd.value_or(is_1963 ? std::numbers::sqrt2 : 1);
  options.stride = options.stride.value_or(1);
  options.inflation = options.inflation.value_or(1.04);
  options.radius = options.radius.value_or(options.method == Filter::letkf && !is_1963 ? Distance{7.28} : Distance());
  options.take_picture_for_plot();
  return options;
}

/// The error of the weighted mean, and the spread. Without weights, all members count alike.
std::array<double, 2> score_of(std::span<const double> members, std::span<const double> truth,
                               std::span<const double> log_weights) {
  const size_t count = members.size() / truth.size();
  std::vector<double> weights(count, 1 / static_cast<double>(count));
  for (size_t member = 0; member < log_weights.size(); ++member) weights[member] = std::exp(log_weights[member]);
  double errors = 0;
  double variances = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    double mean = 0;
    for (size_t member = 0; member < count; ++member) mean += weights[member] * members[member * truth.size() + i];
    errors += std::pow(mean - truth[i], 2);
    for (size_t member = 0; member < count; ++member)
      variances += weights[member] * std::pow(members[member * truth.size() + i] - mean, 2);
  }
  const double unbiased = std::max(1e-10, 1 - std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0));
  const auto size = static_cast<double>(truth.size());
  return {std::sqrt(errors / size), std::sqrt(variances / unbiased / size)};
}

class LorenzTwin {
 public:
  LorenzTwin(Job& job, const AssimilateOptions& options)
      : job_(job),
        options_(options),
        model_{options.name == "lorenz63" ? models::Lorenz::Kind::of_1963 : models::Lorenz::Kind::of_1996},
        members_(options.members.value()),
        size_(options.size.value()),
        cycles_(options.cycles.value()),
        plot_(job, options.plot, {}),
        held_(job.host().ram, cycles_ * 4 * sizeof(double) + size_ * assimilation::Network::kBytesEach,
              "this number of ``cycles``"),
        scores_(2 * cycles_),
        keeper_({cycles_, 2}, ElementType::f64, formats::FlatWriter::into(std::as_writable_bytes(std::span(scores_)))),
        work_(job, {}, members_ * size_ * sizeof(double)),
        field_{{members_, size_}, {1}, 1, [this](const Shape& index) { return place_of(index[1]); }},
        network_(observed_places(), {options.radius.value().amount, INFINITY, ring_radius()}) {
    if (!options.job.out.empty()) job.claim_output(target_.emplace(options.job.out).path);
    for (const std::string& path : {target_ ? target_->path : "", options.job.trace}) {
      if (!path.empty()) job.require_free(path, {});
    }
  }

  Outcome<LorenzResult> run() {
    constexpr size_t kCopies = 6;  // That a filter on the host makes of its matrices.
    const size_t result = work_.announce({cycles_, 2}, ElementType::f64, keeper_);
    const int64_t edge = options_.method > Filter::etkf ? size_ : 0;
    const int64_t turned = options_.rotates ? members_ : 0;
    if (edge + turned > 0)
      work_.leave_room({kCopies * sizeof(double) * (members_ * size_ + edge * edge + turned * turned), 0});
    work_.add_program({[&](expression::Evaluation& evaluation, const ArrayJob::Sender& send) {
      evaluation.queue().on_rank(Rank::kLeader, [&] { submit(evaluation, std::bind_front(send, result)); });
    }});
    if (std::optional<Estimate> estimate = work_.run(keeper_)) return *estimate;
    const std::string method = filter_names()[static_cast<size_t>(options_.method)];
    if (target_ && job_.leads()) write_scores();
    plot_.draw(fmt::format("{} with {} and {} members", options_.name, method, members_), "",
               {{"error", column(0)}, {"spread", column(1)}});
    const int64_t spin_up = options_.spin_up.value();
    return LorenzResult{work_.summary(), method, members_, cycles_, spin_up, mean_from(spin_up), health(spin_up)};
  }

 private:
  /// The variables lie round a ring, one apart.
  double ring_radius() const { return static_cast<double>(size_) / (2 * std::numbers::pi); }
  assimilation::Place place_of(int64_t variable) const {
    const double angle = static_cast<double>(variable) / ring_radius();
    return {ring_radius() * std::cos(angle), ring_radius() * std::sin(angle), 0, NAN};
  }
  std::vector<assimilation::Observation> observed_places() const {
    std::vector<assimilation::Observation> all;
    for (int64_t i = 0; i < size_; i += options_.stride.value())
      all.push_back({place_of(i), 0, options_.sd.value(), {static_cast<double>(i)}, 0});
    return all;
  }
  RandomStream random(Purpose purpose, int64_t cycle) const {
    return RandomStream(options_.job.seed, purpose).branch(cycle);
  }

  Piece first_states(schedule::TaskQueue& queue, int64_t count, RandomStream noise) const {
    Piece states(queue, whole_box({count, size_}), ElementType::f64);
    const auto draw = [this, count, noise](device::View<double> out) {
      for (int64_t i = 0; i < count * size_; ++i)
        out.data[i] = model_.start(i % size_) + std::sqrt(model_.start_variance()) * noise.normal(i);
    };
    queue.on_host("draw states", draw, states.write<double>());
    return states;
  }

  /// By the tasks that analyse any other ensemble.
  Piece transformed(expression::Evaluation& evaluation, const Piece& states, const Piece& truth, int64_t cycle) const {
    assimilation::Analysis analysis(evaluation.queue(), network_, {&field_, 1}, options_.analysis(),
                                    {states.elements(), evaluation.room_bytes(), job_.host().threads});
    analysis.draw_errors(random(Purpose::observations, cycle));
    analysis.observe_truth(0, [&](const Box&) { return truth; });
    analysis.observe(0, [&](const Box&) { return states; });
    analysis.compare_background([](const Piece&) {});
    Piece result = states;
    analysis.transform(
        0, [&](const Box&) { return states; }, [&](const Piece& whole) { result = whole; });
    return result;
  }

  /// What the method leaves to the host. Returns the scores, which are from before any resampling.
  std::array<double, 2> finish_cycle(int64_t cycle, models::SmallEnsemble ensemble, std::span<const double> truth,
                                     std::span<double> log_weights) const {
    const RandomStream noise = random(Purpose::observations, cycle);
    const RandomStream own = random(Purpose::filter, cycle);
    std::vector<double> values;
    for (int64_t i = 0; options_.method > Filter::etkf && i < size_; i += options_.stride.value())
      values.push_back(truth[i] + options_.sd.value() * noise.normal(i));
    const models::DirectObservations observations{values, options_.stride.value(), options_.sd.value()};
    if (options_.method != Filter::particle) {
      if (options_.method == Filter::enkf)
        analyse_with_perturbed_observations(ensemble, observations, options_.inflation.value(), own.branch(0));
      if (options_.rotates) rotate_anomalies(ensemble, own.branch(1));
      return score_of(ensemble.values, truth, {});
    }
    if (cycle == 0) std::ranges::fill(log_weights, 0);
    reweigh_particles(ensemble, log_weights, observations);
    const std::array<double, 2> score = score_of(ensemble.values, truth, log_weights);
    resample_particles(ensemble, log_weights, options_.threshold.value_or(0.2), options_.jitter.value_or(1), own);
    return score;
  }

  void submit(expression::Evaluation& evaluation, const std::function<void(const Piece&)>& send) const {
    schedule::TaskQueue& queue = evaluation.queue();
    Piece truth = first_states(queue, 1, random(Purpose::perturbations, 0));
    Piece states = first_states(queue, members_, random(Purpose::perturbations, 1));
    Piece log_weights(queue, whole_box({members_}), ElementType::f64);
    const int64_t taken = dynamic_cast<schedule::Rehearsal*>(&queue) ? std::min<int64_t>(2, cycles_) : cycles_;
    queue.repeat(taken, [&](int64_t cycle) {
      truth = model_.advance(truth);
      states = model_.advance(states);
      if (options_.method <= Filter::etkf) states = transformed(evaluation, states, truth, cycle);
      Piece score(queue, {{cycle, 1}, {0, 2}}, ElementType::f64);
      const auto finish = [this, cycle](device::View<double> ensemble, device::View<const double> real,
                                        device::View<double> weights, device::View<double> out) {
        std::ranges::copy(finish_cycle(cycle, {std::span(ensemble.data, members_ * size_), size_},
                                       std::span(real.data, size_), std::span(weights.data, members_)),
                          out.data);
      };
      queue.on_host("finish cycle", finish, states.write<double>(), truth.read<double>(), log_weights.write<double>(),
                    score.write<double>());
      send(score);
    });
  }

  std::vector<double> column(size_t which) const {
    std::vector<double> values(cycles_);
    for (size_t cycle = 0; cycle < values.size(); ++cycle) values[cycle] = scores_[2 * cycle + which];
    return values;
  }

  TwinScore mean_from(int64_t first) const {
    TwinScore mean;
    for (int64_t cycle = first; cycle < cycles_; ++cycle) {
      mean.rmse += scores_[2 * cycle] / static_cast<double>(cycles_ - first);
      mean.spread += scores_[2 * cycle + 1] / static_cast<double>(cycles_ - first);
    }
    return mean;
  }

  /// A filter has lost the truth if it errs by several times its own spread, by more than the observations would, or by
  /// nearly as much as the climate.
  LorenzResult::Health health(int64_t spin_up) const {
    constexpr double kMostErrorForSpread = 3;
    const auto is_lost = [&](int64_t first) {
      const TwinScore score = mean_from(first);
      const bool is_worse_than_looking = options_.stride == 1 && score.rmse > 1.5 * options_.sd.value();
      return !(score.rmse <= kMostErrorForSpread * score.spread) || is_worse_than_looking ||
             score.rmse > 0.8 * model_.climatic_spread();
    };
    if (!is_lost(spin_up) && !is_lost(spin_up + (cycles_ - spin_up) * 3 / 4)) return LorenzResult::Health::tracking;
    return options_.method == Filter::particle ? LorenzResult::Health::collapsed : LorenzResult::Health::diverged;
  }

  void write_scores() {
    catalog::ArrayTarget& target = target_.value();
    target.path = job_.place_to_write(target.path);
    labels::ArrayNotes notes;
    notes.axes = {{"cycle"}};
    notes.coordinates = {{"cycle", {0}, {{cycles_}, ElementType::i64, [](int64_t cycle) { return cycle + 1; }}}};
    const std::vector<std::string> names{"rmse", "spread"};
    if (target.format->holds_several) {
      const auto plans = collect(names, [&](const std::string& name) {
        return formats::PlannedArray{{{cycles_}, ElementType::f64, notes}, name};
      });
      const std::unique_ptr<formats::FileWriter> file = target.create({plans}, false, job_.host());
      for (size_t which = 0; which < names.size(); ++which) {
        const std::vector<double> values = column(which);
        file->array(names[which]).write(whole_box({cycles_}), std::as_bytes(std::span(values)));
      }
      return file->commit();
    }
    notes.axes.emplace_back();
    notes.columns = names;
    const std::unique_ptr<formats::ArrayWriter> table =
        target.create({{cycles_, 2}, ElementType::f64, notes}, job_.host());
    table->write(whole_box({cycles_, 2}), std::as_bytes(std::span(scores_)));
    table->commit();
  }

  Job& job_;
  const AssimilateOptions& options_;
  models::Lorenz model_;
  int64_t members_;
  int64_t size_;
  int64_t cycles_;
  ScorePlot plot_;
  std::optional<catalog::ArrayTarget> target_;
  memory::Reservation held_;
  std::vector<double> scores_;  // The error and the spread of each cycle.
  formats::FlatWriter keeper_;
  ArrayJob work_;
  assimilation::Field field_;
  assimilation::Network network_;
};

}  // namespace

Outcome<LorenzResult> cycle_lorenz(const AssimilateOptions& given, Listener& listener, const StopFlag& stop) {
  const AssimilateOptions options = with_lorenz_defaults(given);
  Job job(options.job, listener, stop);
  return LorenzTwin(job, options).run();
}

}  // namespace spillway::jobs
