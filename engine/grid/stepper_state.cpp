// How a stepper's slabs get their first values, and go to and from checkpoints.
#include <cstring>

#include "engine/grid/stepper.h"
#include "engine/schedule/collectives.h"

namespace spillway::grid {
namespace {

template <class Real>
void initialize_slab(const Scheme& scheme, Range planes, Real* slab) {
  constexpr int64_t kBandCells = 16384;
  const Grid& grid = scheme.grid();
  const int64_t columns = grid.columns.cells;
  const tiles::Tiling bands{grid.rows.cells, ceil_div(kBandCells, columns)};
  std::vector<double> values;
  for (int64_t plane = planes.first; plane < planes.end(); ++plane, slab += grid.plane_stride) {
    for (int64_t band = 0; band < bands.count(); ++band) {
      const Range rows = bands[band];
      values.assign(grid.variables * rows.count * columns, 0);
      scheme.initialize(plane, rows, values);
      for (int64_t line = 0; line < grid.variables * rows.count; ++line) {
        Real* const out = slab + grid.line_offset(rows.first + line % rows.count, static_cast<int>(line / rows.count));
        std::copy_n(&values[line * columns], columns, out);
        grid.fill_ghosts(out, 0, columns);
      }
    }
  }
}

/// Calls `visitor(offset)` for each line of a slab, in the order in which they are stored.
template <class Visitor>
void for_each_line(const Grid& grid, int64_t planes, Visitor visitor) {
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t line = 0; line < grid.rows.cells * grid.variables; ++line)
      visitor(plane * grid.plane_stride + grid.line_offset(0) + line * grid.line_stride);
  }
}

/// The packed lines are read into the end of the slab, from where each moves forwards to its place.
template <class Real>
void unpack_slab(const Grid& grid, Range planes, const Stepper::LineSource& source, Bytes slab) {
  Bytes packed = slab.last(planes.count * grid.packed_plane_bytes());
  source(planes, packed);
  const size_t line_bytes = grid.columns.cells * sizeof(Real);
  for_each_line(grid, planes.count, [&](int64_t offset) {
    Real* const line = reinterpret_cast<Real*>(slab.data()) + offset;
    std::memmove(line, packed.data(), line_bytes);
    grid.fill_ghosts(line, 0, grid.columns.cells);
    packed = packed.subspan(line_bytes);
  });
}

}  // namespace

void write_first_state(const Scheme& scheme, Range planes, Bytes slab) {
  visit_real(scheme.grid().type,
             [&]<class Real>(Real) { initialize_slab(scheme, planes, reinterpret_cast<Real*>(slab.data())); });
}

Stepper::Stepper(schedule::TaskQueue& queue, const Scheme& scheme, const Slabs& slabs, const Skew& skew)
    : queue_(queue),
      scheme_(scheme),
      slabs_(slabs),
      territory_(slabs, queue.rank()),
      skew_(skew),
      constants_(queue, scheme.constant_count() * size_of(scheme.grid().type),
                 [&scheme](Bytes out) {
                   scheme.write_constants({scheme.grid().type, out});
                 }),
      levels_(1) {
  for (int number = 0; number < scheme.stages(); ++number) stages_.push_back(scheme.stage(number));
  reset_alarm();
  for (int64_t slab = territory_.own_slabs().first; territory_.owns(slab); ++slab) {
    levels_[0].slabs[slab].tile = schedule::Tile(
        queue, slabs.bytes(slab), std::bind_front(write_first_state, std::cref(scheme), slabs.planes(slab)));
  }
}

void Stepper::restore(int64_t steps_done, const LineSource& source) {
  steps_reported_ = steps_done_ = steps_done;
  for (int64_t slab = territory_.own_slabs().first; territory_.owns(slab); ++slab) {
    levels_[0].slabs[slab].tile = schedule::Tile(
        queue_, slabs_.bytes(slab), [&grid = slabs_.grid(), planes = slabs_.planes(slab), source](Bytes out) {
          visit_real(grid.type, [&]<class Real>(Real) { unpack_slab<Real>(grid, planes, source, out); });
        });
  }
}

void Stepper::pack_lines(const char* name, schedule::Turnstile& order, const std::function<void(ConstBytes)>& sink) {
  const Grid& grid = slabs_.grid();
  for (int64_t slab = 0; slab < slabs_.count(); ++slab) {
    const int64_t planes = slabs_.planes(slab).count;
    const auto pack = [&grid, planes, sink](device::View<const std::byte> state, device::View<std::byte> packed,
                                            device::View<std::byte> /*turn*/) {
      const size_t line_bytes = grid.columns.cells * size_of(grid.type);
      std::byte* end = packed.data;
      for_each_line(grid, planes, [&](int64_t offset) {
        end = std::copy_n(state.data + offset * size_of(grid.type), line_bytes, end);
      });
      sink({packed.data, end});
    };
    schedule::bring_to_leader<std::byte>(
        queue_, name, territory_.owner_of(slab), static_cast<int64_t>(slabs_.bytes(slab)),
        [&] { return levels_[0].slabs.at(slab).tile.read<std::byte>(); },
        [&](schedule::Operand<const std::byte> state) {
          const schedule::Tile workspace(queue_, slabs_.bytes(slab));
          queue_.on_host({name, {.points = planes}}, pack, state, workspace.overwrite<std::byte>(), order.turn());
        });
  }
}

}  // namespace spillway::grid
