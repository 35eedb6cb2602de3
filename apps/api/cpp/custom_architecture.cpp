#include "apps/api/cpp/custom_architecture.h"

#include <set>

#include "apps/models/networks/layer_syntax.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/nn/dense/activations.h"

namespace spillway {
namespace detail {

struct Activations {
  models::Signal signal;
  size_t number;
  std::weak_ptr<void> pass;
};

/// One call of a model's `forward`.
struct NetPass {
  static const Activations& state_of(const Tensor& tensor) { return *tensor.state_; }

  Tensor wrap(models::Signal signal) {
    unused.insert(made);
    return Tensor(std::make_shared<Activations>(Activations{std::move(signal), made++, token}));
  }

  const models::Signal& use(const Tensor& tensor) {
    if (state_of(tensor).pass.lock() != token)
      refuse("the model uses a tensor from an earlier batch; keep none between calls");
    unused.erase(state_of(tensor).number);
    return state_of(tensor).signal;
  }

  /// Adds the layer's name to what `make` throws.
  template <class Make>
  Tensor named(const std::string& name, Make make) {
    if (name.empty() || !names.insert(name).second)
      refuse("the model has a second layer '{}', or one without a name; give each its own", name);
    try {
      return wrap(make());
    } catch (const InputError& error) {
      refuse("in the model, at '{}': {}", name, error.message());
    }
  }

  models::Layers& layers;
  const models::Fit& fit;
  std::shared_ptr<void> token = std::make_shared<char>();
  std::set<std::string> names{};
  std::set<size_t> unused{};
  size_t made = 0;
};

}  // namespace detail

namespace {

void require_within(const char* what, double value, Bounds bounds) {
  if (value >= bounds.least && value <= bounds.most) return;
  refuse("{} cannot be {}; give a number that is {}", what, value, bounds.description);
}

class CustomArchitecture final : public models::Architecture {
 public:
  explicit CustomArchitecture(CustomModel model) : model_(std::move(model)) {}

  models::InputKind input() const override {
    return model_.takes_images ? models::InputKind::images : models::InputKind::rows;
  }
  std::string describe(const models::Fit& /*fit*/) const override { return models::kCustomModel; }

  models::Signal forward(models::Layers& layers, models::Signal x, const models::Fit& fit) const override {
    detail::NetPass pass{layers, fit};
    Net net(pass);
    models::Signal result = pass.use(model_.forward(net, pass.wrap(std::move(x))));
    // Its gradient would never be written.
    if (!pass.unused.empty()) refuse("the model computes a tensor that it does not use; leave that layer out");
    if (result.is_image) refuse("the model ends in images; end it with flatten and linear");
    if (pass.names.empty()) refuse("the model has no weights; give it a layer such as linear");
    return result;
  }

 private:
  CustomModel model_;
};

}  // namespace

std::shared_ptr<const models::Architecture> custom_architecture(const CustomModel& model) {
  if (!model.forward) refuse("the model has no forward function; give it one");
  return std::make_shared<CustomArchitecture>(model);
}

int64_t Tensor::features() const { return detail::NetPass::state_of(*this).signal.shape.channels; }

int64_t Net::outputs() const { return pass_.fit.outputs; }

Tensor Net::layer(const std::string& name, const Tensor& x, const std::string& entry) {
  const models::Layer layer = models::parse_layer(lower_case(entry));
  const auto apply = [&] { return layer.type.apply(pass_.layers, layer, name, pass_.use(x)); };
  return name.empty() && layer.width == 0 && !layer.type.needs_flat_samples ? pass_.wrap(apply())
                                                                            : pass_.named(name, apply);
}

Tensor Net::linear(const std::string& name, const Tensor& x, int64_t features) {
  return pass_.named(name, [&] {
    if (features != outputs())
      require_within("the width", features, models::kWidths);  // That is 0 until the data are read.
    return pass_.layers.linear(name, pass_.use(x), features);
  });
}

Tensor Net::convolution(const std::string& name, const Tensor& x, int64_t filters, int size, int stride, int pad) {
  return pass_.named(name, [&] {
    require_within("the count of filters", filters, models::kWidths);
    require_within("the size", size, models::kWidths);
    require_within("the stride", stride, models::kWidths);
    require_within("the padding", pad, {"0 or more, and less than the size", 0, size - 1.0});
    return pass_.layers.convolution(name, pass_.use(x), filters, {size, stride, pad}, {});
  });
}

Tensor Net::batch_norm(const std::string& name, const Tensor& x) { return layer(name, x, "batchnorm"); }

Tensor Net::layer_norm(const std::string& name, const Tensor& x) { return layer(name, x, "layernorm"); }

Tensor Net::max_pool(const Tensor& x, int size) {
  require_within("the size of max_pool", size, models::kWidths);
  return pass_.wrap(pass_.layers.max_pool(pass_.use(x), {size, size}));
}

Tensor Net::flatten(const Tensor& x) { return layer("", x, "flatten"); }

Tensor Net::dropout(const Tensor& x, double rate) {
  require_within("the rate of dropout", rate, kFraction);
  return pass_.wrap(pass_.layers.dropout(pass_.use(x), rate));
}

Tensor Net::add(const Tensor& a, const Tensor& b) {
  const models::Signal& first = pass_.use(a);
  const models::Signal& second = pass_.use(b);
  if (first.shape != second.shape || first.is_image != second.is_image) {
    refuse("the model adds {} features of {} pixels to {} of {}; give both one shape", first.shape.channels,
           first.shape.pixels(), second.shape.channels, second.shape.pixels());
  }
  return pass_.wrap(pass_.layers.add(first, second));
}

Tensor Net::relu(const Tensor& x) { return layer("", x, "relu"); }
Tensor Net::gelu(const Tensor& x) { return layer("", x, "gelu"); }

Tensor Net::activate(const Tensor& x, device::ForeignKernel value, device::ForeignKernel gradient) {
  const auto function = [&](nn::Tape& tape, const nn::Variable& input) {
    return nn::foreign_activation(tape, input, std::make_shared<device::ForeignKernel>(std::move(value)),
                                  std::make_shared<device::ForeignKernel>(std::move(gradient)));
  };
  return pass_.wrap(pass_.layers.activate(function, pass_.use(x)));
}

}  // namespace spillway
