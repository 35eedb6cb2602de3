#include "apps/jobs/train/predict.h"

#include <cmath>

#include "apps/jobs/train/answer_writer.h"
#include "apps/jobs/train/feeds.h"
#include "apps/jobs/train/inference.h"
#include "apps/jobs/train/tile_choice.h"
#include "apps/jobs/train/trained_model.h"
#include "apps/jobs/train/weights_file.h"
#include "apps/jobs/train/yardstick.h"
#include "engine/core/refusal.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/dense/linear.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

Answer answer_for(const ModelCard& card, bool logits) {
  if (card.loss == nn::Loss::mse) return Answer::quantities;
  if (logits) return Answer::logits;
  if (card.loss == nn::Loss::cross_entropy) return Answer::top_class;
  return card.outputs == 1 ? Answer::yes_or_no : Answer::probabilities;
}

/// A language model answers for each token.
int64_t answers_per_sample(const ModelCard& card) { return card.takes_tokens() ? card.sample_shape[0] : 1; }

int64_t default_batch_size(const ModelCard& card) {
  constexpr int64_t kTokens = 2048;
  constexpr int64_t kSmallImagePixels = 4096;
  if (card.takes_tokens()) return ceil_div(kTokens, card.sample_shape[0]);
  return card.input().shape.pixels() > kSmallImagePixels ? 32 : 256;
}

class PredictionRun final : public Workload {
 public:
  PredictionRun(Job& job, const PredictOptions& options, const ModelCard& card, WeightSources weights,
                const Samples& samples, AnswerWriter& writer)
      : job_(job),
        options_(options),
        card_(card),
        weights_(std::move(weights)),
        feeds_(job, std::nullopt),
        feed_(feeds_.make(samples, false, 1)),
        writer_(writer) {}

  void rehearse(schedule::TaskQueue& queue) override { submit_all(queue, true); }
  size_t least_ram_to_prepare() const override { return feeds_.least_ram_to_stage(); }
  size_t bytes_to_stage(size_t spare_ram) const override { return feeds_.bytes_to_stage(spare_ram); }
  size_t output_bytes() const override { return options_.job.out.empty() ? 0 : writer_.least_bytes(); }
  std::string denser_work(double factor) const override { return larger_batch(batch_size(), factor); }
  void prepare(size_t spare_ram) override { feeds_.stage(spare_ram); }

  void submit(schedule::TaskQueue& queue) override {
    began_ = Clock::now();
    submit_all(queue, false);
  }

  PredictResult result() const {
    const int64_t samples = feed_.geometry.rows;
    return {job_.summary(), samples, static_cast<double>(samples) / seconds_between(began_, ended_), score_};
  }

 private:
  int64_t batch_size() const { return options_.batch_size.value_or(default_batch_size(card_)); }

  void submit_all(schedule::TaskQueue& queue, bool rehearsing) {
    Network network(queue, card_,
                    choose_tile_rule(job_, card_, std::min(batch_size(), feed_.geometry.rows), queue.device()));
    start_weights(network, weights_, RandomStream(0));
    nn::Tally tally(queue);
    schedule::Turnstile in_order(queue);
    for_each_batch(network, feed_, batch_size(), rehearsing, [&](const nn::Outputs& outputs, Batch& batch) {
      score_outputs(card_.loss, outputs, batch, tally);
      submit_writes(*answers(outputs).value, in_order);
    });
    tally.report(
        [this](const nn::Score& score) { score_ = Metrics::of(card_.in_users_units(score), card_.has_accuracy()); });
  }

  nn::Variable answers(const nn::Outputs& outputs) const {
    const Answer answer = answer_for(card_, options_.logits);
    if (answer == Answer::top_class) return nn::Variable::constant(nn::top_classes(outputs));
    nn::Tape tape;
    if (outputs.readout) return linear(tape, outputs.values, *outputs.readout, nullptr);
    return answer == Answer::yes_or_no || answer == Answer::probabilities ? nn::sigmoid(tape, outputs.values)
                                                                          : outputs.values;
  }

  void submit_writes(const tiles::Matrix& answers, schedule::Turnstile& in_order) {
    for (int64_t band = 0; band < answers.rows().count(); ++band) {
      std::vector<schedule::Access> accesses;
      accesses.reserve(answers.columns().count());
      for (int64_t column = 0; column < answers.columns().count(); ++column) {
        accesses.push_back({answers.read({band, column}).tile, schedule::Mode::read});
      }
      accesses.push_back(in_order.turn().access());
      const auto write = [this, rows = answers.rows()[band].count, columns = answers.columns()](
                             const schedule::TaskContext& task) { write_band(task, rows, columns); };
      answers.queue().submit({"write answers", schedule::TaskKind::host, std::move(accesses), write});
    }
  }

