// The CPU's interpreter. It takes a short run of points through the whole program, one vectorised loop for each
// instruction, so the values in between stay in the first-level cache and decoding is paid for once a run.
#include "engine/expression/chain_kernel.h"

#include <utility>

#include "engine/device/kernels/loops.cuh"

namespace spillway::expression {
namespace {

constexpr int64_t kRunPoints = 256;
constexpr int kPlaces = ChainProgram::kRegisters + ChainProgram::kMostConstants;

/// `out` may be one of the operands.
template <Operator kOperator>
SPILLWAY_VECTOR_CLONES void apply_to_run(const double* a, const double* b, const double* c, double* out,
                                         int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = apply(kOperator, a[i], b[i], c[i]);
}

template <class From, class To>
SPILLWAY_VECTOR_CLONES void convert_run(const From* in, To* out, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(in[i]);
}

template <size_t... kOperator>
constexpr auto loops_of(std::index_sequence<kOperator...> /*operators*/) {
  using Loop = void (*)(const double*, const double*, const double*, double*, int64_t);
  return std::array<Loop, sizeof...(kOperator)>{&apply_to_run<static_cast<Operator>(kOperator)>...};
}

constexpr auto kOperatorLoops = loops_of(std::make_index_sequence<kOperatorCount>());

/// One for each thread. Doubles are read and written where they lie in their tiles, so a place is only a pointer.
class RunInterpreter {
 public:
  explicit RunInterpreter(const RunChain& chain) : chain_(chain) {
    for (int index = 0; index < chain.program.constant_count; ++index) {
      const int place = ChainProgram::kRegisters + index;
      buffers_[place].fill(chain.program.constants[index]);
      places_[place] = buffers_[place].data();
    }
  }

  void run(int64_t first, int64_t count) {
    for (int32_t index = 0; index < chain_.program.length; ++index) {
      const Instruction& next = chain_.program.instructions[index];
      places_[next.target] =
          next.loads == ChainProgram::kNoTile ? compute(next, first, count) : load(next, first, count);
    }
  }

 private:
  using Instruction = ChainProgram::Instruction;

  const double* load(const Instruction& next, int64_t first, int64_t count) {
    const ChainTile& tile = chain_.tiles[next.loads];
    if (!tile.has_floats) return tile.from<double>(first);
    convert_run(tile.from<float>(first), buffers_[next.target].data(), count);
    return buffers_[next.target].data();
  }

  const double* compute(const Instruction& next, int64_t first, int64_t count) {
    const ChainTile* const tile = next.stores == ChainProgram::kNoTile ? nullptr : &chain_.tiles[next.stores];
    double* const out = tile && !tile->has_floats ? tile->from<double>(first) : buffers_[next.target].data();
    kOperatorLoops[static_cast<size_t>(next.op)](places_[next.a], places_[next.b], places_[next.c], out, count);
    if (tile && tile->has_floats) convert_run(out, tile->from<float>(first), count);
    return out;
  }

  alignas(64) std::array<std::array<double, kRunPoints>, kPlaces> buffers_;
  std::array<const double*, kPlaces> places_{};
  const RunChain& chain_;
};

}  // namespace

void launch_chain(device::Device& device, int64_t points, const RunChain& chain) {
  constexpr int64_t kCostOfInstruction = 4;  // In additions: some are cheaper, and calls of libm far dearer.
  if (device.gpu()) return device::launch(device, {1, points}, chain);
  const auto interpret = [&](int64_t first_run, int64_t end_run) {
    RunInterpreter interpreter(chain);
    for (int64_t first = first_run * kRunPoints; first < end_run * kRunPoints; first += kRunPoints)
      interpreter.run(first, std::min(kRunPoints, points - first));
  };
  device::cpu::share_out(ceil_div(points, kRunPoints), points * chain.program.length * kCostOfInstruction, interpret);
}

}  // namespace spillway::expression
