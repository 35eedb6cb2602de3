#include <array>
#include <optional>

#include "engine/core/units.h"
#include "engine/device/cpu/onednn.h"
#include "engine/device/cpu/primitive.h"

namespace spillway::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;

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

ConvolutionPlan plan_convolution(const ConvolutionShape& shape) {
  const auto& [y, x] = shape.sweep;
  const Layout input({shape.samples, shape.in_channels, y.inputs, x.inputs}, kFloat, Tag::nhwc);
  const Layout output({shape.samples, shape.out_channels, y.outputs, x.outputs}, kFloat, Tag::nhwc);
  Dims filter_dims{shape.out_channels / shape.groups, shape.in_channels / shape.groups, y.size, x.size};
  if (shape.groups > 1) filter_dims.insert(filter_dims.begin(), shape.groups);
  const Layout filters(filter_dims, kFloat, shape.groups > 1 ? Tag::goihw : Tag::oihw);
  const auto operation = std::tuple(dnnl::algorithm::convolution_direct, input, Layout(filter_dims, kFloat, Tag::any),
                                    output, Dims{y.stride, x.stride}, Dims{y.pad, x.pad}, Dims{y.pad, x.pad});

  const auto forward = describe_pass<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), operation));
  if (shape.pass == ConvolutionPass::forward) {
    return {dnnl::convolution_forward(forward),
            forward.scratchpad_desc(),
            {{{DNNL_ARG_SRC, input, input},
              {DNNL_ARG_WEIGHTS, filters, forward.weights_desc()},
              {DNNL_ARG_DST, output, output}}}};
  }
  if (shape.pass == ConvolutionPass::input_gradient) {
    const auto pass = describe_pass<dnnl::convolution_backward_data>(operation, forward);
    return {dnnl::convolution_backward_data(pass),
            pass.scratchpad_desc(),
            {{{DNNL_ARG_DIFF_DST, output, output},
              {DNNL_ARG_WEIGHTS, filters, pass.weights_desc()},
              {DNNL_ARG_DIFF_SRC, input, input}}}};
  }
  const auto pass = describe_pass<dnnl::convolution_backward_weights>(operation, forward);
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
  explicit Convolution(const ConvolutionShape& shape)
      : plan_(plan_convolution(shape)), stream_(cpu_engine()), scratch_bytes_(plan_.scratch.get_size()) {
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

  void run(const float* a, const float* b, float* c, void* workspace) override {
    const std::array<void*, 3> arrays{const_cast<float*>(a), const_cast<float*>(b), c};
    auto* const copies = static_cast<std::byte*>(workspace);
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

std::unique_ptr<Primitive> prepare(const ConvolutionShape& shape) { return std::make_unique<Convolution>(shape); }

}  // namespace spillway::cpu
