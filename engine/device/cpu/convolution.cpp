#include <array>
#include <optional>

#include "engine/core/units.h"
#include "engine/device/cpu/onednn.h"
#include "engine/device/cpu/primitive.h"

namespace spillway::device::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

/// One of the three arrays of a pass, as we keep it and as oneDNN's kernel wants it.
struct Role {
  int argument;
  Layout kept;
  Layout wanted;
};

struct ConvolutionPlan {
  dnnl::primitive primitive;
  Layout scratch;
  std::array<Role, 3> roles;
};

/// oneDNN 2 describes an operation apart from its attributes, and oneDNN 3 together with them.
template <class Operation, class... Hint, class... Arguments>
typename Operation::primitive_desc describe_pass(const std::tuple<Arguments...>& arguments, const Hint&... hint) {
  const auto construct = [&](const Arguments&... values) -> typename Operation::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {cpu_engine(), values..., hint..., attributes_for(false)};
#else
    return {typename Operation::desc(values...), attributes_for(false), cpu_engine(), hint...};
#endif
  };
  return std::apply(construct, arguments);
}

/// The three arrays of a convolution. The one that `pass` writes holds floats.
struct PassLayouts {
  PassLayouts(const ConvolutionShape& shape, ConvolutionPass pass, DataType factors) : sweep(shape.sweep) {
    const auto type = [&](ConvolutionPass writer) { return pass == writer ? DataType::f32 : factors; };
    const auto& [y, x] = sweep;
    input = {{shape.samples, shape.in_channels, y.inputs, x.inputs}, type(ConvolutionPass::input_gradient), Tag::nhwc};
    output = {{shape.samples, shape.out_channels, y.outputs, x.outputs}, type(ConvolutionPass::forward), Tag::nhwc};
    Dims lengths{shape.out_channels / shape.groups, shape.in_channels / shape.groups, y.size, x.size};
    if (shape.groups > 1) lengths.insert(lengths.begin(), shape.groups);
    filters = {lengths, type(ConvolutionPass::weight_gradient), shape.groups > 1 ? Tag::goihw : Tag::oihw};
    any_filters = {lengths, type(ConvolutionPass::weight_gradient), Tag::any};
  }

  auto operation() const {
    const auto& [y, x] = sweep;
    return std::tuple(dnnl::algorithm::convolution_direct, input, any_filters, output, Dims{y.stride, x.stride},
                      Dims{y.pad, x.pad}, Dims{y.pad, x.pad});
  }

  Sweep sweep;
  Layout input;
  Layout output;
  Layout filters;
  Layout any_filters;
};

ConvolutionPlan plan_convolution(const ConvolutionShape& shape, DataType factors) {
  const auto forward = describe_pass<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training),
                     PassLayouts(shape, ConvolutionPass::forward, factors).operation()));
  const PassLayouts arrays(shape, shape.pass, factors);
  const Layout& input = arrays.input;
  const Layout& output = arrays.output;
  const Layout& filters = arrays.filters;
  if (shape.pass == ConvolutionPass::forward) {
    return {dnnl::convolution_forward(forward),
            forward.scratchpad_desc(),
            {{{DNNL_ARG_SRC, input, input},
              {DNNL_ARG_WEIGHTS, filters, forward.weights_desc()},
              {DNNL_ARG_DST, output, output}}}};
  }
  if (shape.pass == ConvolutionPass::input_gradient) {
    const auto pass = describe_pass<dnnl::convolution_backward_data>(arrays.operation(), forward);
    return {dnnl::convolution_backward_data(pass),
            pass.scratchpad_desc(),
            {{{DNNL_ARG_DIFF_DST, output, output},
              {DNNL_ARG_WEIGHTS, filters, pass.weights_desc()},
              {DNNL_ARG_DIFF_SRC, input, input}}}};
  }
  const auto pass = describe_pass<dnnl::convolution_backward_weights>(arrays.operation(), forward);
  return {dnnl::convolution_backward_weights(pass),
          pass.scratchpad_desc(),
          {{{DNNL_ARG_SRC, input, input},
            {DNNL_ARG_DIFF_DST, output, output},
            {DNNL_ARG_DIFF_WEIGHTS, filters, pass.diff_weights_desc()}}}};
}

/// A change of layout between one of our arrays and its copy in the workspace.
struct Detour {
  dnnl::reorder reorder;
  Layout scratch;
  size_t offset;
};

class Convolution final : public Primitive {
 public:
  Convolution(const ConvolutionShape& shape, DataType factors)
      : plan_(plan_convolution(shape, factors)), stream_(cpu_engine()), scratch_bytes_(plan_.scratch.get_size()) {
    for (size_t index = 0; index < detours_.size(); ++index) {
      const Role& role = plan_.roles[index];
      const bool accumulate = index == kResult && shape.accumulate;
      if (role.kept == role.wanted && !accumulate) continue;
      const dnnl::reorder::primitive_desc reorder(cpu_engine(), index == kResult ? role.wanted : role.kept,
                                                  cpu_engine(), index == kResult ? role.kept : role.wanted,
                                                  attributes_for(accumulate));
      detours_[index] = Detour{dnnl::reorder(reorder), reorder.scratchpad_desc(), copy_bytes_};
      copy_bytes_ += round_up(role.wanted.get_size(), 4 * kKiB);
      scratch_bytes_ = std::max(scratch_bytes_, reorder.scratchpad_desc().get_size());
    }
  }

  size_t workspace_bytes() const override { return copy_bytes_ + scratch_bytes_; }

  void run(const Arrays& given) override {
    const std::array<void*, 3> arrays{const_cast<void*>(given.a), const_cast<void*>(given.b), given.c};
    auto* const copies = static_cast<std::byte*>(given.workspace);
    std::unordered_map<int, dnnl::memory> arguments{
        {DNNL_ARG_SCRATCHPAD, {plan_.scratch, cpu_engine(), copies + copy_bytes_}}};
    for (size_t index = 0; index < arrays.size(); ++index) {
      const std::optional<Detour>& detour = detours_[index];
      const Role& role = plan_.roles[index];
      arguments[role.argument] =
          dnnl::memory(role.wanted, cpu_engine(), detour ? copies + detour->offset : arrays[index]);
      if (index == kResult) plan_.primitive.execute(stream_, arguments);
      if (!detour) continue;
      const dnnl::memory kept(role.kept, cpu_engine(), arrays[index]);
      detour->reorder.execute(stream_, {{index == kResult ? DNNL_ARG_TO : DNNL_ARG_FROM, kept},
                                        {index == kResult ? DNNL_ARG_FROM : DNNL_ARG_TO, arguments[role.argument]},
                                        {DNNL_ARG_SCRATCHPAD, {detour->scratch, cpu_engine(), copies + copy_bytes_}}});
    }
  }

 private:
  static constexpr size_t kResult = 2;

  ConvolutionPlan plan_;
  dnnl::stream stream_;
  std::array<std::optional<Detour>, 3> detours_;
  size_t copy_bytes_ = 0;
  size_t scratch_bytes_;
};

}  // namespace

std::unique_ptr<Primitive> prepare(const ConvolutionShape& shape) {
  const ElementType factors = shape.pass == ConvolutionPass::input_gradient ? shape.output_type : shape.input_type;
  return std::make_unique<Convolution>(shape, data_type(factors));
}

}  // namespace spillway::device::cpu
