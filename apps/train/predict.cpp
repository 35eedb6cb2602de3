#include "apps/train/predict.h"

#include <fmt/format.h>

#include <cmath>

#include "apps/train/answer_writer.h"
#include "apps/train/inference.h"
#include "apps/train/samples.h"
#include "apps/train/weights_file.h"
#include "datasets/formats/open_array.h"
#include "engine/nn/activations.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;

Answer answer_for(const ModelCard& card, bool logits) {
  if (card.loss == Loss::mse) return Answer::quantities;
  if (logits) return Answer::logits;
  if (card.loss == Loss::cross_entropy) return Answer::top_class;
  return card.architecture.outputs() == 1 ? Answer::yes_or_no : Answer::probabilities;
}

class PredictionRun final : public Workload {
 public:
  PredictionRun(Job& job, const PredictOptions& options, const fs::path& folder, const ModelCard& card,
                const Samples& samples, AnswerWriter& writer)
      : job_(job),
        options_(options),
        card_(card),
        weights_(open_weights(folder / kWeightsFile, job.host().traffic)),
        feeds_(job, std::nullopt),
        feed_(feeds_.make(samples, false, 1)),
        writer_(writer) {}

  void rehearse(TaskQueue& queue) override { submit_all(queue, true); }
  size_t least_ram_to_prepare() const override { return feeds_.least_ram_to_stage(); }
  void prepare(size_t spare_ram) override { feeds_.stage(spare_ram); }

  void submit(TaskQueue& queue) override {
    began_ = Clock::now();
    submit_all(queue, false);
  }

  PredictResult result() const {
    return {job_.summary(), rows_written_, static_cast<double>(rows_written_) / seconds_between(began_, ended_),
            score_};
  }

 private:
  void submit_all(TaskQueue& queue, bool rehearsing) {
    Network network(queue, card_, options_.job.tile);
    load_weights(network, weights_);
    Tally tally(queue);
    Turnstile in_order(queue);
    for_each_batch(network, feed_, options_.batch_size, rehearsing, [&](const Variable& outputs, const Batch& batch) {
      if (batch.targets) score_batch(card_.loss, outputs, *batch.targets, tally);
      submit_writes(*answers(outputs).value, in_order);
    });
    tally.report([this](const Score& score) { score_ = Metrics::of(score, card_.has_accuracy()); });
  }

  Variable answers(const Variable& outputs) const {
    const Answer answer = answer_for(card_, options_.logits);
    if (answer == Answer::top_class) return Variable::constant(top_classes(*outputs.value));
    Tape tape;
    return answer == Answer::yes_or_no || answer == Answer::probabilities ? sigmoid(tape, outputs) : outputs;
  }

  void submit_writes(const Matrix& answers, Turnstile& in_order) {
    for (int64_t band = 0; band < answers.rows().count(); ++band) {
      std::vector<Access> accesses;
      for (int64_t column = 0; column < answers.columns().count(); ++column) {
        accesses.push_back({answers.read({band, column}).tile, Mode::read});
      }
      accesses.push_back(in_order.turn().access());
      const auto write = [this, rows = answers.rows()[band].count,
                          columns = answers.columns()](const TaskContext& task) { write_band(task, rows, columns); };
      answers.queue().submit(std::make_unique<Task>(Task{"write answers", TaskKind::host, std::move(accesses), write}));
    }
  }

  void write_band(const TaskContext& task, int64_t rows, Tiling columns) {
    std::vector<float> values(columns.length);
    for (int64_t row = 0; row < rows; ++row, ++rows_written_) {
      for (int64_t tile = 0; tile < columns.count(); ++tile) {
        std::copy_n(task.tile<float>(tile) + row * columns[tile].count, columns[tile].count,
                    &values[columns[tile].first]);
      }
      if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
        throw InputError(
            fmt::format("the model's output for row {} of {} is not finite; check that the data is scaled as "
                        "in training",
                        rows_written_, feed_.arrays[0]->info().label));
      }
      writer_.write_row(values);
    }
    ended_ = Clock::now();
    if (options_.prints_answers()) return;
    job_.console().show_progress(rows_written_, feed_.geometry.rows, "samples",
                                 [this] { return job_.describe_memory(); });
  }

  Job& job_;
  const PredictOptions& options_;
  const ModelCard& card_;
  SafetensorsFile weights_;
  Feeds feeds_;
  Feed feed_;
  AnswerWriter& writer_;
  Clock::time_point began_;
  Clock::time_point ended_;
  int64_t rows_written_ = 0;
  std::optional<Metrics> score_;
};

}  // namespace

void PredictOptions::declare(OptionTable& table) {
  table.text("MODEL", "FOLDER", model, "What 'spillway train --out' wrote").required = true;
  table.text("--x", "ARRAY", x, "Inputs, as FILE[:NAME]").required = true;
  table.text("--y", "ARRAY", y, "True targets, for the loss and the accuracy");
  table.flag("--logits", logits, "Write the raw outputs in place of labels");
  table.whole("--batch-size,--batch", batch_size, kAtLeastOne, "Samples at a time (default: 256)");
  job.declare(table, "A .csv or .npy file (default: CSV on standard output, unless --y or --json is given)");
}

PredictResult predict(const PredictOptions& options, std::ostream& standard_output, Console& console,
                      const StopFlag& stop) {
  const fs::path named = options.model;
  const fs::path folder = named.filename() == kWeightsFile ? named.parent_path() : named;
  const ModelCard card = read_model_card(folder);
  Job job(options.job, console, stop);
  const fs::path out = options.job.out;
  if (!out.empty() && out.extension() != ".csv" && out.extension() != ".npy") {
    throw InputError(fmt::format("--out {} names no format that predict writes; end it in .csv or .npy", out.string()));
  }
  for (const std::string& path : {options.job.out, options.job.trace}) {
    if (!path.empty()) job.require_free(path, {options.x, options.y, folder / kWeightsFile, folder / kCardFile});
  }
  const Samples samples = open_samples(options.x, options.y, job.host().traffic);
  require_suitable(samples, card, job.host());

  std::optional<OutputFile> file;
  if (!out.empty()) file.emplace(out, job.host().traffic);
  AnswerWriter writer(answer_for(card, options.logits), out.extension() == ".npy", samples[0]->info().rows(),
                      card.architecture.outputs(), [&](std::string_view text) {
                        if (file) file->append(text);
                        if (options.prints_answers()) standard_output << text;
                      });
  PredictionRun run(job, options, folder, card, samples, writer);
  job.run(run);
  if (file) file->commit();
  return run.result();
}

}  // namespace spillway
