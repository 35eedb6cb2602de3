// Rules that take whole blocks of arrays, as those of C and Python do.
#pragma once

#include "apps/api/cpp/evolution.h"

namespace spillway {

/// The arrays of a rule, which have one shape. A block is some planes of them: places along the first axis.
struct BlockLayout {
  /// For a rule's arrays. A block's size follows from these, the device and `tile`, and never from a budget.
  BlockLayout(std::vector<grid::GridAxis> grid_axes, Shape reach_of_axes, std::vector<ElementType> input_types,
              std::vector<ElementType> output_types, Workspace& workspace);

  Shape shape_with(int64_t planes) const;
  /// With the neighbours on every side.
  Shape padded(int64_t planes) const;
  int64_t plane_cells() const { return element_count(shape_with(1)); }
  /// Where input number `index` begins, if all follow each other in blocks of this shape.
  size_t offset_of(size_t index, const Shape& shape) const;
  /// On a GPU, the inputs of a call.
  size_t workspace_bytes() const { return on_gpu ? offset_of(inputs.size(), padded(most_planes())) : 0; }
  int64_t most_planes() const { return ceil_div(axes[0].cells, blocks); }

  std::vector<grid::GridAxis> axes;
  Shape reach;
  std::vector<ElementType> inputs;
  std::vector<ElementType> outputs;
  bool on_gpu;
  int64_t blocks = 1;  ///< If there are several, each has at least the planes that a rule reaches.
};

/// One call of a rule.
struct Block {
  /// Some planes of each input, in C order.
  struct Source {
    Range planes;
    std::vector<const std::byte*> inputs;
  };

  /// Copies an input with its neighbours to `values`, in C order.
  void read(size_t input, std::byte* values) const;
  /// Where a GPU has that already.
  std::byte* in_workspace(size_t input) const {
    return workspace + layout.offset_of(input, layout.padded(planes.count));
  }
  /// Takes an output from `values`, which may go once this returns. `steps` are in elements.
  void write(size_t output, const std::byte* values, const Shape& steps);

  const BlockLayout& layout;
  device::Device& device;
  Range planes;
  int64_t step;
  std::vector<Source> sources;
  std::vector<std::byte*> outputs;
  std::byte* workspace;
  std::set<size_t> written{};
};

struct BlockRule {
  /// Throws `InputError` unless the rule writes every output.
  void call(Block block) const;

  std::function<void(Block&)> apply;
  /// Is called on a job's thread when that has no more use for the rule.
  std::function<void()> leave;
  detail::ArrayRecipe::RuleNotes notes;
};

/// What a rule sees an array's values as.
ElementType type_for_rule(const jobs::Labelled& array);
/// Gives the arrays of a job one shape, as arithmetic would, and returns `type_for_rule` of each of their `outlines`.
std::vector<ElementType> match_for_rule(std::vector<jobs::Labelled>& arrays,
                                        const std::vector<jobs::Labelled>& outlines);

struct Neighbourhood {
  std::vector<int64_t> reach{1};  ///< One for all axes or one for each, as is the next.
  std::vector<grid::Boundary> boundaries{grid::Boundary::periodic};
};

/// The first `changing` of `fields` after the steps.
std::vector<Array> evolve_blocks(const BlockRule& rule, const std::vector<Array>& fields, size_t changing,
                                 const Neighbourhood& neighbourhood, const Timeline& timeline);
/// One array for each of `types`, which are NumPy's names.
std::vector<Array> map_blocks(const BlockRule& rule, const std::vector<Array>& inputs,
                              const std::vector<std::string>& types);

}  // namespace spillway
