#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "engine/device/device.h"
#include "engine/grid/window.h"
#include "engine/memory/host_buffer.h"

namespace spillway::grid {

/// Writes doubles, or structs of doubles, one after another in a grid's type.
class ConstantWriter {
 public:
  ConstantWriter(ElementType type, Bytes out) : type_(type), next_(out.data()) {}

  template <class Entry>
  void add(const Entry& entry) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression, cert-arr39-c): an entry may be a single double.
    for (const double number : std::bit_cast<std::array<double, sizeof(Entry) / sizeof(double)>>(entry)) {
      visit_real(type_, [&]<class Real>(Real) { *reinterpret_cast<Real*>(next_) = static_cast<Real>(number); });
      next_ += size_of(type_);
    }
  }

 private:
  ElementType type_;
  std::byte* next_;
};

/// One stage of a time step, which makes a level of slabs from earlier levels of the same step.
struct Stage {
  struct Input {
    int level;  ///< 0 is the state at the start of the step, 1 is what the first stage made, and so on.
    int halo;   ///< How many planes beyond a slab are read. The first stage reads all of the grid's halo.
  };

  const char* name;
  int variables;  ///< The last stage makes the grid's.
  std::vector<Input> inputs;
  /// Where memory is too small for a whole step, the stages before this one may go over all slabs first. Such breaks
  /// are taken in this order, from 1 on, until what lies between them fits. 0 is none.
  int break_order = 0;

  bool breaks(int breaks_taken) const { return break_order > 0 && break_order <= breaks_taken; }
};

/// A state on a grid, and how to advance it. Tasks call it from several threads.
class Scheme {
 public:
  virtual ~Scheme() = default;

  virtual const Grid& grid() const = 0;
  virtual int stages() const { return 1; }
  /// A scheme that has stages of its own design does not suit a relay.
  virtual Stage stage(int number) const {
    Stage usual{"stencil", grid().variables, {{number, grid().halo}}};
    if (number > 0) usual.inputs.push_back({0, 0});
    return usual;
  }
  /// A relay asks for one plane at a time, which would cost a `FluxStencil` the faces that planes share.
  virtual bool suits_relay() const { return true; }
  /// Whether it applies one `CornerStencil` to planes of one row, whose corners a relay then keeps between planes.
  virtual bool shares_corners() const { return false; }
  /// How long a plane takes, beside a plain one.
  virtual double effort(int64_t /*plane*/) const { return 1; }

  /// The first state of some rows of a plane: all their cells for variable 0, then for variable 1, and so on.
  /// `values` comes zeroed. It may be asked for the same rows again.
  virtual void initialize(int64_t plane, Range rows, std::span<double> values) const = 0;

  /// The numbers in the tables that `advance` finds on the device, as `update.constants`. Tables may be as long as an
  /// axis, so they are written straight into a tile, and again whenever that has been evicted.
  virtual int64_t constant_count() const { return 0; }
  virtual void write_constants(ConstantWriter /*out*/) const {}

  virtual size_t workspace_bytes(Range /*planes*/) const { return 0; }

  /// Launches the kernels that fill `update.out`.
  virtual void advance(device::Device& device, const SlabUpdate& update) const = 0;
};

}  // namespace spillway::grid
