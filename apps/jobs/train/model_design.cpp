#include "apps/jobs/train/model_design.h"

#include <cmath>

#include "apps/jobs/train/card/target_layout.h"
#include "apps/jobs/train/card/target_scale.h"
#include "apps/jobs/train/card/targets.h"
#include "apps/jobs/train/input_design.h"
#include "apps/jobs/train/tables/categories.h"
#include "datasets/io/json.h"
#include "datasets/io/unicode.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// The card of the weights that the run starts from, if it has a bearing on the data.
const ModelCard* earlier_card(const Origin& origin) {
  return origin.card && origin.architecture->input() != models::InputKind::tokens ? &origin.card->card : nullptr;
}

bool has_columns_from(NormalizeMode mode, const Schema& schema) {
  return std::ranges::all_of(schema.features, [mode](const Feature& feature) {
    const bool is_unscaled = feature.offset == 0 && feature.divisor == 1;
    if (!feature.categories.empty() || mode == NormalizeMode::automatic) return true;
    if (mode == NormalizeMode::none) return is_unscaled;
    return mode == NormalizeMode::unit ? feature.offset != feature.filling || feature.divisor == 1
                                       : feature.offset == feature.filling;
  });
}

class Designer {
 public:
  Designer(ModelCard outline, const TrainOptions& options, const Origin& origin, const Dataset& data, Job& job)
      : design_{std::move(outline)},
        options_(options),
        origin_(origin),
        data_(data),
        job_(job),
        earlier_(earlier_card(origin)),
        tables_(data.tables()) {}

  Design run() && {
    const bool has_features = tables_ && tables_->has_features();
    if (!has_features || !earlier_) choose_sample_shape(card_, data_, options_.sizes, origin_.preset);
    if (!card_.takes_tokens()) hold_out(data_.stored_samples());
    if (has_features && !keeps_scaling()) tables_->design_inputs(card_, options_.normalize, fitted_);
    if (!card_.takes_tokens()) name_outputs();
    card_.survey();
    design_.samples = data_.samples(card_);
    if (card_.takes_tokens()) {
      hold_out(design_.samples[0]->info().rows());
    } else {
      if (!has_features && !keeps_scaling()) {
        card_.normalization = choose_normalization(card_, data_, *design_.samples[0], options_.normalize,
                                                   origin_.preset, fitted_, job_.host());
      }
      design_targets();
      design_.samples = data_.samples(card_);
    }
    if (tables_) tables_->report_gaps(card_);
    require_storable_card();
    freeze(options_.freeze, card_.tensors);
    design_.sources = origin_.sources_for(card_, &job_.reporter(), why_new_outputs_);
    if (options_.class_weights)
      design_.class_weights = weigh_classes(*options_.class_weights, card_, *design_.samples[1], fitted_, job_.host());
    return std::move(design_);
  }

 private:
  void hold_out(int64_t samples) {
    const double share = options_.val_split.value_or(0);
    const int64_t rows = options_.lookback ? tables_->rows() : samples;
    fitted_ = {{0, rows}};
    if (share == 0) return;
    const int64_t held_out = std::llround(share * static_cast<double>(samples));
    if (held_out == 0 || held_out >= samples) {
      refuse("``val-split={}`` of {} samples leaves none for {}; choose another share", share, samples,
             held_out == 0 ? "validation" : "training");
    }
    if (options_.lookback) {
      design_.split = {{{0, samples - held_out}}, {{samples - held_out, held_out}}};
      fitted_ = {{0, static_cast<int64_t>(static_cast<double>(rows) * (1 - share))}};
    } else {
      design_.split = loader::split_rows(samples, held_out, RandomStream(options_.job.seed, Purpose::validation_split));
      if (card_.version > 1) fitted_ = design_.split->kept;
    }
  }

  /// Weights mean nothing under another scaling, so only a `normalize` that contradicts theirs changes it.
  bool keeps_scaling() const {
    if (!earlier_) return false;
    const Normalization& scaling = earlier_->normalization;
    if (scaling.is_per_column() && std::ssize(scaling.offsets) != element_count(card_.sample_shape)) return false;
    const bool keeps = earlier_->schema.features.empty() ? scaling.could_come_from(options_.normalize)
                                                         : has_columns_from(options_.normalize, earlier_->schema);
    job_.reporter().note(keeps ? fmt::format("preparing the inputs as {} says", origin_.card->path)
                               : fmt::format("``normalize={}`` replaces the scaling that {} was trained with",
                                             normalize_mode_names()[static_cast<size_t>(options_.normalize)],
                                             origin_.weights->label()));
    return keeps;
  }

