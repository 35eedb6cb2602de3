#include "apps/jobs/ensemble/members.h"

#include "engine/core/refusal.h"
#include "engine/grid/stepper.h"
#include "engine/memory/progress_meter.h"

namespace spillway::jobs {
namespace {

bool begin_together(const models::ModelFacts& one, const models::ModelFacts& other) {
  return one.origin == other.origin && one.start_time == other.start_time;
}

bool have_one_grid(const models::Model& one, const models::Model& other) {
  const auto outline = [](const models::Model& model) {
    const auto extents = collect(model.facts().dimensions, [](const models::ModelFacts::Dimension& along) {
      return std::tuple(along.cells, along.centre(0), along.centre(along.cells - 1));
    });
    return std::tuple(extents, model.grid().variables, model.grid().type,
                      collect(model.facts().outputs, &formats::Quantity::name));
  };
  return outline(one) == outline(other);
}

}  // namespace

Members::Members(Job& job, const SimulateOptions& options, int64_t count)
    : job_(job), options_(options), tables_(job.host().ram, 0, "this number of ``members``") {
  const size_t before = job.host().ram.used();
  choose_source(count);
  first_settings_ = settings_of(0);
  experiment_ = set_up(first_settings_);
  ram_to_set_up_ = job.host().ram.peak() - before;
  facts_ = experiment_.model->facts();
  if (options.perturbation_length && !facts_.mean_level)
    refuse("``perturbation-length`` is for the sphere, and {} gets noise in each cell; leave it out", options.name);
  add(std::move(experiment_.model));
  memory::ProgressMeter meter(job.host(), "setting the members up", count, "members");
  while (size() < count) {
    meter.advance(1);
    add(set_up(settings_of(size())).model);
  }
}

models::Experiment Members::set_up(const models::CaseSettings& settings) const {
  job_.host().stop.throw_if_requested();
  return Registered<models::WeatherCase>::find(options_.name)->set_up(settings, job_.host());
}

/// Files that hold different variables or times are parts of one state instead.
bool Members::has_a_member_in_each_file() const try {
  std::optional<models::ModelFacts> first;
  for (const std::string& path : options_.init) {
    models::CaseSettings settings = options_;
    settings.init = {path};
    const models::Experiment own = set_up(settings);
    if (own.members_in_file > 1 || !begin_together(first.value_or(own.model->facts()), own.model->facts()))
      return false;
    first = own.model->facts();
  }
  return true;
} catch (const TooLittleMemory&) {
  throw;
} catch (const InputError&) {
  return false;
}

void Members::choose_source(int64_t count) {
  if (options_.init.empty() || options_.member) return;
  int64_t held = std::ssize(options_.init);
  source_ = held > 1 && has_a_member_in_each_file() ? Source::files : Source::axis;
  if (source_ == Source::axis) held = set_up(settings_of(0)).members_in_file;
  if (held == 1) source_ = Source::one_state;
  if (held == 1 || held >= count) return;
  refuse(
      "``init`` holds {} members, and this run takes {}{}; ask for fewer ``members``, or perturb one with ``member=0``",
      held, count, count > options_.members ? " with its truth" : "");
}

models::CaseSettings Members::settings_of(int64_t member) const {
  models::CaseSettings settings = options_;
  if (source_ == Source::axis) settings.member = member;
  if (source_ == Source::files) settings.init = {options_.init[member]};
  settings.mean_level = facts_.mean_level;
  if (source_ == Source::one_state || options_.perturbation_size || options_.perturbation_length) {
    settings.perturbation = {RandomStream(options_.job.seed, Purpose::perturbations).branch(member),
                             options_.perturbation_size, options_.perturbation_length};
  }
  return settings;
}

void Members::add(std::unique_ptr<models::Model> model) {
  if (!models_.empty() && (!have_one_grid(*models_[0], *model) || !begin_together(facts_, model->facts())))
    refuse("member {} of ``init`` differs from the first in its grid, its fields, its type or its time; leave it out",
           size());
  facts_.longest_dt = std::min(facts_.longest_dt, model->facts().longest_dt);
  facts_.usual_dt = std::min(facts_.usual_dt, model->facts().usual_dt);
  model->forget_first_state();
  tables_.resize(tables_.bytes() + model->host_bytes());
  models_.push_back(std::move(model));
}

std::string Members::describe() const {
  const char* const kind = source_ == Source::one_state   ? "perturbed copies of one state"
                           : first_settings_.perturbation ? "of those in ``init``, perturbed"
                                                          : "of those in ``init``";
  return fmt::format("members: {} {}", options_.members.value(), kind);
}

void Members::fit_step(double dt) {
  for (const std::unique_ptr<models::Model>& one : models_) one->fit_step(dt);
}

void Members::stage() {
  memory::Host& host = job_.host();
  const grid::Grid& grid = model().grid();
  if (host.omitted) {
    host.omitted->disk_written += static_cast<double>(staged_bytes());
    return;
  }
  staged_ = sys::File::create_scratch(host.scratch, host.traffic);
  memory::ProgressMeter meter(host, "making the first states", size() * grid.planes.cells, "planes");
  const memory::HostBuffer plane(host.ram, grid.plane_bytes(), "a plane of a first state");
  const Bytes values = plane.bytes().first(grid.plane_bytes());
  std::ranges::fill(values, std::byte{});  // Its padding is never written.
  for (int64_t member = 0; member < size(); ++member) {
    const models::CaseSettings settings = settings_of(member);
    const models::Experiment own = set_up(settings);
    for (int64_t number = 0; number < grid.planes.cells; ++number) {
      host.stop.throw_if_requested();
      grid::write_first_state(*own.model, {number, 1}, values);
      staged_->write(member * grid.bytes() + number * grid.plane_bytes(), values);
      meter.advance(1);
    }
  }
}

schedule::Tile Members::first_slab(schedule::TaskQueue& queue, int64_t member, Range planes) const {
  const grid::Grid& grid = model().grid();
  const size_t bytes = planes.count * grid.plane_bytes();
  return {queue, bytes, [this, bytes, offset = member * grid.bytes() + planes.first * grid.plane_bytes()](Bytes out) {
            staged_ ? staged_->read_through(offset, out.first(bytes)) : std::fill(out.begin(), out.end(), std::byte{});
          }};
}

}  // namespace spillway::jobs
