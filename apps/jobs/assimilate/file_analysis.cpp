// One analysis of an ensemble in files.
#include <fmt/ranges.h>

#include "apps/jobs/assimilate/assimilate.h"
#include "apps/jobs/assimilate/earth.h"
#include "apps/jobs/assimilate/stored_ensemble.h"
#include "apps/jobs/compute/commands.h"
#include "apps/jobs/compute/indexing.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

assimilation::Localization localization_for(std::span<const FieldGrid> grids, const AssimilateOptions& options) {
  const FieldGrid& first = grids[0];
  const auto layered = std::ranges::find_if(grids, &FieldGrid::has_several_levels);
  const bool is_local_upwards = options.vertical_radius && std::isfinite(options.vertical_radius->amount);
  for (const FieldGrid& grid : grids) {
    if (grid.is_on_globe() != first.is_on_globe() || grid.plane_axes().size() != first.plane_axes().size())
      refuse("{} and {} lie on grids of different kinds; analyse only one of them", first.name(), grid.name());
    if (is_local_upwards && grid.has_several_levels() && grid.has_pressure_levels() != layered->has_pressure_levels())
      refuse("{} and {} have levels of different kinds; leave out ``vertical-radius``, or one of them", layered->name(),
             grid.name());
  }
  return {first.radius_of(options.radius.value_or(Distance())),
          is_local_upwards && layered != grids.end() ? layered->vertical_radius_of(*options.vertical_radius) : INFINITY,
          first.is_on_globe() ? kEarthRadius : 0};
}

class FileAnalysis {
 public:
  FileAnalysis(Job& job, const AssimilateOptions& options)
      : job_(job),
        options_(options),
        target_(claim()),
        table_(job, options),
        stored_(job, options),
        work_(job, stored_.arrays, 0),
        variables_(with_members_first(work_.inputs(), options)) {
    std::vector<std::string> inputs{options.observations};
    for (const auto& [name, source] : stored_.sources) std::ranges::copy(source.files(), std::back_inserter(inputs));
    for (const std::string& path : {target_.path, options.job.trace}) {
      if (!path.empty()) job.require_free(path, inputs);
    }
    job.require_same_inputs(inputs);
    for (auto& [name, array] : variables_) {
      // A single point gets an axis to lie along, which its result does not keep.
      const Labelled placed = array.shape().size() > 1 ? array : subscript(array, {{}, {Subscript::Kind::new_axis}});
      nodes_.push_back(placed.node);
      grids_.emplace_back(name, placed.shape(), placed.notes, table_.has_latitudes(), options.window.value_or(0));
    }
    const auto layered = std::ranges::find_if(grids_, &FieldGrid::has_several_levels);
    for (FieldGrid& grid : grids_) grid.share_levels_with(layered == grids_.end() ? grid : *layered);
    std::vector<assimilation::Observation> observations = std::move(table_.read(grids_, counts_)[0]);
    const assimilation::Localization localization = localization_for(grids_, options);
    fields_ = collect(grids_, [&](const FieldGrid& grid) { return grid.field(localization); });
    network_.emplace(std::move(observations), localization);
  }

  Outcome<AnalysisResult> run() {
    work_.allow_checkpoints(target_, [this](RunIdentity& identity) {
      for (const auto& [name, source] : stored_.sources) identity.add_array("the variable " + name, source);
      identity.add_array("``obs``", {options_.observations});
      identity.add("``sel``", fmt::to_string(fmt::join(options_.selection.entries, ",")));
    });
    const std::unique_ptr<formats::ArrayWriter> writer = create_result();
    DepartureTally tally(job_, work_, {&network_.value()},
                         collect(variables_,
                                 [](const auto& entry) {
                                   return FieldDepartures{entry.first, entry.second.units()};
                                 }),
                         options_.analysis().gross_error, counts_);
    work_.add_program(
        {.submit = std::bind_front(&FileAnalysis::submit, this, std::cref(tally)), .flushes_subnormals = false});
    if (std::optional<Estimate> estimate = work_.run(*writer)) return *estimate;
    return AnalysisResult{work_.summary(), fields_[0].shape[0], counts_, tally.conclude()};
  }

 private:
  catalog::ArrayTarget claim() const {
    catalog::ArrayTarget target(options_.job.out);
    job_.claim_output(target.path);
    job_.keep_checkpoints(Checkpoints::are_kept(options_.job));
    return target;
  }

