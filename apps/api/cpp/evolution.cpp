#include "apps/api/cpp/evolution.h"

#include <numeric>

#include "engine/core/refusal.h"

namespace spillway {
namespace {

/// Takes the steps. It has the shape of one field, and `FieldNode`s give its values.
class EvolutionNode final : public expression::Node {
 public:
  EvolutionNode(std::unique_ptr<FieldScheme> scheme, const Timeline& timeline, std::vector<expression::NodePtr> fields,
                Workspace& workspace)
      : scheme_(std::move(scheme)), timeline_(timeline), workspace_(workspace) {
    shape = fields[0]->shape;
    inputs = std::move(fields);
    is_foreign = scheme_->is_kernel();
  }

  bool has_frames() const { return timeline_.every > 0; }
  /// Frames are kept only of fields that are wanted.
  void want(size_t field) const { wanted_.insert(field); }

  void prepare(expression::Evaluation& evaluation) const override {
    State& state = begin(evaluation);
    if (!has_frames()) return advance(evaluation.queue(), state, {0, timeline_.steps});
    for (int64_t frame = 0; frame < timeline_.frames(); ++frame) {
      advance_to(evaluation.queue(), state, frame);
      keep_frame(evaluation, state, frame);
    }
  }

  void stream_rows(expression::Evaluation& evaluation, const expression::RowTaker& taker) const override {
    State& state = begin(evaluation);
    const tiles::Tiling groups{timeline_.frames(), taker.unit};
    evaluation.queue().repeat(groups.count(), [&](int64_t group) {
      for (int64_t frame = groups[group].first; frame < groups[group].end(); ++frame) {
        advance_to(evaluation.queue(), state, frame);
        if (taker.unit > 1) keep_frame(evaluation, state, frame);
      }
      taker.take(groups[group]);
      state.frames.clear();
    });
    evaluation.kept.erase(this);
  }

  expression::Piece evaluate(expression::Evaluation& /*evaluation*/, const Box& /*box*/) const override {
    throw std::logic_error("only the fields of an evolution have values");
  }

  /// From the frames that are kept, or else from the present state.
  expression::Piece values_of(expression::Evaluation& evaluation, size_t field, const Box& box) const {
    State& state = *std::static_pointer_cast<State>(evaluation.kept.at(this));
    if (!state.frames.empty()) return state.frames.at(field).get(box);
    expression::Piece piece(evaluation.queue(), box, scheme_->type_of(field));
    fill(piece, state, field);
    return piece;
  }

 private:
  struct State {
    const grid::Slabs& slabs;
    int64_t steps_per_pass;
    grid::Stepper stepper;
    schedule::Turnstile checks;
    std::map<size_t, expression::PieceGrid> frames{};
  };

  State& begin(expression::Evaluation& evaluation) const {
    schedule::TaskQueue& queue = evaluation.queue();
    const grid::Skew skew = scheme_->skew_for(queue, workspace_.work.grid_room());
    const grid::Slabs& slabs = cuts_.emplace_back(skew.cut(*scheme_));
    const auto state = std::make_shared<State>(
        State{slabs, skew.steps_per_pass, {queue, *scheme_, slabs, skew}, schedule::Turnstile(queue)});
    evaluation.kept[this] = state;
    for (int64_t slab = 0; slab < slabs.count(); ++slab)
      state->stepper.slab(slab) = first_state(evaluation, slabs, slab);
    return *state;
  }

  void advance(schedule::TaskQueue& queue, State& state, Range steps) const {
    constexpr int64_t kPassesBetweenChecks = 32;
    constexpr int64_t kRehearsedPasses = 2;  // The others are like them.
    const bool is_rehearsal = dynamic_cast<schedule::Rehearsal*>(&queue) != nullptr;
    const auto* const replay = dynamic_cast<schedule::ReplayQueue*>(&queue);
    if (is_rehearsal) steps.count = std::min(steps.count, kRehearsedPasses * state.steps_per_pass);
    const tiles::Tiling passes{steps.count, state.steps_per_pass};
    queue.repeat(passes.count(), [&](int64_t pass) {
      // Only tasks that run heed a stop by themselves, and a long run takes a while even to count.
      if (is_rehearsal || (replay && !replay->has_resumed())) workspace_.job.host().stop.throw_if_requested();
      std::vector<double> numbers(passes[pass].count);
      std::iota(numbers.begin(), numbers.end(), static_cast<double>(steps.first + passes[pass].first));
      state.stepper.submit_pass(numbers);
      if (pass % kPassesBetweenChecks == 0 || pass + 1 == passes.count()) scheme_->check(state.stepper, state.checks);
      queue.when_done([&job = workspace_.job, done = steps.first + passes[pass].end(), all = timeline_.steps] {
        job.reporter().show_progress(done, all, "steps", [&] { return job.describe_memory(); });
      });
    });
  }

