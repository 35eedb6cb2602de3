#include "apps/train/train_options.h"

#include "apps/train/targets.h"

namespace spillway {

void TrainOptions::declare(OptionTable& table) {
  table.begin_group("Data, as FILE[:NAME] in HDF5, npy, npz, IDX or safetensors");
  table.text("--x", "ARRAY", x, "Inputs, a row for each sample").required = true;
  table.text("--y", "ARRAY", y, "Targets: class numbers, one-hot rows or quantities").required = true;
  table.text("--val-x", "ARRAY", val_x, "Inputs that are scored after every epoch");
  table.text("--val-y", "ARRAY", val_y, "Their targets");
  table.real("--val-split", val_split, kFraction, "Hold out this share of the samples for validation");
  table.text("--test-x", "ARRAY", test_x, "Inputs that are scored at the end");
  table.text("--test-y", "ARRAY", test_y, "Their targets");
  table.choice<NormalizeMode>("--normalize", normalize, {"auto", "none", "unit", "standard"},
                              "How inputs are scaled (default: auto, which divides uint8 by 255)");
  table.choice<Shuffle>("--shuffle", shuffle, {"blocks", "none"}, "The order of samples (default: blocks)");
  table.size("--shuffle-window", shuffle_window, "Data that is mixed at once (default: 1/24 of it, from 1 to 32 MiB)");

  table.begin_group("Model");
  table
      .text("--model", "LAYERS", model,
            "mlp:128,64, or a list such as \"flatten, linear 512, relu, dropout 0.2, linear 10\"; "
            "gelu, tanh and sigmoid are layers too")
      .required = true;
  table.text("--init", "FILE", init, "Start from these safetensors weights (default: random ones)");
  table.choice<Loss>("--loss", loss, loss_names(), "(default: from the targets)");

  table.begin_group("Training");
  table.choice<OptimizerKind>("--optimizer", optimizer, {"sgd", "adam", "adamw", "rmsprop"}, "(default: adam)");
  table.real("--lr", lr, kNotNegative, "Learning rate (default: 0.001; 0.01 for rmsprop)");
  table.real("--momentum", momentum, kFraction, "For sgd and rmsprop (default: 0)");
  table.real("--weight-decay", weight_decay, kNotNegative, "(default: 0; 0.01 for adamw)");
  table.real("--alpha", alpha, kFraction, "Smoothing for rmsprop (default: 0.99)");
  table.real("--eps", eps, kPositive, "For adam, adamw and rmsprop (default: 1e-8)");
  table.whole("--epochs", epochs, {"from 1 to 10000000", 1, 1e7}, "Passes over the data (default: 10)");
  table.whole("--steps", steps, kAtLeastOne, "End early, after this many batches");
  table.whole("--batch-size,--batch", batch_size, kAtLeastOne, "Samples in a step (default: 128)");

  job.declare(table, "A folder for the model, its metrics and curves (default: nothing is saved)");
}

void TrainOptions::require_consistent() const {
  const auto refuse_if = [](bool wrong, const char* message) {
    if (wrong) throw InputError(message);
  };
  refuse_if(val_x.empty() != val_y.empty(), "--val-x and --val-y go together; give both");
  refuse_if(test_x.empty() != test_y.empty(), "--test-x and --test-y go together; give both");
  refuse_if(val_split && !val_x.empty(), "--val-split and --val-x both name validation data; give one of them");
  const bool is_adam = optimizer == OptimizerKind::adam || optimizer == OptimizerKind::adamw;
  refuse_if(momentum && is_adam, "--momentum is for sgd and rmsprop; choose one with --optimizer, or leave it out");
  refuse_if(alpha && optimizer != OptimizerKind::rmsprop,
            "--alpha is for --optimizer rmsprop; choose that, or leave it out");
  refuse_if(eps && optimizer == OptimizerKind::sgd, "sgd has no --eps; leave it out");
}

OptimizerSettings TrainOptions::optimizer_settings() const {
  OptimizerSettings settings(optimizer);
  settings.rate = lr.value_or(settings.rate);
  settings.momentum = momentum.value_or(settings.momentum);
  settings.weight_decay = weight_decay.value_or(settings.weight_decay);
  settings.alpha = alpha.value_or(settings.alpha);
  settings.eps = eps.value_or(settings.eps);
  return settings;
}

}  // namespace spillway
