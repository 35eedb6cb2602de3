#include "engine/device/kernels/loops.cuh"
#include "engine/device/rounded_factors.h"

#include "engine/core/element_type.h"
namespace spillway::device {
namespace {

/// To the nearest, and of two to the even one. `Bits` holds the upper end of the float.
template <class Bits>
struct RoundToBrainFloat {
  const float* in;
  Bits* out;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    out[column] = static_cast<Bits>(uint32_t{BrainFloat::nearest(in[column]).bits} << (8 * sizeof(Bits) - 16));
  }
};

template <class Bits>
void round_floats(Device& device, const float* in, int64_t count, void* out) {
  launch(device, {1, count}, RoundToBrainFloat<Bits>{in, static_cast<Bits*>(out)});
}

int64_t input_floats(const ConvolutionShape& shape) { return shape.input_rows() * shape.in_channels; }
int64_t output_floats(const ConvolutionShape& shape) { return shape.output_rows() * shape.out_channels; }

}  // namespace

RoundedFactors::RoundedFactors(Precision precision, bool may_narrow, int64_t a_floats, int64_t b_floats)
    : narrow_(precision == Precision::bf16 && may_narrow),
      a_floats_(precision == Precision::bf16 ? a_floats : 0),
      b_floats_(precision == Precision::bf16 ? b_floats : 0) {}

RoundedFactors::RoundedFactors(const Device& device, const MatmulShape& shape)
    : RoundedFactors(shape.precision, device.accelerates(shape.precision), shape.a.span(shape.batch, shape.m, shape.k),
                     shape.b_is_bf16 ? 0 : shape.b.span(shape.batch, shape.k, shape.n)) {}

// With AVX-512 BF16, oneDNN 2.6's backward-data convolution gives wrong gradients for some small shapes. That pass
// therefore multiplies the rounded factors as floats, which gives the same products.
RoundedFactors::RoundedFactors(const Device& device, const ConvolutionShape& shape)
    : RoundedFactors(shape.precision,
                     device.accelerates(shape.precision) && shape.pass != ConvolutionPass::input_gradient,
                     shape.pass == ConvolutionPass::input_gradient ? output_floats(shape) : input_floats(shape),
                     shape.pass == ConvolutionPass::weight_gradient ? output_floats(shape) : shape.weights()) {}

RoundedFactors::Places RoundedFactors::write(Device& device, const float* a, const float* b, void* workspace) const {
  if (bytes() == 0) return {a, b, workspace};
  auto* const first = static_cast<std::byte*>(workspace);
  std::byte* const second = first + bytes_for(a_floats_);
  const auto round = narrow_ ? round_floats<uint16_t> : round_floats<uint32_t>;
  round(device, a, a_floats_, first);
  if (b_floats_ == 0) return {first, b, second};
  round(device, b, b_floats_, second);
  return {first, second, first + bytes()};
}

}  // namespace spillway::device