  void advance_to(schedule::TaskQueue& queue, State& state, int64_t frame) const {
    if (frame == 0) return;
    const int64_t done = timeline_.step_of(frame - 1);
    advance(queue, state, {done, timeline_.step_of(frame) - done});
  }

  void keep_frame(expression::Evaluation& evaluation, State& state, int64_t frame) const {
    Shape all = shape;
    all.insert(all.begin(), timeline_.frames());
    Shape cell = grown_cell(Shape(all.size(), 1), all, evaluation.tile_elements());
    cell[0] = 1;
    Box box = whole_box(all);
    box[0] = {frame, 1};
    for (const size_t field : wanted_) {
      expression::PieceGrid& frames =
          state.frames.try_emplace(field, evaluation.queue(), all, cell, scheme_->type_of(field)).first->second;
      for_each_cell(box, cell, [&](const Box& part) { fill(frames.at(part), state, field); });
    }
  }

  /// The last axes of `part` are those of a field, and any before them has one place.
  expression::StridedCopy into_slab(const expression::Piece& piece, const Box& part, size_t field,
                                    Range planes_of_slab) const {
    const auto extra_axes = static_cast<int64_t>(part.size() - shape.size());
    const Box cells(part.begin() + extra_axes, part.end());
    expression::StridedCopy copy{shape_of(cells), piece.placing(part), scheme_->placing(field)};
    copy.from.steps.erase(copy.from.steps.begin(), copy.from.steps.begin() + extra_axes);
    copy.to.first -= planes_of_slab.first * copy.to.steps[0];
    for (size_t axis = 0; axis < cells.size(); ++axis) copy.to.first += cells[axis].first * copy.to.steps[axis];
    return copy;
  }

  void fill(expression::Piece& piece, State& state, size_t field) const {
    Box part = piece.box();
    Range& planes = part[part.size() - shape.size()];
    for (const Range all = planes; planes.first < all.end(); planes.first = planes.end()) {
      const int64_t slab = scheme_->slab_with(state.slabs, planes.first);
      const Range in_slab = scheme_->planes_in(state.slabs, slab);
      planes = in_slab.overlap(all);
      expression::StridedCopy copy = into_slab(piece, part, field, in_slab);
      std::swap(copy.from, copy.to);
      expression::submit_copies(piece.queue(), {copy}, piece.type(),
                                state.stepper.slab(slab).read<std::byte>().access(), piece.write<std::byte>().access());
    }
  }

  schedule::Tile first_state(expression::Evaluation& evaluation, const grid::Slabs& slabs, int64_t slab) const {
    schedule::Tile tile(evaluation.queue(), slabs.bytes(slab));
    schedule::Mode mode = schedule::Mode::overwrite;
    Box whole = whole_box(shape);
    whole[0] = scheme_->planes_in(slabs, slab);
    for (size_t field = 0; field < inputs.size(); ++field) {
      const ElementType wanted = scheme_->type_of(field);
      for_each_cell(whole, evaluation.cell_for(*inputs[field]), [&](const Box& box) {
        const expression::Piece piece = evaluation.evaluate(*inputs[field], box, wanted).without_lead();
        expression::submit_copies(
            piece.queue(), scheme_->with_ghosts(into_slab(piece, box, field, whole[0]), box.back()), wanted,
            piece.read<std::byte>().access(), {tile.id(), std::exchange(mode, schedule::Mode::update)});
      });
    }
    return tile;
  }

