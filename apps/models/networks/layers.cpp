#include "apps/models/networks/layers.h"

#include <cmath>

#include "engine/core/refusal.h"
#include "engine/nn/conv/convolution.h"
#include "engine/nn/conv/images.h"
#include "engine/nn/dense/activations.h"
#include "engine/nn/dense/embedding.h"
#include "engine/nn/dense/low_rank.h"
#include "engine/nn/norm/layer_norm.h"

namespace spillway::models {
namespace {

constexpr Initializer kZeros{Initializer::Kind::constant, 0};
constexpr Initializer kOnes{Initializer::Kind::constant, 1};

/// PyTorch's default for weights and biases alike.
Initializer by_fan_in(int64_t inputs) {
  return {Initializer::Kind::uniform, 1 / std::sqrt(static_cast<float>(inputs))};
}

TensorSpec matrix_spec(std::string name, int64_t rows, int64_t columns, Initializer start) {
  return {std::move(name), {rows, columns}, start, [rows, columns](const nn::TileRule& rule) {
            return std::pair(rule.features(rows), rule.features(columns));
          }};
}

device::Epilogue epilogue_for(const DenseOptions& options) {
  if (options.activation == nn::relu) return device::Epilogue::relu;
  return options.activation == nn::gelu_tanh ? device::Epilogue::gelu_tanh : device::Epilogue::bias;
}

void require_flat(const Signal& x) {
  if (x.is_image) refuse("it needs flat samples, and gets images; put 'flatten' before it");
}

device::Sweep sweep_over(const Signal& x, Window2d window) {
  if (!x.is_image) refuse("it needs images, and gets flat samples; put it before 'flatten' and 'linear'");
  const auto slide = [&](int64_t length) {
    return device::Slide::fixed(static_cast<int32_t>(length), window.size, window.stride, window.pad);
  };
  const device::Sweep sweep{slide(x.shape.height), slide(x.shape.width)};
  if (sweep.output_pixels() > 0) return sweep;
  refuse("a window of {} does not fit in the {}x{} pixels that are left; use larger images, or less pooling",
         window.size, x.shape.height, x.shape.width);
}

Signal swept(int64_t channels, const device::Sweep& sweep) {
  return {{channels, sweep.y.outputs, sweep.x.outputs}, true};
}

Signal with(Signal signal, nn::Variable variable) {
  signal.variable = std::move(variable);
  return signal;
}

Signal bounded(Signal signal, bool is_bounded) {
  signal.is_bounded = is_bounded;
  return signal;
}

}  // namespace

nn::Parameter* Layers::tensor(TensorSpec spec) {
  if (pass_) return &pass_->parameters[tensors_used_++];
  constexpr size_t kMostTensors = 65536;
  constexpr double kMostNumbers = 0x1p40;
  surveyed_numbers_ += std::accumulate(spec.shape.begin(), spec.shape.end(), 1.0, [](double product, int64_t length) {
    return product * static_cast<double>(length);
  });
  if (survey_->size() == kMostTensors || surveyed_numbers_ > kMostNumbers)
    refuse("the model has more than {} tensors or 2^40 weights; use fewer or narrower layers", kMostTensors);
  spec.frozen = lora_ && !spec.is_of_adapter;
  survey_->push_back(std::move(spec));
  return nullptr;
}

nn::Parameter* Layers::row_for(const Signal& x, std::string name, Initializer start, TensorSpec::Role role) {
  const auto cut = [length = x.shape.channels, is_image = x.is_image](const nn::TileRule& rule) {
    return std::pair(tiles::Tiling{1, 1}, is_image ? rule.channels(length) : rule.features(length));
  };
  return tensor(
      {std::move(name), role == TensorSpec::Role::counter ? Shape() : Shape{x.shape.channels}, start, cut, role});
}

Signal Layers::linear(const std::string& name, const Signal& x, int64_t outputs, const DenseOptions& options) {
  require_flat(x);
  const int64_t inputs = x.shape.channels;
  Signal y = Signal::flat(outputs);
  surveyed_outputs_ += static_cast<double>(outputs);
  const Initializer start =
      options.spread > 0 ? Initializer{Initializer::Kind::normal, options.spread} : by_fan_in(inputs);
  const bool by_input = options.layout == nn::WeightLayout::row_per_input;
  TensorSpec spec = matrix_spec(name + ".weight", by_input ? inputs : outputs, by_input ? outputs : inputs, start);
  spec.layout = options.layout;
  nn::Parameter* weight = tensor(std::move(spec));
  nn::Parameter* bias = options.biased ? row_for(y, name + ".bias", options.spread > 0 ? kZeros : start) : nullptr;
  const bool is_adapted = lora_ && lora_->adapts(name);
  const device::Epilogue epilogue = epilogue_for(options.biased && !is_adapted ? options : DenseOptions());
  if (pass_) {
    y.variable = nn::linear(*pass_->tape, x.variable, *weight, bias,
                            {options.layout, !is_repeat_ || !options.ends_block, epilogue});
  }
  if (is_adapted) y = add_adapter(name, x, y);
  if (options.activation && epilogue == device::Epilogue::bias) return activate(options.activation, y);
  return bounded(y, options.activation != nullptr);
}

Signal Layers::add_adapter(const std::string& layer, const Signal& x, const Signal& y) {
  const auto factor = [&](std::string_view ending, int64_t rows, int64_t columns, Initializer start) {
    TensorSpec spec = matrix_spec(fmt::format("{}{}{}", kLoraPrefix, layer, ending), rows, columns, start);
    spec.is_of_adapter = true;
    return tensor(std::move(spec));
  };
  nn::Parameter* down = factor(kLoraDown, lora_->rank, x.shape.channels, by_fan_in(x.shape.channels));
  nn::Parameter* up = factor(kLoraUp, y.shape.channels, lora_->rank, kZeros);
  if (!pass_) return y;
  const Signal inputs = lora_->dropout > 0 ? dropout(x, lora_->dropout) : x;
  return with(y, nn::add_low_rank(*pass_->tape, inputs.variable, {*down, *up, lora_->scale()}, y.variable));
}

Signal Layers::block(const Signal& x, const std::function<Signal(Layers&, const Signal&)>& body) {
  block_width_ = x.shape.channels;
  ++blocks_;
  if (!pass_ || blocks_ > pass_->recomputed_blocks) return body(*this, x);
  return with(x, pass_->tape->checkpoint([this, start = *this, x, body](nn::Tape& tape, bool is_repeat) {
    Layers layers = start;
    layers.pass_->tape = &tape;
    layers.is_repeat_ = is_repeat;
    const Signal y = body(layers, x);
    if (!is_repeat) {  // By the time of the repeat, `this` has gone.
      tensors_used_ = layers.tensors_used_;
      random_draws_ = layers.random_draws_;
    }
    return y.variable;
  }));
}

Signal Layers::activate(const std::function<nn::Variable(nn::Tape&, const nn::Variable&)>& function,
                        const Signal& x) const {
  return pass_ ? with(x, function(*pass_->tape, x.variable)) : bounded(x, true);
}

Signal Layers::dropout(const Signal& x, double rate) {
  if (!pass_) return x;
  return with(x, nn::dropout(*pass_->tape, x.variable, static_cast<float>(pass_->dropout.value_or(rate)),
                             pass_->random.branch(random_draws_++)));
}

Signal Layers::add(const Signal& a, const Signal& b) const {
  return pass_ ? with(a, nn::add(*pass_->tape, a.variable, b.variable)) : bounded(a, a.is_bounded && b.is_bounded);
}

Signal Layers::gated_linear(const std::string& name, const Signal& gate, const Signal& x, int64_t outputs,
                            const DenseOptions& options) {
  if (!pass_) return linear(name, x, outputs, options);
  const nn::Variable gated = nn::swiglu(*pass_->tape, gate.variable, x.variable);
  Signal y = linear(name, with(x, gated), outputs, options);
  if (pass_->tape->recomputes()) nn::recompute_swiglu(*pass_->tape, gate.variable, x.variable, gated);
  return y;
}

Signal Layers::batch_norm(const std::string& name, const Signal& x, nn::Clamp clamp) {
  nn::Parameter* gain = row_for(x, name + ".weight", kOnes);
  nn::Parameter* shift = row_for(x, name + ".bias", kZeros);
  nn::Parameter* mean = row_for(x, name + ".running_mean", kZeros, TensorSpec::Role::statistic);
  nn::Parameter* variance = row_for(x, name + ".running_var", kOnes, TensorSpec::Role::statistic);
  nn::Parameter* batches = row_for(Signal::flat(1), name + ".num_batches_tracked", kZeros, TensorSpec::Role::counter);
  return pass_ ? with(x, nn::batch_norm(*pass_->tape, x.variable, {*gain, *shift, *mean, *variance, *batches}, clamp))
               : bounded(x, clamp.least > -INFINITY);
}

Signal Layers::layer_norm(const std::string& name, const Signal& x, double eps) {
  require_flat(x);
  nn::Parameter* gain = row_for(x, name + ".weight", kOnes);
  nn::Parameter* shift = row_for(x, name + ".bias", kZeros);
  return pass_ ? with(x, nn::layer_norm(*pass_->tape, x.variable, *gain, *shift, static_cast<float>(eps)))
               : bounded(x, false);
}

Signal Layers::rms_norm(const std::string& name, const Signal& x, double eps) {
  require_flat(x);
  nn::Parameter* gain = row_for(x, name + ".weight", kOnes);
  return pass_ ? with(x, nn::rms_norm(*pass_->tape, x.variable, *gain, static_cast<float>(eps))) : x;
}

Signal Layers::rms_norm_of_heads(const std::string& name, const Signal& x, int64_t head_size, double eps) {
  const auto whole = [head_size](const nn::TileRule& /*rule*/) {
    return std::pair(tiles::Tiling{1, 1}, tiles::Tiling{head_size, head_size});
  };
  nn::Parameter* gain = tensor({name + ".weight", {head_size}, kOnes, whole});
  return pass_ ? with(x, nn::rms_norm_of_heads(*pass_->tape, x.variable, *gain, static_cast<float>(eps))) : x;
}

Signal Layers::convolution(const std::string& name, const Signal& x, int64_t filters, Window2d window,
                           const FilterOptions& options) {
  const nn::Convolution convolution{sweep_over(x, window), x.shape.channels, filters, options.groups};
  if (x.shape.channels % options.groups != 0 || filters % options.groups != 0) {
    refuse("groups={} must divide both the {} channels that come in and the {} filters; choose a number that does",
           options.groups, x.shape.channels, filters);
  }
  const Signal y = swept(filters, convolution.sweep);
  surveyed_outputs_ += static_cast<double>(filters) * static_cast<double>(y.shape.pixels());
  const int64_t depth = x.shape.channels / options.groups;
  const int64_t taps = convolution.sweep.taps();
  const Initializer start =
      options.he_start ? Initializer{Initializer::Kind::normal, std::sqrt(2 / static_cast<float>(filters * taps))}
                       : by_fan_in(depth * taps);
  const auto cut = [convolution](const nn::TileRule& rule) {
    return std::pair(convolution.filter_rows(rule), convolution.filter_columns(rule));
  };
  nn::Parameter* weight = tensor({name + ".weight", {filters, depth, window.size, window.size}, start, cut});
  nn::Parameter* bias = options.biased ? row_for(y, name + ".bias", options.he_start ? kZeros : start) : nullptr;
  return with(y, pass_ ? convolve(*pass_->tape, x.variable, convolution, *weight, bias, pass_->rule) : nn::Variable());
}

Signal Layers::max_pool(const Signal& x, Window2d window) const {
  const device::Sweep sweep = sweep_over(x, window);
  return with(swept(x.shape.channels, sweep),
              pass_ ? nn::max_pool(*pass_->tape, x.variable, sweep, pass_->rule) : nn::Variable());
}

Signal Layers::average_pool(const Signal& x, Window2d window) const {
  const device::Sweep sweep = sweep_over(x, window);
  return with(swept(x.shape.channels, sweep),
              pass_ ? nn::average_pool(*pass_->tape, x.variable, sweep, pass_->rule) : nn::Variable());
}

Signal Layers::adaptive_pool(const Signal& x, int32_t side) const {
  const device::Sweep whole = sweep_over(x, {1});
  if (whole.y.inputs == side && whole.x.inputs == side) return x;
  const device::Sweep sweep{device::Slide::adaptive(whole.y.inputs, side),
                            device::Slide::adaptive(whole.x.inputs, side)};
  return with(swept(x.shape.channels, sweep),
              pass_ ? nn::average_pool(*pass_->tape, x.variable, sweep, pass_->rule) : nn::Variable());
}

Signal Layers::flatten(const Signal& x) const {
  if (!x.is_image) return x;
  Signal flat =
      Signal::flat(x.shape.channels * x.shape.pixels(),
                   pass_ ? nn::flatten(*pass_->tape, x.variable, x.shape.pixels(), pass_->rule) : nn::Variable());
  flat.flattened = x.shape;
  return bounded(std::move(flat), x.is_bounded);
}

Embedding Layers::table(const std::string& name, int64_t rows, int64_t width, float spread) {
  return {rows, width, tensor(matrix_spec(name + ".weight", rows, width, {Initializer::Kind::normal, spread}))};
}

Signal Layers::embed(const Embedding& table, const Signal& ids, std::optional<int64_t> untrained_id) const {
  return Signal::flat(table.width,
                      pass_ ? nn::embed(*pass_->tape, ids.variable, *table.parameter, untrained_id) : nn::Variable());
}

Signal Layers::positions(const Signal& ids) const {
  return pass_ ? with(ids, nn::Variable::constant(nn::positions(ids.variable.value->queue(), ids.variable.value->rows(),
                                                                pass_->sequences)))
               : ids;
}

Signal Layers::attention(const std::vector<Signal>& inputs, nn::Attention attention) {
  const int64_t width = attention.heads * attention.head_size;
  if (!pass_) return Signal::flat(width);
  const auto part = [&](size_t which, int64_t if_joined) {
    return inputs.size() == 1 ? nn::HeadColumns{inputs[0].variable, if_joined}
                              : nn::HeadColumns{inputs[which].variable};
  };
  const int64_t key_width = attention.key_heads * attention.head_size;
  attention.sequences = pass_->sequences;
  attention.dropout = static_cast<float>(pass_->dropout.value_or(attention.dropout));
  return Signal::flat(width,
                      nn::causal_attention(*pass_->tape, part(0, 0), part(1, width), part(2, width + key_width),
                                           std::move(attention), pass_->rule, pass_->random.branch(random_draws_++)));
}

Signal Layers::read_out(const Embedding& table, const Signal& x) {
  return {{table.rows, 1, 1}, false, x.variable, table.parameter};
}

}  // namespace spillway::models
