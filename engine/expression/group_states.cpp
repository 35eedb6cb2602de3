#include "engine/expression/group_states.h"

#include "engine/expression/fold_kernels.h"
#include "engine/expression/piece_kernels.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

template <class Visitor>
auto visit_fold(GroupStates::Family family, Visitor visitor) {
  using enum GroupStates::Family;
  if (family == sums) return visitor(Sums());
  if (family == moments) return visitor(Moments());
  return family == extremes ? visitor(Extremes()) : visitor(Places());
}

/// The rows of one launch run side by side, so no two of them may have the same group.
template <class Fold, class Real>
void launch_runs(device::Device& device, AddRuns<Fold, Real> kernel, const Groups& groups, Range own, Range places,
                 Range runs) {
  using Run = typename AddRuns<Fold, Real>::Run;
  int64_t count = 0;
  const auto launch = [&] { device::launch(device, {std::exchange(count, 0), kernel.values.stride}, kernel); };
  for (int64_t number = runs.first; number < runs.end(); ++number) {
    const Groups::Run run = groups.run(number);
    const auto group = static_cast<int32_t>(run.group - own.first);
    const std::span<const Run> listed(kernel.runs.items, count);
    if (count == kGroupsAtOnce || (groups.interleave() && std::ranges::count(listed, group, &Run::group) > 0)) launch();
    const Range shared = run.places.overlap(places);
    const auto begin = static_cast<int32_t>(shared.first - places.first);
    kernel.runs[count++] = {
        {begin, static_cast<int32_t>(begin + shared.count)}, group, groups.extent(run.group).first < shared.first};
  }
  launch();
}

}  // namespace

GroupStates::Family GroupStates::family_of(const Statistic& statistic) {
  using enum Statistic::Kind;
  if (statistic.kind == variance || statistic.kind == spread) return Family::moments;
  if (statistic.kind == least || statistic.kind == greatest) return Family::extremes;
  return statistic.kind == place_of_least || statistic.kind == place_of_greatest ? Family::places : Family::sums;
}

int64_t GroupStates::fields_of(Family family) {
  return visit_fold(family, []<class Fold>(Fold) { return kFieldsOf<Fold>; });
}

GroupStates::GroupStates(schedule::TaskQueue& queue, GroupsPtr groups, Box box, Family family)
    : queue_(queue),
      groups_(std::move(groups)),
      own_(box[0]),
      columns_(volume_of(box) / own_.count),
      family_(family),
      states_(queue, volume_of(box) * fields_of(family) * sizeof(double)) {}

void GroupStates::add(const Piece& values, Range runs) {
  const Range places = values.box()[0];
  int64_t rows = 0;
  for (int64_t number = runs.first; number < runs.end(); ++number)
    rows += groups_->run(number).places.overlap(places).count;
  const schedule::TaskLabel label{"reduce groups",
                                  {.points = rows * columns_, .variant = static_cast<int64_t>(family_)}};
  const schedule::Operand<double> states =
      std::exchange(is_written_, true) ? states_.update<double>(columns_) : states_.overwrite<double>(columns_);
  const auto submit = [&]<class Real>(Real) {
    const auto run = [groups = groups_, own = own_, family = family_, places, runs](
                         device::Device& device, device::View<const Real> in, device::View<double> kept) {
      visit_fold(family, [&]<class Fold>(Fold) {
        launch_runs<Fold, Real>(device, {in, kept, static_cast<double>(places.first), {}}, *groups, own, places, runs);
      });
    };
    queue_.compute(label, run, values.read<Real>(columns_), states);
  };
  values.type() == ElementType::f32 ? submit(float{}) : submit(double{});
}

void GroupStates::finish(const Statistic& statistic, Piece& out) const {
  if (!is_written_) return tiles::submit_kernel<Fill<double>>(queue_, {1, out.elements()}, NAN, out.write<double>());
  const auto run = [groups = groups_, own = own_, family = family_, statistic](
                       device::Device& device, device::View<const double> states, device::View<double> results) {
    visit_fold(family, [&]<class Fold>(Fold) {
      for (int64_t done = 0; done < own.count; done += kGroupsAtOnce) {
        const int64_t count = std::min<int64_t>(kGroupsAtOnce, own.count - done);
        FinishGroups<Fold> kernel{
            {&states(done * kFieldsOf<Fold>, 0), states.stride}, {&results(done, 0), results.stride}, statistic, {}};
        for (int64_t group = 0; group < count; ++group)
          kernel.sizes[group] = static_cast<double>(groups->size(own.first + done + group));
        device::launch(device, {count, results.stride}, kernel);
      }
    });
  };
  queue_.compute({"reduce groups: finish", {.points = out.elements()}}, run, states_.read<double>(columns_),
                 out.write<double>(columns_));
}

}  // namespace spillway::expression
