// Several element-wise operators as one small program, which each device interprets. Nothing is compiled at run time.
#pragma once

#include "engine/device/launch.h"
#include "engine/expression/operators.h"

namespace spillway::expression {

// NOLINTBEGIN(modernize-avoid-c-arrays): GPU code cannot call the members of std::array.

/// Values are doubles, and lie in numbered places: first the registers, and after them the constants.
struct ChainProgram {
  static constexpr int kRegisters = 6;
  static constexpr int kMostConstants = 12;
  static constexpr int kMostTiles = 8;
  static constexpr int kMostInstructions = 48;
  static constexpr uint8_t kNoTile = kMostTiles;

  /// It sets the register `target` from the tile `loads`, or without one to what `op` makes of three places.
  struct alignas(8) Instruction {
    Operator op{};
    uint8_t a = 0;
    uint8_t b = 0;
    uint8_t c = 0;
    uint8_t target = 0;
    uint8_t loads = kNoTile;
    uint8_t stores = kNoTile;  ///< The tile that gets the operator's result too.
  };

  Instruction instructions[kMostInstructions];
  double constants[kMostConstants] = {};
  int32_t length = 0;
  int32_t constant_count = 0;
};

/// Tiles hold floats or doubles, so that no pass is spent on converting them.
struct ChainTile {
  std::byte* data;
  bool has_floats;

  template <class T>
  SPILLWAY_HD T* from(int64_t index) const {
    return reinterpret_cast<T*>(data) + index;
  }
};

/// The registers from number `kFirst` on. Each access goes through them all, since an array with an index that is known
/// only at run time would lie in a GPU's memory.
template <int kFirst = 0>
class ChainRegisters {
 public:
  SPILLWAY_HD double get(int place) const { return choose(place, own_, rest_.get(place)); }
  SPILLWAY_HD void set(int place, double value) {
    own_ = choose(place, value, own_);
    rest_.set(place, value);
  }

 private:
  SPILLWAY_HD static double choose(int place, double if_own, double otherwise) {
    return place == kFirst ? if_own : otherwise;
  }

  double own_ = 0;
  ChainRegisters<kFirst + 1> rest_;
};

template <>
class ChainRegisters<ChainProgram::kRegisters> {
 public:
  SPILLWAY_HD static double get(int /*place*/) { return 0; }
  SPILLWAY_HD static void set(int /*place*/, double /*value*/) {}
};

/// The GPU's interpreter, in which each thread runs the whole program for one point. All take the same branches.
struct RunChain {
  ChainTile tiles[ChainProgram::kMostTiles];
  ChainProgram program;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    ChainRegisters<> registers;
    const auto at = [&](int place) {
      return place < ChainProgram::kRegisters ? registers.get(place)
                                              : program.constants[place - ChainProgram::kRegisters];
    };
    for (int32_t index = 0; index < program.length; ++index) {
      const ChainProgram::Instruction next = program.instructions[index];
      const double value = next.loads == ChainProgram::kNoTile ? apply(next.op, at(next.a), at(next.b), at(next.c))
                                                               : load(tiles[next.loads], column);
      registers.set(next.target, value);
      if (next.stores != ChainProgram::kNoTile) store(tiles[next.stores], column, value);
    }
  }

  SPILLWAY_HD static double load(ChainTile tile, int64_t column) {
    return tile.has_floats ? *tile.from<float>(column) : *tile.from<double>(column);
  }
  SPILLWAY_HD static void store(ChainTile tile, int64_t column, double value) {
    if (tile.has_floats) {
      *tile.from<float>(column) = static_cast<float>(value);
    } else {
      *tile.from<double>(column) = value;
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

/// One launch for the first `points` elements of the tiles.
void launch_chain(device::Device& device, int64_t points, const RunChain& chain);

}  // namespace spillway::expression