  formats::FilePlan plan_result() const {
    constexpr int64_t kValuesInChunk = 16384;  // A box of the analysis has a chunk of every member.
    if (variables_.size() > 1 && (!target_.format->holds_several || !target_.name.empty()))
      refuse("{} names one array, and the analysis has {}; name a .nc file", options_.job.out,
             list_names(keys_of(variables_)));
    labels::Labels file{.groups = {{"", {}}}};
    formats::FilePlan plan;
    for (const auto& [name, array] : variables_) {
      if (plan.arrays.empty() && array.notes.groups.contains("")) file.groups[""] = array.notes.groups.at("");
      const ElementType type =
          size_of(array.node->type) <= 2 ? ElementType::f32 : expression::float_or_double(array.node->type);
      plan.arrays.push_back({{array.shape(), type, array.notes}, target_.name.empty() ? name : target_.name});
      plan.arrays.back().notes.attributes.erase({"actual_range", "valid_range", "valid_min", "valid_max"});
    }
    add_history(file, fmt::format("spillway assimilate: an LETKF with {} observations of {}", network_.value().size(),
                                  std::filesystem::path(options_.observations).filename().string()));
    plan.groups = std::move(file.groups);
    options_.storage.apply(plan);
    for (formats::PlannedArray& array : plan.arrays) {
      const bool has_chunks = target_.format->create_folder || array.compression.value_or(io::Compression());
      if (!has_chunks || !array.notes.chunk.empty() || !array.shard.empty()) continue;
      Shape one_member = array.shape;
      one_member[0] = 1;
      array.notes.chunk = grown_cell(Shape(one_member.size(), 1), one_member, kValuesInChunk);
    }
    return plan;
  }

  std::unique_ptr<formats::ArrayWriter> create_result() {
    const formats::FilePlan plan = plan_result();
    catalog::ArrayTarget target = target_;
    target.path = job_.place_to_write(target.path);
    target.name = plan.arrays[0].path;
    std::unique_ptr<formats::ArrayWriter> writer = std::make_unique<AbsentWriter>();
    if (job_.leads() && target.format->holds_several) writer = target.create(plan, false, job_.host());
    if (job_.leads() && !target.format->holds_several) writer = target.create(plan.arrays[0], job_.host());
    auto* const several = dynamic_cast<formats::FileWriter*>(writer.get());
    size_t bytes = 0;
    for (const formats::PlannedArray& array : plan.arrays) {
      results_.push_back({work_.announce(array.shape, array.type, several ? several->array(array.path) : *writer),
                          array.type, array.shape.size()});
      bytes += target.least_bytes(array);
    }
    work_.expect_output(bytes);
    return writer;
  }

  void submit(const DepartureTally& tally, expression::Evaluation& evaluation, const ArrayJob::Sender& send) {
    const auto reader = [&](size_t field) {
      return [&, field](const Box& box) { return evaluation.evaluate(*nodes_[field], box, results_[field].type); };
    };
    assimilation::Analysis analysis(
        evaluation.queue(), network_.value(), fields_, options_.analysis(),
        {evaluation.tile_elements(), evaluation.room_bytes(), job_.host().threads},
        collect(results_, [&](const Result& result) { return work_.unit_of(result.number); }));
    for (size_t field = 0; field < fields_.size(); ++field) {
      evaluation.prepare(*nodes_[field]);
      analysis.observe(field, reader(field));
    }
    analysis.compare_background(tally.taker(send, 0, false));
    for (size_t field = 0; field < fields_.size(); ++field) {
      analysis.transform(field, reader(field), [&](const expression::Piece& piece) {
        Box box = piece.box();
        box.resize(results_[field].axes);
        send(results_[field].number, piece.moved_to(box));
      });
    }
    analysis.compare_analysis(tally.taker(send, 0, true));
  }

  struct Result {
    size_t number;
    ElementType type;
    size_t axes;
  };

  Job& job_;
  const AssimilateOptions& options_;
  catalog::ArrayTarget target_;
  ObservationTable table_;
  StoredEnsemble stored_;
  ArrayJob work_;
  std::map<std::string, Labelled> variables_;
  // These have one for each variable.
  std::vector<expression::NodePtr> nodes_;
  std::vector<FieldGrid> grids_;
  std::vector<assimilation::Field> fields_;
  std::vector<Result> results_;
  ObservationCounts counts_;
  std::optional<assimilation::Network> network_;
};

}  // namespace

Outcome<AnalysisResult> analyse_files(const AssimilateOptions& options, Listener& listener, const StopFlag& stop) {
  const auto run = [&] {
    Job job(options.job, listener, stop);
    return FileAnalysis(job, options).run();
  };
  return options.job.resume ? run_resumably(options.job, run) : run();
}

}  // namespace spillway::jobs