  std::unique_ptr<FieldScheme> scheme_;
  Timeline timeline_;
  Workspace& workspace_;
  mutable std::set<size_t> wanted_;
  mutable std::deque<grid::Slabs> cuts_;  // Tasks refer to them after their evaluation has gone.
};

class FieldNode final : public expression::Node {
 public:
  FieldNode(std::shared_ptr<const EvolutionNode> evolution, size_t field, const expression::Node& outline)
      : evolution_(std::move(evolution)), field_(field) {
    evolution_->want(field);
    shape = outline.shape;
    type = outline.type;
    grain = Shape(shape.size(), 1);
    inputs = evolution_->inputs;
    is_foreign = evolution_->is_foreign;
    is_made_in_rows = evolution_->has_frames();
  }

  const Node* maker() const override { return evolution_.get(); }
  void prepare(expression::Evaluation& evaluation) const override { evaluation.prepare(*evolution_); }
  void stream_rows(expression::Evaluation& evaluation, const expression::RowTaker& taker) const override {
    evolution_->stream_rows(evaluation, taker);
  }
  expression::Piece evaluate(expression::Evaluation& evaluation, const Box& box) const override {
    return evolution_->values_of(evaluation, field_, box);
  }

 private:
  std::shared_ptr<const EvolutionNode> evolution_;
  size_t field_;
};

/// With a new first axis, whose coordinate is the time of each frame.
jobs::Labelled with_frames(jobs::Labelled field, const Timeline& timeline) {
  labels::ArrayNotes& notes = field.notes;
  const std::string name = contains(notes.axis_names(), "time") ? "frame" : "time";
  std::erase_if(notes.coordinates, [&](const labels::Coordinate& one) { return one.name == name; });
  std::vector<std::optional<size_t>> from{std::nullopt};
  for (size_t axis = 0; axis < notes.axes.size(); ++axis) from.emplace_back(axis);
  notes.arrange(from);
  notes.axes[0].name = name;
  const auto time_of = [timeline](int64_t frame) {
    return static_cast<labels::Number>(timeline.start + static_cast<double>(timeline.step_of(frame)) * timeline.dt);
  };
  notes.coordinates.push_back({name, {0}, {Shape{timeline.frames()}, ElementType::f64, time_of}});
  Shape shape = field.shape();
  shape.insert(shape.begin(), timeline.frames());
  io::require_possible_shape({"the frames", shape, field.node->type});
  field.node = outline_of(shape, field.node->type).node;
  return field;
}

}  // namespace

std::vector<Array> evolve_arrays(const std::vector<Array>& fields, const EvolutionPlan& plan) {
  constexpr int64_t kMostSteps = int64_t{1} << 40;
  const Timeline& timeline = plan.timeline;
  if (timeline.steps < 0 || timeline.steps > kMostSteps)
    refuse("a stencil cannot take {} steps; give 0 or more, up to {}", timeline.steps, kMostSteps);
  if (timeline.every < 0 || timeline.every > kMostSteps)
    refuse("there cannot be a frame every {} steps; give 1 or more, up to {}", timeline.every, kMostSteps);
  const auto make = [timeline, make_scheme = plan.make_scheme](std::vector<jobs::Labelled> made, Workspace& workspace) {
    std::unique_ptr<FieldScheme> scheme = make_scheme(made, workspace);
    return jobs::Labelled{std::make_shared<EvolutionNode>(std::move(scheme), timeline, nodes_of(made), workspace)};
  };
  std::optional<io::Json> operation = plan.operation;
  if (operation) operation = io::Json::array({*operation, timeline.steps, timeline.every, timeline.dt, timeline.start});
  const Array evolution = detail::ArrayRecipe::derive(fields, plan.results[0], make, operation, plan.rule);

  std::vector<Array> arrays;
  for (const jobs::Labelled& result : plan.results) {
    const jobs::Labelled outline = timeline.every > 0 ? with_frames(result, timeline) : result;
    const auto take = [outline, field = arrays.size()](const std::vector<jobs::Labelled>& made, Workspace&) {
      jobs::Labelled taken = outline;
      taken.node = std::make_shared<FieldNode>(std::static_pointer_cast<const EvolutionNode>(made[0].node), field,
                                               *outline.node);
      return taken;
    };
    arrays.push_back(
        detail::ArrayRecipe::derive({evolution}, outline, take, io::Json::array({"field", arrays.size()})));
  }
  return arrays;
}

}  // namespace spillway
