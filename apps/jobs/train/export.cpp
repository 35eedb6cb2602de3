#include "apps/jobs/train/export.h"

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/train/origin.h"
#include "apps/jobs/train/run_folder.h"
#include "apps/jobs/train/tile_choice.h"
#include "apps/jobs/train/weights_file.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

class ExportRun final : public Workload {
 public:
  ExportRun(Job& job, const ModelCard& card, WeightSources sources, Saving saving)
      : job_(job), card_(card), sources_(std::move(sources)), saving_(std::move(saving)) {}

  bool flushes_subnormals() const override { return false; }
  void rehearse(schedule::TaskQueue& queue) override { submit_saving(queue, nullptr); }
  void submit(schedule::TaskQueue& queue) override { submit_saving(queue, saving_.file); }
  size_t output_bytes() const override { return card_.parameter_count() * size_of(saving_.type); }

 private:
  void submit_saving(schedule::TaskQueue& queue, sys::File* file) const {
    Network network(queue, card_, choose_tile_rule(job_, card_, 1, queue.device()));
    start_weights(network, sources_, RandomStream(0));
    Saving saving = saving_;
    saving.file = file;
    save_weights(network, saving, job_.host());
  }

  Job& job_;
  const ModelCard& card_;
  WeightSources sources_;
  Saving saving_;
};

ModelCard card_to_export(const Origin& origin, const std::string& name) {
  ModelCard card = origin.card ? origin.card->complete(origin.architecture) : ModelCard{origin.architecture, {1}};
  if (!origin.card && !card.takes_tokens())
    refuse("{} is neither a run of Spillway's nor a language model; name a folder that 'spillway train ``out``' wrote",
           name);
  if (!origin.card) card.survey();
  card.freeze_own_weights();
  return card;
}

std::vector<models::CompanionFile> exported_companions(const Origin& origin, const ModelCard& card, ElementType type) {
  std::vector<models::CompanionFile> files =
      card.adapted() ? card.adapted()->merged_companions() : card.architecture->companions();
  if (card.takes_tokens()) files[0].contents = models::with_dtype(files[0].contents, std::string(name_of(type)));
  ModelCard merged = card;
  if (card.adapted()) merged.architecture = card.adapted()->base();
  if (origin.card) files.push_back({kCardFile, format_model_card(merged)});
  return files;
}

}  // namespace

void ExportOptions::declare(OptionTable& table) {
  table.text("MODEL", "FOLDER", model, "What 'spillway train ``out``' wrote, or an adapter of peft's").required = true;
  table.text("base", "MODEL", base, "The model that an adapter is for (default: the one that it names)");
  table.add("dtype", "bf16|f32", "The type of the weights (default: f32 if an adapter is merged, else bf16)",
            [this](const std::string& text) {
              type = parse_choice(text, {"bf16", "bfloat16", "f32", "fp32", "float32"}) < 2 ? ElementType::bf16
                                                                                            : ElementType::f32;
            });
  job.declare(table, "A folder for the model (required)");
}

Outcome<ExportResult> export_model(const ExportOptions& options, Listener& listener, const StopFlag& stop) {
  const std::filesystem::path out = options.job.out;
  if (out.empty()) refuse("say where the model goes, as in ``out=merged``");
  Job job(options.job, listener, stop);
  const Origin origin = options.base.empty()
                            ? Origin::open(options.model, job.host())
                            : Origin::open(options.base, nullptr, options.model, kCardVersion, job.host());
  if (!options.base.empty() && !origin.adapter) refuse("{} is no adapter; leave out ``base``", options.model);
  const ModelCard card = card_to_export(origin, options.model);
  // An adapter's changes can be so much smaller than the weights that rounding to bf16 undoes them.
  const ElementType type = options.type.value_or(card.adapted() ? ElementType::f32 : ElementType::bf16);
  const std::vector<models::CompanionFile> companions = exported_companions(origin, card, type);

  RunFolder::claim(job);
  for (const std::filesystem::path& source : {std::filesystem::path(options.model), card.architecture->folder()}) {
    if (std::error_code ignored; std::filesystem::equivalent(out, source, ignored))
      refuse("``out={}`` is what this job reads; write the result somewhere else", out.string());
  }
  for (const char* name : {kCheckpointFile, kUnfinishedFile, models::kAdapterConfigFile, catalog::kShardIndex}) {
    if (sys::is_there(out / name))
      refuse("``out={}`` holds a run, an adapter or shards of weights; choose another folder", out.string());
  }
  job.require_free(out / catalog::kWeightsFile, origin.files);
  for (const models::CompanionFile& file : companions) job.require_free(out / file.name, origin.files);
  if (!options.job.trace.empty()) job.require_free(options.job.trace, origin.files);

  const std::filesystem::path place = job.place_to_write(out);
  sys::OutputFolder results(place, job.host().traffic);
  add_companions(companions, place, results, job.host().traffic);
  results.retire(kCardFile);
  const auto refuse_overflow = [&] {
    refuse("some weights of {} are too large for {}; use weights from before that happened", options.model,
           name_of(type));
  };
  ExportRun run(job, card, origin.sources_for(card),
                {&results.add(catalog::kWeightsFile).file(), refuse_overflow, type, true});
  if (std::optional<Estimate> estimate = job.run(run)) return *estimate;
  results.commit();
  return ExportResult{job.summary(), card.parameter_count() - card.trained_parameter_count(), type,
                      card.adapted() != nullptr};
}

}  // namespace spillway::jobs
