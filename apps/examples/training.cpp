// Trains a residual network with an activation of its own, and halves the rate whenever an epoch has not helped.
// Usage: training INPUTS LABELS, each as FILE[:NAME]
#include <cmath>
#include <cstdio>
#include <spillway/spillway.hpp>

/// A smooth ReLU.
struct Squareplus {
  float softness;

  SPILLWAY_HD float value(float x) const { return (x + std::sqrt(x * x + softness)) / 2; }
  SPILLWAY_HD float slope(float x) const { return (1 + x / std::sqrt(x * x + softness)) / 2; }
};

spillway::Tensor residual_network(spillway::Net& net, spillway::Tensor x) {
  x = net.linear("in", x, 64);
  for (const std::string block : {"first", "second"}) {
    const spillway::Tensor hidden = net.linear(block + ".up", net.layer_norm(block + ".norm", x), 128);
    x = net.add(x, net.linear(block + ".down", net.activate(hidden, Squareplus{0.1F}), x.features()));
  }
  return net.linear("out", x, net.outputs());
}

int main(int argc, char** argv) try {
  if (argc != 3) throw spillway::InputError("name the inputs and the labels, as in: training data.h5:x data.h5:y");
  const spillway::CustomModel model{residual_network};
  spillway::Options options{{"x", argv[1]}, {"y", argv[2]}, {"ram", "32M"}, {"quiet", true}};
  spillway::Trainer trainer(
      model,
      spillway::Options(options).set("val-split", 0.1).set("epochs", 5).set("out", "residual").set("force", true));

  double rate = 3e-3;
  double best = INFINITY;
  while (const std::optional<spillway::Epoch> epoch = trainer.train_epoch(rate)) {
    const double loss = epoch->val_loss.value();
    std::printf("epoch %ld at the rate %g: validation loss %.4f\n", epoch->number, rate, loss);
    if (loss >= best) rate /= 2;
    best = std::min(best, loss);
  }
  trainer.finish();

  const spillway::Summary score = spillway::predict(model, "residual", options);
  std::printf("accuracy on %s: %.4f\n", score.text("device").c_str(), score.number("result.accuracy"));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