  /// Sets the names of the targets and the classes. Classes keep their outputs if the earlier model has them all.
  void name_outputs() {
    card_.schema.targets.clear();
    for (const formats::TableColumn* column : target_columns()) card_.schema.targets.push_back(column->name);
    const bool has_names = data_.images() || !card_.schema.targets.empty();
    const bool keeps_count = earlier_ && options_.classes.value_or(earlier_->outputs) == earlier_->outputs;
    if (!card_.classes.empty() && keeps_count && options_.loss != nn::Loss::mse && has_names &&
        has_only_earlier_classes()) {
      keeps_classes_ = true;
      return;
    }
    card_.classes = data_.images() ? data_.images()->classes()
                                   : (tables_ ? tables_->find_classes(card_) : std::vector<std::string>());
    if (!earlier_ || !has_names) return;
    const auto same_name = [](const std::string& a, const std::string& b) {
      return io::composed_lower_case(a) == io::composed_lower_case(b);
    };
    if (!earlier_->classes.empty()) {
      why_new_outputs_ = "is for the classes " + list_names(earlier_->classes);
    } else if (!earlier_->schema.targets.empty() && !card_.schema.targets.empty() &&
               !std::ranges::equal(earlier_->schema.targets, card_.schema.targets, same_name)) {
      why_new_outputs_ = "is for " + list_names(earlier_->schema.targets);
    }
  }

  bool has_only_earlier_classes() const {
    if (!data_.images()) return tables_->has_only_classes_of(card_);
    return std::ranges::all_of(data_.images()->classes(),
                               [&](const std::string& name) { return find_class(card_.classes, name).has_value(); });
  }

  std::vector<const formats::TableColumn*> target_columns() const {
    return tables_ ? tables_->target_columns() : std::vector<const formats::TableColumn*>();
  }

  /// Decides the loss and the number of outputs.
  void fit_to_targets(io::ArrayReader& array) {
    TargetFacts targets = examine_targets(array, job_.host());
    const std::vector<const formats::TableColumn*> columns = target_columns();
    if (!columns.empty() && std::ranges::all_of(columns, &formats::TableColumn::is_whole))
      targets.array.type = ElementType::i64;
    if (card_.classes.size() == 1 && !options_.classes && card_.outputs == 0) {
      refuse("{} has the one class '{}'; name {}", array.info().label, card_.classes[0],
             data_.images() ? "the folder that has a folder for each class" : "another column");
    }
    int64_t given = card_.outputs > 0 ? card_.outputs : options_.classes.value_or(0);
    if (options_.classes.value_or(given) != given)
      refuse("``classes`` contradicts the {} outputs of the model's last layer; leave it out", given);
    std::optional<nn::Loss> asked = options_.lookback ? nn::Loss::mse : options_.loss;
    // A few rows say less about the task than the model that goes on with it.
    if (goes_on_with_earlier_task(targets, given)) {
      asked = earlier_->loss;
      given = earlier_->outputs;
    }
    card_.loss = asked ? *asked : infer_loss(targets, given > 0 ? given : std::ssize(card_.classes));
    card_.outputs = given > 0 ? given : outputs_for(targets, card_.loss);
    require_fit(targets, card_.loss, card_.outputs);
  }

  bool goes_on_with_earlier_task(const TargetFacts& targets, int64_t given) const {
    if (!earlier_ || !why_new_outputs_.empty() || (given > 0 && given != earlier_->outputs) ||
        options_.loss.value_or(earlier_->loss) != earlier_->loss)
      return false;
    const bool has_same_columns = !earlier_->schema.targets.empty() && !card_.schema.targets.empty();
    if (!keeps_classes_ && (!has_same_columns || !card_.classes.empty())) return false;
    return earlier_->loss != nn::Loss::cross_entropy || targets.array.row_elements() > 1
               ? targets.array.row_elements() == earlier_->outputs
               : targets.greatest.value < static_cast<double>(earlier_->outputs);
  }

