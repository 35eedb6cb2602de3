#include "apps/jobs/ensemble/ensemble.h"

#include "apps/jobs/simulate/blow_up.h"

namespace spillway::jobs {

Ensemble::Ensemble(schedule::TaskQueue& queue, const Members& members, Range which, const grid::Slabs& slabs,
                   const grid::Skew& skew)
    : queue_(queue),
      solo_(queue),
      members_(members),
      which_(which),
      slabs_(slabs),
      steps_per_pass_(skew.steps_per_pass) {
  for (int64_t member = which.first; member < which.end(); ++member) {
    grid::Stepper& stepper = steppers_.emplace_back(solo_, members.model(member), slabs, skew);
    for (int64_t slab = 0; slab < slabs.count(); ++slab)
      stepper.slab(slab) = members.first_slab(solo_, member, slabs.planes(slab));
  }
}

std::vector<expression::PieceGrid> Ensemble::advance(const Timeline& timeline, Range steps,
                                                     const std::vector<const FieldSampler*>& fields,
                                                     const std::function<void(int64_t)>& on_pass) {
  if (size() == 0 || (steps.count == 0 && fields.empty())) return {};
  const grid::Grid& grid = slabs_.grid();
  auto sampled = collect(fields, [&](const FieldSampler* field) {
    return expression::PieceGrid(queue_, shape_of(field->box_in({0, grid.planes.cells}, {{0, size()}})),
                                 shape_of(field->box_in(slabs_.planes(0), {{0, 1}})), grid.type);
  });
  queue_.repeat(size(), [&](int64_t member) {
    const auto look = [&](const grid::SlabLook& slab) {
      for (size_t number = 0; number < fields.size(); ++number) {
        const size_t bytes = fields[number]->bytes_in(slab.planes());
        if (bytes == 0) continue;
        const auto sample = [own = fields[number]->of(members_.model(which_.first + member))](
                                const grid::Window& state, Bytes values) { own.sample(state, values); };
        const Box box = fields[number]->box_in(slab.planes(), {{member, 1}});
        sampled[number].at(box) =
            expression::Piece(queue_, box, grid.type,
                              slab.on_host({"sample member", {.subject = fields[number]}}, sample, nullptr, bytes));
      }
    };
    queue_.on_rank(which_.first + member, [&] { take_steps(member, timeline, steps, look, on_pass); });
  });
  return sampled;
}

void Ensemble::take_steps(int64_t member, const Timeline& timeline, Range steps, const Look& at_end,
                          const std::function<void(int64_t)>& on_pass) {
  constexpr int64_t kStepsBetweenChecks = 256;
  grid::Stepper& stepper = steppers_[member];
  const int64_t passes = std::max<int64_t>(1, ceil_div(steps.count, steps_per_pass_));
  // A rehearsal needs only the first pass, which is the longest.
  const int64_t taken = dynamic_cast<schedule::Rehearsal*>(&queue_) ? 1 : passes;
  int64_t unchecked = 0;
  queue_.repeat(taken, [&](int64_t pass) {
    const Range own = even_part(steps.count, passes, pass);
    std::vector<double> lengths;
    for (int64_t step = own.first; step < own.end(); ++step)
      lengths.push_back(timeline.length_of(steps.first + step + 1));
    const bool is_last = pass + 1 == taken;
    stepper.submit_pass(lengths,
                        std::vector<grid::Observer>(is_last ? 1 : 0, {stepper.steps_done() + own.count, at_end}));
    if (on_pass) on_pass(own.count);
    unchecked += own.count;
    if (unchecked < (is_last ? 1 : kStepsBetweenChecks)) return;
    unchecked = 0;
    check(member, timeline);
  });
}

void Ensemble::check(int64_t member, const Timeline& timeline) {
  schedule::Turnstile order(solo_);
  const auto refuse_unsound = [&members = members_, &timeline,
                               number = which_.first + member](const std::optional<grid::BlowUp>& blow_up) {
    if (blow_up)
      throw BlewUp(fmt::format("in member {}, {}", number, describe_blow_up(*blow_up, members.facts(), timeline)));
  };
  steppers_[member].report_blow_up(order, refuse_unsound);
}

void Ensemble::for_each_part(int variable, const expression::Piece& piece,
                             const std::function<void(schedule::Tile&, const expression::StridedCopy&)>& visitor) {
  const grid::Grid& grid = slabs_.grid();
  const int64_t slab_planes = slabs_.planes(0).count;
  for_each_cell(piece.box(), {1, slab_planes, grid.columns.cells}, [&](const Box& part) {
    const auto [slab, plane] = std::div(part[1].first, slab_planes);
    const expression::Placing in_slab{plane * grid.plane_stride + grid.line_offset(0, variable) + part[2].first,
                                      {0, grid.plane_stride, 1}};
    visitor(steppers_[part[0].first].slab(slab), {shape_of(part), piece.placing(part), in_slab});
  });
}

expression::Piece Ensemble::read(int variable, const Box& box) {
  expression::Piece piece(queue_, box, slabs_.grid().type);
  for_each_part(variable, piece, [&](schedule::Tile& slab, expression::StridedCopy copy) {
    std::swap(copy.from, copy.to);
    expression::submit_copies(queue_, {copy}, piece.type(), slab.read<std::byte>().access(),
                              piece.write<std::byte>().access());
  });
  return piece;
}

void Ensemble::write(int variable, const expression::Piece& piece) {
  const grid::Grid& grid = slabs_.grid();
  const auto source_of = [&](int64_t ghost) { return grid.columns.resolve(ghost).index; };
  for_each_part(variable, piece, [&](schedule::Tile& slab, const expression::StridedCopy& copy) {
    expression::submit_copies(queue_, copy.with_ghosts(piece.box()[2], grid.columns.cells, grid.halo, source_of),
                              piece.type(), piece.read<std::byte>().access(), slab.update<std::byte>().access());
  });
}

}  // namespace spillway::jobs
