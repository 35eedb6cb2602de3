// From the values of a chain to programs: which operators share a launch, and which register holds each value.
#include <array>
#include <span>

#include "engine/core/lists.h"
#include "engine/expression/chain.h"

namespace spillway::expression {
namespace {

/// Makes the program for some consecutive operators of a chain. Whatever else they need is loaded at its first use.
class ChainAssembler {
 public:
  ChainAssembler(const Chain& chain, std::span<const size_t> operators, size_t most_tiles)
      : values_(chain.values()), operators_(operators), most_tiles_(most_tiles) {
    for (const size_t number : operators) {
      for (const size_t operand : values_[number].operands) last_use_here_[operand] = number;
    }
  }

  /// Nothing if the program would need more of anything than it may have.
  std::optional<ChainPart> assemble() {
    for (const size_t number : operators_) add_operator(number);
    if (std::ssize(instructions_) > ChainProgram::kMostInstructions || part_.tiles.size() > most_tiles_ ||
        std::ssize(constants_) > ChainProgram::kMostConstants || std::ssize(is_taken_) > ChainProgram::kRegisters)
      return std::nullopt;
    std::ranges::copy(instructions_, part_.program.instructions);
    std::ranges::copy(constants_, part_.program.constants);
    part_.program.length = static_cast<int32_t>(instructions_.size());
    part_.program.constant_count = static_cast<int32_t>(constants_.size());
    return part_;
  }

 private:
  void add_operator(size_t number) {
    const Chain::Value& value = values_[number];
    std::array<uint8_t, 3> places{};
    for (size_t index = 0; index < places.size(); ++index)
      places[index] = index < value.operands.size() ? place_of(value.operands[index]) : places[0];
    for (const size_t operand : value.operands) {
      if (!values_[operand].constant && last_use_here_.at(operand) == number) is_taken_[places_.at(operand)] = false;
    }
    const uint8_t target = places_[number] = take_register();
    is_taken_[target] = last_use_here_.contains(number);
    const uint8_t stores = value.last_use > operators_.back() ? add_tile({number, true}) : ChainProgram::kNoTile;
    instructions_.push_back(
        {.op = value.op, .a = places[0], .b = places[1], .c = places[2], .target = target, .stores = stores});
  }

  uint8_t place_of(size_t number) {
    if (const auto known = places_.find(number); known != places_.end()) return known->second;
    if (const std::optional<double>& constant = values_[number].constant) {
      constants_.push_back(*constant);
      return places_[number] = static_cast<uint8_t>(ChainProgram::kRegisters + constants_.size() - 1);
    }
    instructions_.push_back({.target = take_register(), .loads = add_tile({number, false})});
    return places_[number] = instructions_.back().target;
  }

  uint8_t take_register() {
    const size_t idle = std::find(is_taken_.begin(), is_taken_.end(), false) - is_taken_.begin();
    is_taken_.resize(std::max(is_taken_.size(), idle + 1));
    is_taken_[idle] = true;
    return static_cast<uint8_t>(idle);
  }

  uint8_t add_tile(ChainPart::Tile tile) {
    part_.tiles.push_back(tile);
    return static_cast<uint8_t>(part_.tiles.size() - 1);
  }

  const std::vector<Chain::Value>& values_;
  std::span<const size_t> operators_;
  size_t most_tiles_;
  std::map<size_t, size_t> last_use_here_;
  std::map<size_t, uint8_t> places_;
  std::vector<bool> is_taken_;  // Of each register that has been needed.
  std::vector<ChainProgram::Instruction> instructions_;
  std::vector<double> constants_;
  ChainPart part_;
};

}  // namespace

std::vector<ChainPart> cut_into_parts(const Chain& chain, size_t most_tiles) {
  std::vector<size_t> operators;
  for (size_t number = 0; number < chain.values().size(); ++number) {
    if (!chain.values()[number].operands.empty()) operators.push_back(number);
  }
  std::vector<ChainPart> parts;
  for (std::span<const size_t> rest = operators; !rest.empty();) {
    // A longer part may fit where a shorter one does not, since it may leave fewer values for later.
    size_t count = std::min<size_t>(rest.size(), ChainProgram::kMostInstructions) + 1;
    std::optional<ChainPart> part;
    while (!part) part = ChainAssembler(chain, rest.first(--count), most_tiles).assemble();
    parts.push_back(std::move(*part));
    rest = rest.subspan(count);
  }
  return parts;
}

}  // namespace spillway::expression
