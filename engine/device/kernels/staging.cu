#include "engine/device/staging.h"

#include "engine/core/inline_math.h"
#include "engine/device/kernels/loops.cuh"

namespace spillway::device {
namespace {

struct CopyBatch {
  Ports<Port::in, Port::sum> ports;
  int32_t rows;
  int64_t from_batch_stride;
  int64_t to_batch_stride;

  SPILLWAY_HD Route route(int64_t row) const {
    const int32_t matrix = static_cast<int32_t>(row) / rows;
    const int32_t within = static_cast<int32_t>(row) % rows;
    return {matrix * from_batch_stride + within * ports.operands[0].stride,
            matrix * to_batch_stride + within * ports.operands[1].stride};
  }
  SPILLWAY_HD void operator()(float from, float& to) const { to += from; }
};

template <bool kRelu>
struct AddBias {
  Ports<Port::in, Port::in, Port::sum> ports;

  SPILLWAY_HD void operator()(float sum, float bias, float& result) const {
    result += sum + bias;
    if (kRelu) result = math::relu(result);
  }
};

struct AddBiasForGelu {
  static constexpr int64_t kCost = 6;

  Ports<Port::in, Port::in, Port::sum, Port::out> ports;

  SPILLWAY_HD void operator()(float sum, float bias, float& result, float& before) const {
    before = result + sum + bias;
    result = math::GeluTanh::value(before);
  }
};

}  // namespace

void apply_epilogue(Device& device, Epilogue epilogue, Extent extent, Floats sums, Floats bias, Floats result,
                    Floats before) {
  if (epilogue == Epilogue::bias) launch(device, extent, AddBias<false>{{sums, bias, result}});
  if (epilogue == Epilogue::relu) launch(device, extent, AddBias<true>{{sums, bias, result}});
  if (epilogue == Epilogue::gelu_tanh) launch(device, extent, AddBiasForGelu{{sums, bias, result, before}});
}

Staging::Detour::Detour(int64_t matrices, Extent used, const MatmulOperand& operand, bool may_be_narrow,
                        RowSpacing spacing)
    : batch(matrices),
      stored(operand.transposed ? Extent{used.columns, used.rows} : used),
      kept(operand),
      seen(operand) {
  if (kept.is_narrow() && !may_be_narrow) seen.type = ElementType::f32;
  const auto is_padded = [&](int64_t stride) { return padded_stride(stride, kept.type) == stride; };
  const bool is_spaced = spacing == RowSpacing::dense
                             ? kept.stride == stored.columns
                             : is_padded(kept.stride) && (batch == 1 || is_padded(kept.batch_stride));
  if (!is_needed() && (spacing == RowSpacing::any || is_spaced)) return;
  seen.stride = spacing == RowSpacing::dense ? stored.columns : padded_stride(stored.columns, seen.type);
  seen.batch_stride = stored.rows * seen.stride;
}

size_t Staging::Detour::bytes() const {
  return is_needed() ? round_up(batch * seen.batch_stride * size_of(seen.type), 4 * kKiB) : 0;
}

void Staging::Detour::copy(Device& device, const void* from, void* to, bool returns, bool adds) const {
  const MatmulOperand& source = returns ? seen : kept;
  const MatmulOperand& target = returns ? kept : seen;
  launch(
      device, {batch * stored.rows, stored.columns},
      CopyBatch{{Floats(from, source.stride, source.is_narrow()), Floats(to, target.stride, target.is_narrow(), adds)},
                static_cast<int32_t>(stored.rows),
                source.batch_stride,
                target.batch_stride});
}

Staging::Staging(MatmulShape& shape, Terms terms)
    : a_(shape.batch, {shape.m, shape.k}, shape.a, terms.reads_narrow, terms.rows),
      b_(shape.batch, {shape.k, shape.n}, shape.b, terms.reads_narrow, terms.rows),
      c_(shape.batch, {shape.m, shape.n}, shape.c, terms.writes_narrow, terms.rows),
      accumulate_(shape.accumulate),
      epilogue_(shape.epilogue) {
  // A result that is copied anyway is rounded only then.
  if (c_.is_needed()) c_ = Detour(shape.batch, {shape.m, shape.n}, shape.c, false, terms.rows);
  shape.a = a_.seen;
  shape.b = b_.seen;
  shape.c = c_.seen;
  if (!c_.is_needed()) return;
  shape.accumulate = false;
  shape.epilogue = Epilogue::none;
}

/// For the array that the pass `writer` writes.
Staging::Detour Staging::detour_for(const ConvolutionShape& shape, ConvolutionPass writer, Terms terms) {
  const bool narrow = writer == shape.pass ? terms.writes_narrow : terms.reads_narrow;
  if (writer == ConvolutionPass::forward)
    return {1, {shape.output_rows(), shape.out_channels}, shape.outputs(), narrow, terms.rows};
  if (writer == ConvolutionPass::input_gradient)
    return {1, {shape.input_rows(), shape.in_channels}, shape.inputs(), narrow, terms.rows};
  return {1, {shape.out_channels, shape.filter_length()}, shape.filters(), narrow, terms.rows};
}

Staging::Staging(ConvolutionShape& shape, Terms terms)
    : a_(detour_for(
          shape,
          shape.pass == ConvolutionPass::input_gradient ? ConvolutionPass::forward : ConvolutionPass::input_gradient,
          terms)),
      b_(detour_for(
          shape,
          shape.pass == ConvolutionPass::weight_gradient ? ConvolutionPass::forward : ConvolutionPass::weight_gradient,
          terms)),
      c_(detour_for(shape, shape.pass, terms)),
      accumulate_(shape.accumulate) {
  shape.input_type = detour_for(shape, ConvolutionPass::input_gradient, terms).seen.type;
  shape.output_type = detour_for(shape, ConvolutionPass::forward, terms).seen.type;
  shape.filter_type = detour_for(shape, ConvolutionPass::weight_gradient, terms).seen.type;
  if (c_.is_needed()) shape.accumulate = false;
}

Arrays Staging::begin(Device& device, const Arrays& given) const {
  Arrays staged = given;
  const auto take_room = [&](const Detour& detour) {
    return std::exchange(staged.workspace, static_cast<std::byte*>(staged.workspace) + detour.bytes());
  };
  const auto fetch = [&](const Detour& detour, const void* kept) -> const void* {
    if (!detour.is_needed()) return kept;
    void* const copy = take_room(detour);
    detour.copy(device, kept, copy, false, false);
    return copy;
  };
  staged.a = fetch(a_, given.a);
  staged.b = fetch(b_, given.b);
  if (c_.is_needed()) staged.c = take_room(c_);
  return staged;
}

void Staging::end(Device& device, const Arrays& staged, const Arrays& given, bool has_epilogue) const {
  if (epilogue_ == Epilogue::none) {
    if (c_.is_needed()) c_.copy(device, staged.c, given.c, true, accumulate_);
  } else if (c_.is_needed() || !has_epilogue) {
    const bool narrow = c_.kept.is_narrow();
    apply_epilogue(device, epilogue_, c_.stored, {staged.c, c_.seen.stride, c_.seen.is_narrow()},
                   {given.bias, 0, narrow}, {given.c, c_.kept.stride, narrow, accumulate_ && c_.is_needed()},
                   {given.before, c_.kept.stride, narrow});
  }
}

}  // namespace spillway::device
