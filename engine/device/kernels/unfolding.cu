#include "engine/device/unfolding.h"

#include "engine/core/shape.h"
#include "engine/device/kernels/loops.cuh"
#include "engine/device/kernels/unfolding_kernels.h"

namespace spillway::device {
namespace {

Floats floats_at(const void* first, const MatmulOperand& layout, bool adds = false) {
  return {first, layout.stride, layout.is_narrow(), adds};
}

Extent shares_of_lines(const ConvolutionShape& shape) {
  return {shape.samples * shape.sweep.y.outputs, shape.sweep.taps() * shape.groups};
}

void convolve_depthwise(Device& device, const ConvolutionShape& shape, const Arrays& arrays) {
  const int64_t channels = shape.groups;
  const int64_t taps = shape.sweep.taps();
  const View<const float> filters{static_cast<const float*>(arrays.b), taps};
  if (shape.pass == ConvolutionPass::forward) {
    launch(device, {shape.output_rows(), channels},
           FilterDepthwise<false>{{},
                                  floats_at(arrays.a, shape.inputs()),
                                  filters,
                                  floats_at(arrays.c, shape.outputs(), shape.accumulate),
                                  shape.sweep});
  } else if (shape.pass == ConvolutionPass::input_gradient) {
    launch(device, {shape.input_rows(), channels},
           FilterDepthwise<true>{{},
                                 floats_at(arrays.a, shape.outputs()),
                                 filters,
                                 floats_at(arrays.c, shape.inputs(), shape.accumulate),
                                 shape.sweep});
  } else {
    const Extent extent = shares_of_lines(shape);
    auto* const shares = static_cast<float*>(arrays.workspace);
    launch(device, extent,
           CorrelateLine{floats_at(arrays.a, shape.inputs()),
                         floats_at(arrays.b, shape.outputs()),
                         {shares, extent.columns},
                         shape.sweep,
                         channels});
    launch(device, extent,
           SumLines{{}, {shares, extent.columns}, {static_cast<float*>(arrays.c), taps}, channels, shape.accumulate});
  }
}

/// One pass. Its workspace holds the bank of filters, some patches, and then what the products need.
class Unfolder {
 public:
  explicit Unfolder(const ConvolutionShape& shape) : shape_(shape) {
    const Sweep& sweep = shape.sweep;
    is_pointwise_ =
        sweep.y == Slide::fixed(sweep.y.outputs, 1, 1, 0) && sweep.x == Slide::fixed(sweep.x.outputs, 1, 1, 0);
    // With a stride of 1, the inputs' gradient is a convolution of the outputs' one.
    turned_ =
        shape.pass == ConvolutionPass::input_gradient && !is_pointwise_ && sweep.y.stride == 1 && sweep.x.stride == 1;
    if (turned_) {
      shape_.pass = ConvolutionPass::forward;
      shape_.sweep = {sweep.y.reversed(), sweep.x.reversed()};
      std::swap(shape_.in_channels, shape_.out_channels);
      std::swap(shape_.input_type, shape_.output_type);
    }
    filters_ = shape.filters();
    // Patches take no more than nine bytes for each number of the largest operand.
    const int64_t largest =
        std::max({shape.input_rows() * shape.in_channels, shape.output_rows() * shape.out_channels, shape.weights()});
    const auto fitting = ceil_div<int64_t>(9 * largest, patches().stride * size_of(patches().type));
    at_once_ = is_pointwise_ ? rows() : ceil_div(rows(), ceil_div(rows(), fitting));
  }

  size_t workspace_bytes(Device& device) const {
    size_t most = 0;
    for (int64_t first = 0; first < rows(); first += at_once_)
      most = std::max(most, device.matmul_workspace(product(piece_from(first))));
    return bank_bytes() + patch_bytes() + most;
  }

  void run(Device& device, const Arrays& arrays) const {
    auto* const start = static_cast<std::byte*>(arrays.workspace);
    const bool finds_filters = shape_.pass == ConvolutionPass::weight_gradient;
    const Floats filters = floats_at(finds_filters ? arrays.c : arrays.b, filters_, shape_.accumulate);
    const Floats arranged = has_bank() ? floats_at(start, bank()) : filters;
    if (!finds_filters) arrange(device, filters, arranged, false);
    if (refolds() && at_once_ < rows() && !shape_.accumulate)
      launch(device, {shape_.input_rows(), shape_.in_channels}, Clear{{floats_at(arrays.c, shape_.inputs())}});
    for (int64_t first = 0; first < rows(); first += at_once_)
      run_piece(device, piece_from(first), arrays, arranged.data, start + bank_bytes());
    if (finds_filters) arrange(device, filters, arranged, true);
  }

 private:
  int64_t rows() const { return shape_.output_rows(); }
  Range piece_from(int64_t first) const { return {first, std::min(at_once_, rows() - first)}; }
  int32_t depth() const { return static_cast<int32_t>(shape_.in_channels / shape_.groups); }
  int32_t height() const { return static_cast<int32_t>(shape_.out_channels / shape_.groups); }
  bool refolds() const { return shape_.pass == ConvolutionPass::input_gradient && !is_pointwise_; }
  bool has_bank() const { return turned_ || shape_.sweep.taps() > 1; }