  void design_targets() {
    io::ArrayReader& targets = *design_.samples[1];
    fit_to_targets(targets);
    card_.survey();
    if (earlier_ && why_new_outputs_.empty() && (earlier_->loss == nn::Loss::mse) != (card_.loss == nn::Loss::mse))
      why_new_outputs_ = earlier_->loss == nn::Loss::mse ? "is for quantities" : "is for classes";
    if (earlier_ && why_new_outputs_.empty() && card_.loss == nn::Loss::mse && has_other_size(targets))
      why_new_outputs_ = "is for quantities of quite another size";
    const bool keeps_outputs = origin_.weights && why_new_outputs_.empty() && keeps_last_layer(card_, *origin_.weights);
    // Classes that now come as numbers keep their names.
    if (card_.loss != nn::Loss::mse && card_.classes.empty() && target_columns().empty() && earlier_ && keeps_outputs)
      card_.classes = earlier_->classes;
    if (card_.version > 1 && target_columns().empty()) card_.target_image = find_target_image(card_, targets.info());
    if (card_.loss != nn::Loss::mse || options_.lookback) return;
    if (!card_.classes.empty()) {
      refuse("{} holds {}, so its values are classes; leave out ``loss=mse``", targets.info().label,
             data_.images() ? "folders" : "text");
    }
    if (earlier_ && keeps_outputs) {
      card_.schema.target_means = earlier_->schema.target_means;
      card_.schema.target_spread = earlier_->schema.target_spread;
    } else if (!target_columns().empty()) {
      choose_target_scale(card_, targets, fitted_, true, job_.host());
    } else if (card_.version > 1 && !keeps_outputs && options_.normalize != NormalizeMode::none) {
      choose_target_scale(card_, targets, fitted_, options_.normalize == NormalizeMode::standard, job_.host());
    }
  }

  /// Whether the targets are so far from those of the earlier model that they must be another quantity.
  bool has_other_size(io::ArrayReader& targets) const {
    if (card_.has_bounded_outputs || options_.lookback || options_.normalize == NormalizeMode::none ||
        (earlier_->version == 1 && earlier_->schema.target_means.empty()))
      return false;
    ModelCard fresh{.architecture = card_.architecture, .output_image = card_.output_image};
    choose_target_scale(fresh, targets, fitted_, true, job_.host());
    const Schema& before = earlier_->schema;
    const double shift = fresh.schema.target_mean(0) - (before.target_means.empty() ? 0 : before.target_mean(0));
    const double growth = fresh.schema.target_spread / before.target_spread;
    const bool varies = fresh.schema.target_spread != 1;
    return (varies && (growth > 100 || growth < 1e-3)) || std::abs(shift) > 1000 * before.target_spread;
  }

  void require_storable_card() const {
    if (options_.job.out.empty() || format_model_card(card_).size() <= io::kLongestJson) return;
    refuse(
        "the columns and categories would take more than the {} that {} may have; use fewer, or "
        "save the inputs as npy and scale them first",
        format_size(io::kLongestJson), kCardFile);
  }

  Design design_;
  ModelCard& card_ = design_.card;
  const TrainOptions& options_;
  const Origin& origin_;
  const Dataset& data_;
  Job& job_;
  const ModelCard* earlier_;
  const TableSamples* tables_;
  std::vector<Range> fitted_;
  bool keeps_classes_ = false;
  std::string why_new_outputs_;  // Empty unless the stored last layer is for something else.
};

}  // namespace

ModelCard outline_model(const TrainOptions& options, const Origin& origin) {
  ModelCard card{.architecture = origin.architecture, .version = origin.version};
  card.schema.lookback = options.lookback.value_or(0);
  if (const ModelCard* earlier = earlier_card(origin)) {
    if (earlier->schema.lookback != card.schema.lookback) {
      refuse(
          "{} was trained with {}; give the same, or start afresh", origin.weights->label(),
          earlier->schema.lookback > 0 ? fmt::format("``lookback={}``", earlier->schema.lookback) : "no ``lookback``");
    }
    card.sample_shape = earlier->sample_shape;
    card.normalization = earlier->normalization;
    card.images = earlier->images;
    card.loss = earlier->loss;
    card.classes = earlier->classes;
    card.schema = earlier->schema;
    card.schema.target_means.clear();
    if (!options.lookback) card.schema.target_spread = 1;
  }
  if (options.loss) card.loss = *options.loss;
  card.schema.letter_case = options.letter_case.value_or(card.schema.letter_case);
  if (options.job.text.na_values) card.schema.na_values = options.job.text.na_values;
  return card;
}

Design design_model(ModelCard outline, const TrainOptions& options, const Origin& origin, const Dataset& data,
                    Job& job) {
  return Designer(std::move(outline), options, origin, data, job).run();
}

}  // namespace spillway::jobs
