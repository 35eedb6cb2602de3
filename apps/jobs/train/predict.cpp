#include "apps/jobs/train/predict.h"

#include <cmath>

#include "apps/jobs/train/answer_writer.h"
#include "apps/jobs/train/feeds.h"
#include "apps/jobs/train/inference.h"
#include "apps/jobs/train/sample_ids.h"
#include "apps/jobs/train/tile_choice.h"
#include "apps/jobs/train/trained_model.h"
#include "apps/jobs/train/weights_file.h"
#include "apps/jobs/train/yardstick.h"
#include "datasets/loader/token_rows.h"
#include "engine/core/refusal.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/dense/linear.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

Answer answer_for(const ModelCard& card, const PredictOptions& options) {
  if (options.probabilities && card.loss == nn::Loss::mse)
    refuse("this model predicts quantities, which have no probabilities; leave out ``probabilities``");
  if (card.loss == nn::Loss::mse) return Answer::quantities;
  if (options.logits) return Answer::logits;
  if (card.loss == nn::Loss::cross_entropy) return options.probabilities ? Answer::all_classes : Answer::top_class;
  if (card.outputs > 1) return Answer::probabilities;
  return options.probabilities ? Answer::both_classes : Answer::yes_or_no;
}

/// A language model answers for each token.
int64_t answers_per_sample(const ModelCard& card, const io::ArrayReader& inputs) {
  return card.takes_tokens() ? inputs.info().row_elements() : 1;
}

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
    nn::Tally tally = feed_.arrays.size() > 1 ? tally_of_scores(queue, card_) : nn::Tally(queue);
    schedule::Turnstile in_order(queue);
    for_each_batch(network, feed_, batch_size(), rehearsing, [&](const nn::Outputs& outputs, Batch& batch) {
      score_outputs(card_.loss, outputs, batch, tally);
      if (!feed_.lengths) return submit_writes(*answers(outputs).value, in_order);
      queue.when_done([this, rows = batch.portion.batch_samples] { show_progress(samples_scored_ += rows); });
    });
    report_metrics(tally, card_, [this](const Metrics& metrics) {
      if (!std::isfinite(metrics.loss) && feed_.lengths)
        refuse("the model's loss on {} is not finite; check its weights", feed_.arrays[0]->info().label);
      score_ = metrics;
    });
  }

  nn::Variable answers(const nn::Outputs& outputs) const {
    const Answer answer = answer_for(card_, options_);
    if (answer == Answer::top_class) return nn::Variable::constant(nn::top_classes(outputs));
    nn::Tape tape;
    nn::Variable values = outputs.readout ? linear(tape, outputs.values, *outputs.readout, nullptr) : outputs.values;
    if (answer == Answer::all_classes) return nn::Variable::constant(nn::softmax(values));
    return answer == Answer::logits || answer == Answer::quantities ? values : nn::sigmoid(tape, values);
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
    show_progress(rows_written_ / answers_per_sample(card_, *feed_.arrays[0]));
  }

  void show_progress(int64_t samples) {
    ended_ = Clock::now();
    if (options_.take_answers) return;
    job_.reporter().show_progress(samples, feed_.geometry.rows, "samples", [this] { return job_.describe_memory(); });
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
  int64_t samples_scored_ = 0;
  std::optional<Metrics> score_;
};

void require_possible_answers(const PredictOptions& options) {
  const fs::path out = options.job.out;
  if (!out.empty() && out.extension() != ".csv" && out.extension() != ".npy")
    refuse("``out={}`` names no format that predict writes; end it in .csv or .npy", out.string());
  if (options.probabilities && options.logits)
    refuse("``probabilities=true`` and ``logits=true`` each say what to write; give one of them");
  if (!options.id.empty() &&
      (out.extension() == ".npy" || (out.empty() && !options.take_answers && !options.job.is_dry())))
    refuse("``id`` is a column of the answers as CSV; add ``out=answers.csv``");
}