  // Each group is a matrix of a batch.

  MatmulOperand patches() const {
    if (is_pointwise_) return {shape_.inputs().stride, depth(), false, shape_.input_type};
    const ElementType type = refolds() ? ElementType::f32 : shape_.input_type;
    const int64_t length = padded_stride(shape_.filter_length(), type);
    return {shape_.groups * length, length, false, type};
  }
  MatmulOperand bank() const {
    const int64_t stride = has_bank() ? padded_stride(shape_.filter_length(), filters_.type) : filters_.stride;
    return {stride, height() * stride, false, filters_.type};
  }
  MatmulOperand outputs() const { return {shape_.outputs().stride, height(), false, shape_.output_type}; }

  static size_t bytes_of(int64_t count, const MatmulOperand& operand) {
    return round_up(count * operand.stride * size_of(operand.type), 4 * kKiB);
  }
  size_t bank_bytes() const { return has_bank() ? bytes_of(shape_.out_channels, bank()) : 0; }
  size_t patch_bytes() const { return is_pointwise_ ? 0 : bytes_of(at_once_, patches()); }

  MatmulShape product(Range pixels) const {
    const int64_t length = shape_.filter_length();
    MatmulShape result{pixels.count, height(), length, patches(), bank().transpose(), outputs(), shape_.accumulate};
    if (shape_.pass == ConvolutionPass::input_gradient)
      result = {pixels.count, length, height(), outputs(), bank(), patches(), shape_.accumulate && !refolds()};
    if (shape_.pass == ConvolutionPass::weight_gradient) {
      const bool accumulate = pixels.first > 0 || (shape_.accumulate && !has_bank());
      result = {height(), length, pixels.count, outputs().transpose(), patches(), bank(), accumulate};
    }
    result.batch = shape_.groups;
    result.precision = shape_.precision;
    return result;
  }

  void arrange(Device& device, const Floats& filters, const Floats& arranged, bool restores) const {
    if (!has_bank()) return;
    launch(device, {shape_.out_channels, shape_.filter_length()},
           ArrangeFilters{filters, arranged, shape_.sweep.taps(), depth(), height(), turned_, restores});
  }

  void run_piece(Device& device, Range pixels, const Arrays& arrays, void* filters, std::byte* unfolded) const {
    void* const room = unfolded + patch_bytes();
    const auto from_first = [&](const void* all) { return floats_at(all, outputs()).from(pixels.first).data; };
    if (shape_.pass == ConvolutionPass::input_gradient) {
      device.matmul(product(pixels), {from_first(arrays.a), filters, refolds() ? unfolded : arrays.c, room});
      if (refolds()) refold(device, reinterpret_cast<const float*>(unfolded), pixels, arrays.c);
      return;
    }
    if (!is_pointwise_) {
      launch(device, {pixels.count * shape_.groups * shape_.sweep.taps(), depth()},
             Unfold{{floats_at(arrays.a, shape_.inputs()),
                     Floats(unfolded, patches().batch_stride, patches().is_narrow())},
                    shape_.sweep,
                    static_cast<int32_t>(pixels.first),
                    static_cast<int32_t>(shape_.groups),
                    depth()});
    }
    const void* const image = is_pointwise_ ? arrays.a : unfolded;
    device.matmul(product(pixels), shape_.pass == ConvolutionPass::forward
                                       ? Arrays{image, filters, from_first(arrays.c), room}
                                       : Arrays{from_first(arrays.b), image, filters, room});
  }

  void refold(Device& device, const float* unfolded, Range pixels, void* image) const {
    const Patch first = shape_.sweep.read_by(pixels.first);
    const Patch last = shape_.sweep.read_by(pixels.end() - 1);
    const bool is_part = pixels.count < rows();
    const int64_t begin = is_part ? first.row(first.ys.begin, 0) : 0;
    const int64_t end = is_part ? last.row(last.ys.end, 0) : shape_.input_rows();
    launch(device, {end - begin, shape_.in_channels},
           Refold{{},
                  {unfolded, patches().batch_stride},
                  floats_at(image, shape_.inputs(), is_part || shape_.accumulate),
                  shape_.sweep,
                  begin,
                  pixels.first,
                  pixels.count,
                  static_cast<int32_t>(shape_.groups),
                  depth()});
  }

  ConvolutionShape shape_;
  MatmulOperand filters_;
  bool is_pointwise_;  // The image is its own unfolded form.
  bool turned_;
  int64_t at_once_;
};

}  // namespace

size_t unfolding_workspace(Device& device, const ConvolutionShape& shape) {
  if (!shape.is_depthwise()) return Unfolder(shape).workspace_bytes(device);
  const Extent shares = shares_of_lines(shape);
  return shape.pass == ConvolutionPass::weight_gradient ? shares.rows * shares.columns * sizeof(float) : 0;
}

void convolve_unfolded(Device& device, const ConvolutionShape& shape, const Arrays& arrays) {
  shape.is_depthwise() ? convolve_depthwise(device, shape, arrays) : Unfolder(shape).run(device, arrays);
}

}  // namespace spillway::device