  void write_band(const schedule::TaskContext& task, int64_t rows, tiles::Tiling columns) {
    std::vector<float> values(columns.length);
    for (int64_t row = 0; row < rows; ++row, ++rows_written_) {
      for (int64_t tile = 0; tile < columns.count(); ++tile) {
        std::copy_n(task.tile<float>(tile) + row * columns[tile].count, columns[tile].count,
                    &values[columns[tile].first]);
      }
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        refuse(
            "the model's output for row {} of {} is not finite; check that the data is scaled as "
            "in training",
            rows_written_, feed_.arrays[0]->info().label);
      }
      writer_.write_row(values);
    }
    ended_ = Clock::now();
    if (options_.take_answers) return;
    job_.reporter().show_progress(rows_written_ / answers_per_sample(card_), feed_.geometry.rows, "samples",
                                  [this] { return job_.describe_memory(); });
  }

  Job& job_;
  const PredictOptions& options_;
  const ModelCard& card_;
  WeightSources weights_;
  Feeds feeds_;
  loader::Feed feed_;
  AnswerWriter& writer_;
  Clock::time_point began_;
  Clock::time_point ended_;
  int64_t rows_written_ = 0;
  std::optional<Metrics> score_;
};

}  // namespace

void PredictOptions::declare(OptionTable& table) {
  table.text("MODEL", "FOLDER", model, "What 'spillway train ``out``' wrote, or a Hugging Face folder").required = true;
  table.text("init", "FILE", init, "Weights, where MODEL is a name such as resnet18");
  table.text("architecture,model", "MODEL", architecture, "A name such as resnet18, where MODEL is a file of weights");
  table.array("x", "ARRAY", data.x, "Inputs, as FILE[:NAME]; or an image, or a folder of them");
  table.array("y", "ARRAY", data.y, "True targets, for the loss and the accuracy");
  table.array("tokens", "ARRAY", data.tokens,
              "Token ids, for a language model's loss and its guess at each next token");
  sizes.declare(table);
  job.declare_reading(table);
  table.choice<NormalizeMode>("normalize", normalize, normalize_mode_names(),
                              "For weights that Spillway did not save (default: auto, as in train with ``init``)");
  table.flag("logits", logits, "Write the raw outputs in place of labels");
  table.whole("batch-size,batch", batch_size, kAtLeastOne,
              "Samples at a time (default: 256; fewer for large images and tokens)");
  job.declare(table,
              "A .csv or .npy file (default: CSV on standard output, unless ``y``, ``tokens`` or ``json`` is given)");
}

Outcome<PredictResult> predict(const PredictOptions& options, Listener& listener, const StopFlag& stop) {
  Job job(options.job, listener, stop);
  TrainedModel model(options, job.host());
  const ModelCard& card = model.card();
  const fs::path out = options.job.out;
  if (!out.empty() && out.extension() != ".csv" && out.extension() != ".npy")
    refuse("``out={}`` names no format that predict writes; end it in .csv or .npy", out.string());
  std::vector<std::string> inputs = model.files();
  options.data.list_files(inputs);
  if (!out.empty()) job.claim_output(out);
  for (const std::string& path : {options.job.out, options.job.trace}) {
    if (!path.empty()) job.require_free(path, inputs);
  }
  for (const std::string& remark : card.architecture->remarks()) job.reporter().note(remark);
  const Dataset data(options.data, card, false, job);
  if (data.tables()) data.tables()->report_gaps(card);
  const Samples samples = model.fit_to(data, job.host());

  std::optional<sys::OutputFile> file;
  if (!out.empty()) file.emplace(job.place_to_write(out), job.host().traffic);
  static sys::Traffic uncounted;  // The file outlives the job.
  const std::shared_ptr<sys::File> kept =
      !file && options.keeps_answers ? sys::File::create_scratch(job.host().scratch, uncounted) : nullptr;
  std::string pending;
  const auto flush = [&] {
    kept->write(kept->size(), std::as_bytes(std::span<const char>(std::exchange(pending, {}))));
  };
  AnswerWriter writer(answer_for(card, options.logits), kept || out.extension() == ".npy",
                      samples[0]->info().rows() * answers_per_sample(card), card, model.answer_key(data),
                      [&](std::string_view text) {
                        if (file) file->append(text);
                        if (kept) pending += text;
                        if (pending.size() >= 64 * kKiB) flush();
                        if (options.take_answers && !options.job.is_dry()) options.take_answers(text);
                      });
  PredictionRun run(job, options, card, match_weights(card, model.weight_files()), samples, writer);
  if (std::optional<Estimate> estimate = job.run(run)) return *estimate;
  if (file) file->commit();
  PredictResult result = run.result();
  result.skipped = data.skipped();
  if (kept) flush();
  result.answers = kept;
  if (samples.size() > 1) Yardstick(card, *samples[1], job.host()).complete(result.score);
  return result;
}

}  // namespace spillway::jobs