void claim_results(Job& job, const PredictOptions& options, std::vector<std::string> inputs) {
  options.data.list_files(inputs);
  std::ranges::copy(options.id.files(), std::back_inserter(inputs));
  if (!options.job.out.empty()) job.claim_output(options.job.out);
  for (const std::string& path : {options.job.out, options.job.trace}) {
    if (!path.empty()) job.require_free(path, inputs);
  }
}

}  // namespace

void PredictOptions::declare(OptionTable& table) {
  table
      .text("MODEL", "FOLDER", model,
            "What 'spillway train ``out``' wrote, a Hugging Face folder or cached name, or an adapter")
      .required = true;
  table.text("init", "FILE", init, "Weights, where MODEL is a name such as resnet18; or an adapter for MODEL");
  table.text("architecture,model", "MODEL", architecture, "A name such as resnet18, where MODEL is a file of weights");
  table.array("x", "ARRAY", data.x, "Inputs, as FILE[:NAME]; or an image, or a folder of them");
  table.array("y", "ARRAY", data.y, "True targets, for the loss and the accuracy");
  table.array("tokens", "ARRAY", data.tokens,
              "Token ids, for a language model's loss and its guess at each next token");
  table.array("labels", "ARRAY", data.labels, "The same ids, with -100 for those that are not scored");
  table.array("id", "COLUMN", id, "Begin each answer with this column of the table, or with what FILE:NAME holds");
  sizes.declare(table);
  job.declare_reading(table);
  table.choice<NormalizeMode>("normalize", normalize, normalize_mode_names(),
                              "For weights that Spillway did not save (default: auto, as in train with ``init``)");
  table.flag("logits", logits, "Write the raw outputs in place of labels");
  table.flag("probabilities", probabilities, "Write the probability of every class");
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
  require_possible_answers(options);
  claim_results(job, options, model.files());
  for (const std::string& remark : card.architecture->remarks()) job.reporter().note(remark);
  const Dataset data(options.data, card, false, job);
  if (data.tables()) data.tables()->report_gaps(card);
  Samples samples = model.fit_to(data, job.host());
  if (options.wants_answers() && loader::are_lengths(*samples.back()))
    samples.pop_back();  // Even padding has an answer.
  AnswerKey key = model.answer_key(data);
  if (!options.id.empty()) name_samples(key, options.id, options.data, card, samples[0]->info().rows(), job);

  std::optional<sys::OutputFile> file;
  if (!out.empty()) file.emplace(job.place_to_write(out), job.host().traffic);
  static sys::Traffic uncounted;  // The file outlives the job.
  const std::shared_ptr<sys::File> kept =
      !file && options.keeps_answers ? sys::File::create_scratch(job.host().scratch, uncounted) : nullptr;
  std::string pending;
  const auto flush = [&] {
    kept->write(kept->size(), std::as_bytes(std::span<const char>(std::exchange(pending, {}))));
  };
  AnswerWriter writer(answer_for(card, options), kept || out.extension() == ".npy",
                      samples[0]->info().rows() * answers_per_sample(card, *samples[0]), card, std::move(key),
                      [&](std::string_view text) {
                        if (file) file->append(text);
                        if (kept) pending += text;
                        if (pending.size() >= 64 * kKiB) flush();
                        if (options.take_answers && !options.job.is_dry()) options.take_answers(text);
                      });
  PredictionRun run(job, options, card, model.sources(), samples, writer);
  if (std::optional<Estimate> estimate = job.run(run)) return *estimate;
  if (file) file->commit();
  PredictResult result = run.result();
  result.skipped = data.skipped();
  result.classes = card.classes;
  if (kept) flush();
  result.answers = kept;
  if (samples.size() > 1) Yardstick(card, *samples[1], job.host()).complete(result.score);
  return result;
}

}  // namespace spillway::jobs
