#include "apps/jobs/train/train_options.h"

#include "apps/jobs/train/card/targets.h"
#include "apps/models/networks/layer_syntax.h"
#include "apps/models/networks/vision.h"
#include "engine/core/refusal.h"

#include <fmt/ranges.h>

namespace spillway::jobs {

void TrainOptions::declare(OptionTable& table) {
  declare_data(table);
  declare_model(table);
  declare_training(table);
  job.declare(table, "A folder for the model, its metrics, curves and checkpoint (default: nothing is saved)",
              Resumable::yes);
  job.declare_ranks(table);
}

void TrainOptions::declare_data(OptionTable& table) {
  table.begin_group("Data, as FILE[:NAME] in HDF5, NetCDF, npy, npz, IDX, safetensors or CSV");
  table.array("x", "ARRAY", training.x,
              "Inputs, a row for each sample; or a folder with a folder of images for each class");
  table.array("y", "ARRAY", training.y,
              "Targets: classes, one-hot rows or quantities. A table's other columns are the inputs");
  table.array("tokens", "ARRAY", training.tokens,
              "For a language model, token ids in place of both: a flat array, or a row for each sample");
  table.array("labels", "ARRAY", training.labels,
              "The same ids, with -100 for those that are not to be learnt (default: 'labels' beside 'input_ids' in "
              "their file, or else all are learnt)");
  table.array("val-x", "ARRAY", validation.x, "Inputs that are scored after every epoch");
  table.array("val-y", "ARRAY", validation.y, "Their targets");
  table.array("val-tokens", "ARRAY", validation.tokens, "The same for a language model");
  table.array("val-labels", "ARRAY", validation.labels, "The labels of those tokens");
  table.real("val-split", val_split, kFraction, "Hold out this share of the samples for validation");
  table.array("test-x", "ARRAY", test.x, "Inputs that are scored at the end").bearing = Bearing::extent;
  table.array("test-y", "ARRAY", test.y, "Their targets").bearing = Bearing::extent;
  table.array("test-tokens", "ARRAY", test.tokens, "The same for a language model").bearing = Bearing::extent;
  table.array("test-labels", "ARRAY", test.labels, "The labels of those tokens").bearing = Bearing::extent;
  sizes.declare(table);
  table.whole("lookback", lookback, {"from 1 to 100000", 1, 1e5},
              "Forecast a table's targets from this many rows before; ``val-split`` then takes the last ones");
  job.declare_reading(table);
  table.choice<LetterCase>("letter-case", letter_case, letter_case_names(),
                           "Whether categories that differ only in case are one (default: auto, which merges truth "
                           "values and words of three letters or more)");
  table.flag("random-flip", augmentation.flip, "Mirror half of the training images");
  table.add("random-crop", "N", "Pad training images with N pixels, and crop them back at a random place",
            [this](const std::string& text) {
              augmentation.shift = static_cast<int32_t>(parse_whole(text, {"from 0 to 8192", 0, 8192}));
            });
  table.choice<NormalizeMode>(
      "normalize", normalize, normalize_mode_names(),
      "How inputs are scaled (default: auto, which is as the weights of ``init`` expect, or else "
      "standardises a table's columns and divides pixels by their white)");
  declare_shuffling(table, shuffle, shuffle_window);
}

void declare_shuffling(OptionTable& table, Shuffle& shuffle, std::optional<Size>& window) {
  table.choice<Shuffle>("shuffle", shuffle, {"blocks", "none"}, "The order of samples (default: blocks)");
  table.size("shuffle-window", window, "Data that is mixed at once (default: 1/24 of it, from 1 to 32 MiB)");
}

void TrainOptions::declare_model(OptionTable& table) {
  table.begin_group("Model");
  table
      .text("model", "MODEL", model,
            fmt::format("{}, a Hugging Face folder or cached name (GPT-2, Llama, Mistral, Qwen2, Qwen3), mlp:128,64, "
                        "or a list such as "
                        "\"conv 32 3 pad=1, relu, flatten, linear 10\" of the layers {}",
                        fmt::join(models::vision_model_names(), ", "), list_names(models::layer_names(), SIZE_MAX)))
      .required = true;
  table.text("init", "FILE", init,
             "Start from these safetensors weights, from a run's folder, or from an adapter's (default: random ones)");
  table
      .add("freeze", "PATTERN", "Keep these layers fixed, as in 'conv1,layer[12]', or with '!fc' all others",
           [this](const std::string& text) {
             for (const std::string& pattern : split_list(text)) freeze.push_back(pattern);
           })
      .repeatable = true;
  lora.declare(table);
  table.whole("classes", classes, models::kWidths, "Outputs of the last layer (default: from the targets)");
  table.real("dropout", dropout, {kFraction.description, 0, 1 - 1e-6},
             "The rate of all the model's dropout; 0 turns it off (default: the model's)");
  table.choice<nn::Loss>("loss", loss, loss_names(), "What training lowers (default: from the targets)");
  table.add("class-weights", "LIST",
            "How much each class counts in training: balanced, a list such as 1,5, or names as in spam=5 (default: all "
            "alike)",
            [this](const std::string& text) { class_weights = ClassWeights::parse(text); });
  table.add("precision", "f32|tf32|bf16",
            "What products read, and for bf16 what activations are; weights and sums stay float32 (default: f32)",
            [this](const std::string& text) {
              std::vector<std::string> names = precision_names();
              names.insert(names.end(), {"fp32", "float32"});
              const size_t choice = parse_choice(text, names);
              precision =
                  choice < precision_names().size() ? static_cast<device::Precision>(choice) : device::Precision::f32;
            });
}

void TrainOptions::declare_training(OptionTable& table) {
  table.begin_group("Training");
  table.choice<nn::OptimizerKind>("optimizer", optimizer, optimizer_names(),
                                  "How weights follow their gradients (default: adam)");
  table.real("lr", lr, kNotNegative, "Learning rate (default: 0.001; 0.01 for rmsprop)");
  table.real("momentum", momentum, kFraction, "For sgd and rmsprop (default: 0)");
  table.real("weight-decay", weight_decay, kNotNegative,
             "Draws weights towards zero, as in PyTorch (default: 0; 0.01 for adamw)");
  table.real("alpha", alpha, kFraction, "Smoothing for rmsprop (default: 0.99)");
  table.real("eps", eps, kPositive, "For adam, adamw and rmsprop (default: 1e-8)");
  table.real("clip-norm", clip_norm, kPositive,
             "Scale gradients down to this joint norm (default: they are left alone)");
  table.choice<nn::Decay>("schedule", schedule, decay_names(),
                          "How the rate falls to zero over the run (default: constant)");
  table.add("warmup", "N", "Steps over which the rate rises from zero, or a share of all, such as 0.1 (default: 0)",
            [this](const std::string& text) {
              warmup = parse_real(text, kNotNegative);
              if (warmup >= 1) parse_whole(text, kAtLeastOne);
            });
  table.whole("patience,early-stopping", patience, kAtLeastOne,
              "Stop after this many epochs without a lower validation loss, and keep the best weights");
  table
      .whole("eval-every", eval_every, kAtLeastOne,
             "Score the validation data every so many steps too (default: only after each epoch)")
      .bearing = Bearing::extent;
  table.whole("epochs", epochs, {"from 0 to 10000000", 0, 1e7}, "Passes over the data (default: 10)").bearing =
      Bearing::extent;
  table.whole("steps", steps, {kNotNegative.description, 0, kAtLeastOne.most}, "End early, after this many batches")
      .bearing = Bearing::extent;
  table.whole("batch-size,batch", batch_size, kAtLeastOne, "Samples in a step (default: 128)");
}

void TrainOptions::require_consistent(const models::Architecture& architecture) const {
  const auto refuse_if = [](bool wrong, const char* message) {
    if (wrong) refuse(message);
  };
  refuse_if(val_split && !validation.empty(),
            "``val-split`` and ``val-x`` or ``val-tokens`` both name validation data; give one of them");
  refuse_if(patience && val_split.value_or(0) == 0 && validation.empty(),
            "``patience`` watches the validation loss; add ``val-split=0.1``, or name validation data");
  refuse_if(eval_every && val_split.value_or(0) == 0 && validation.empty(),
            "``eval-every`` scores validation data; add ``val-split=0.1``, or name some");
  refuse_if(!freeze.empty() && dynamic_cast<const models::AdaptedModel*>(&architecture),
            "beside an adapter every weight is frozen; leave out ``freeze``, and choose layers with ``lora-targets``");
  refuse_if(lookback && loss.value_or(nn::Loss::mse) != nn::Loss::mse,
            "``lookback`` forecasts quantities, with ``loss=mse``; leave out ``loss``");
  const bool takes_images = architecture.input() == models::InputKind::images;
  refuse_if(!takes_images && augmentation.moves_pixels(),
            "``random-flip=true`` and ``random-crop`` are for a model that begins with a convolution or pooling; leave "
            "them out");
  refuse_if(!takes_images && normalize == NormalizeMode::imagenet,
            "``normalize=imagenet`` is for a model that begins with a convolution; leave it out");
  if (architecture.input() == models::InputKind::tokens) {
    refuse_if(loss.value_or(nn::Loss::cross_entropy) != nn::Loss::cross_entropy,
              "a language model is trained on cross-entropy; leave out ``loss``");
    refuse_if(classes.has_value(), "a language model's classes are its vocabulary; leave out ``classes``");
    refuse_if(normalize != NormalizeMode::automatic && normalize != NormalizeMode::none,
              "token ids cannot be scaled; leave out ``normalize``");
  }
  const bool is_adam = optimizer == nn::OptimizerKind::adam || optimizer == nn::OptimizerKind::adamw;
  refuse_if(momentum && is_adam, "``momentum`` is for sgd and rmsprop; choose one with ``optimizer``, or leave it out");
  refuse_if(alpha && optimizer != nn::OptimizerKind::rmsprop,
            "``alpha`` is for ``optimizer=rmsprop``; choose that, or leave it out");
  refuse_if(eps && optimizer == nn::OptimizerKind::sgd, "sgd has no ``eps``; leave it out");
}

nn::OptimizerSettings TrainOptions::optimizer_settings() const {
  nn::OptimizerSettings settings(optimizer);
  settings.rate = lr.value_or(settings.rate);
  settings.momentum = momentum.value_or(settings.momentum);
  settings.weight_decay = weight_decay.value_or(settings.weight_decay);
  settings.alpha = alpha.value_or(settings.alpha);
  settings.eps = eps.value_or(settings.eps);
  return settings;
}

}  // namespace spillway::jobs
