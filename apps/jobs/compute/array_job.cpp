#include "apps/jobs/compute/array_job.h"

#include <bit>

#include "apps/jobs/common/skew_room.h"
#include "datasets/formats/flat_writer.h"
#include "datasets/labels/decoding.h"
#include "engine/core/lists.h"
#include "engine/schedule/divided_queue.h"

namespace spillway::jobs {
namespace {

ArrayJob::Arrays open_all(Job& job, const std::map<std::string, catalog::ArraySource>& files) {
  job.require_same_inputs(collect(files, [](const auto& entry) { return entry.second.name; }));
  ArrayJob::Arrays arrays;
  for (const auto& [name, file] : files) arrays[name] = catalog::open_array(file, job.host(), job.options().text);
  return arrays;
}

/// A job's own `tile`, or else small enough for a budget of a tenth of the data. On the CPU it also fits the cache,
/// and on a large card it grows until a launch is nothing beside its transfer.
int64_t choose_tile_elements(const Job& job, size_t input_bytes, const device::Gpu* gpu) {
  constexpr size_t kMostOnCpu = size_t{1} << 18;
  constexpr size_t kMostOnGpu = size_t{1} << 21;
  constexpr size_t kLeastTilesOfCard = 2048;
  if (const std::optional<size_t> tile = job.options().tile)
    return std::max<int64_t>(1, static_cast<int64_t>(*tile / sizeof(double)));
  const size_t by_card = gpu ? gpu->info().total_memory / kLeastTilesOfCard / sizeof(double) : 0;
  const size_t most = std::clamp(by_card, kMostOnCpu, kMostOnGpu);
  return static_cast<int64_t>(std::bit_floor(std::clamp<size_t>(input_bytes / 1024, 4096, most)));
}

}  // namespace

ArrayJob::ArrayJob(Job& job, const std::map<std::string, catalog::ArraySource>& files, const Selection& selection)
    : ArrayJob(job, open_all(job, files), 0) {
  select_by_coordinates(selection, inputs_);
}

ArrayJob::ArrayJob(Job& job, const Arrays& arrays, size_t made_bytes) : job_(job), input_bytes_(made_bytes) {
  const auto on_read = [this](int64_t values) { count_progress(values, job_.team().rank().count); };
  for (const auto& [name, array] : arrays) {
    input_bytes_ += sources_.emplace_back(array, job.host(), on_read).bytes();
    if (job.team().messenger()) sources_.back().note_missing_wholes(lacks_whole_);
  }
  // The device is not known yet, and no device has smaller tiles than the CPU.
  cut_.tile_elements = choose_tile_elements(job, input_bytes_, nullptr);
  auto source = sources_.begin();
  for (const auto& [name, array] : arrays)
    inputs_.emplace(name, source++->labelled(expression::Evaluation::most_elements(cut_.tile_elements)));
}

void ArrayJob::allow_checkpoints(const catalog::ArrayTarget& result, std::function<void(RunIdentity&)> describe) {
  run_resumably(job_.options(), [&] { checkpoints_.emplace(job_, result.path); });
  describe_ = [this, name = result.name, describe = std::move(describe)](RunIdentity& identity) {
    identity.add("the name of the result", name);
    identity.add(mention("tile"), job_.options().tile);
    describe(identity);
  };
}

size_t ArrayJob::result_bytes() const {
  size_t bytes = 0;
  for (const Request& request : requests_) bytes += element_count(request.shape) * size_of(request.type);
  return bytes;
}

/// Their journal holds the results a second time, so unasked they are kept only where that is little beside the
/// reading.
void ArrayJob::decide_on_checkpoints() {
  constexpr size_t kLongReading = 16 * kGiB;
  constexpr size_t kReadForEachWritten = 8;
  if (!checkpoints_) return;
  const JobOptions& options = job_.options();
  const bool are_asked_for = options.resume || options.max_time || options.checkpoint_every;
  const bool is_long = program_.is_long ||
                       (keeps_unasked_ && input_bytes_ >= std::max(kLongReading, kReadForEachWritten * result_bytes()));
  is_resumable_ = checkpoints_->earlier_cut() || (Checkpoints::are_kept(options) && (are_asked_for || is_long));
  if (!is_resumable_) return;
  if (RunIdentity* const identity = checkpoints_->identity()) describe_(*identity);
}

std::optional<Estimate> ArrayJob::run(formats::ArrayWriter& writer) {
  decide_on_checkpoints();
  job_.keep_checkpoints(is_resumable_ && Checkpoints::are_kept(job_.options()));
  const auto run_job = [&] { return job_.run(*this); };
  try {
    if (std::optional<Estimate> estimate = is_resumable_ ? run_resumably(job_.options(), run_job) : run_job())
      return estimate;
  } catch (const labels::MissingWhole&) {
    if (checkpoints_ && !job_.options().is_dry()) checkpoints_->remove();
    job_.team().gather(0);  // No rank may start again before it has gone.
    throw;
  }
  writer.commit();
  if (checkpoints_) checkpoints_->remove();
  return std::nullopt;
}

void ArrayJob::write(expression::NodePtr node, ElementType type, formats::ArrayWriter& writer) {
  const size_t result = announce(node->shape, type, writer);
  requests_[result].node = std::move(node);
}

size_t ArrayJob::announce(Shape shape, ElementType type, formats::ArrayWriter& writer) {
  Shape unit = writer.unit();
  unit.resize(job_.team().gather(unit.size())[Rank::kLeader]);
  for (int64_t& length : unit) length = job_.team().gather(length)[Rank::kLeader];
  requests_.push_back({nullptr, std::move(shape), type, &writer, std::move(unit)});
  return requests_.size() - 1;
}

const std::vector<double>& ArrayJob::keep(expression::NodePtr node) {
  std::vector<double>& values = kept_.emplace_back(element_count(node->shape));
  keepers_.push_back(std::make_unique<formats::FlatWriter>(
      node->shape, ElementType::f64, formats::FlatWriter::into(std::as_writable_bytes(std::span(values)))));
  write(std::move(node), ElementType::f64, *keepers_.back());
  return values;
}

/// NumPy keeps subnormal numbers. Users' kernels and stencils run as they do in a simulation.
bool ArrayJob::flushes_subnormals() const {
  return (program_.submit && program_.flushes_subnormals) || std::ranges::any_of(requests_, [](const Request& request) {
           return request.node && request.node->has_foreign_code();
         });
}

size_t ArrayJob::ram_of_libraries() const {
  size_t bytes = rule_room_.ram;
  for (const Request& request : requests_) bytes += request.writer->workspace_bytes();
  return bytes;
}

size_t ArrayJob::adapt(device::Device& device, schedule::Allowance allowance) {
  constexpr size_t kTilesInFlight = 24;
  allowance.ram = left_over(allowance.ram, ram_of_libraries());
  const grid::SkewRoom room = skew_room(job_, device, allowance);
  ranks::Team& team = job_.team();
  cut_ = {team.least(choose_tile_elements(job_, input_bytes_, device.gpu())),
          team.least(device.gpu() ? allowance.vram : allowance.ram), team.rank().count, room};
  if (checkpoints_) cut_ = checkpoints_->earlier_cut().value_or(cut_);
  cut_.grid_room.on_gpu = room.on_gpu;
  return kTilesInFlight * cut_.tile_elements * sizeof(double);
}

void ArrayJob::rehearse(schedule::TaskQueue& queue) {
  const auto& rehearsal = dynamic_cast<const schedule::Rehearsal&>(queue);
  for (ArrayInput& source : sources_) source.begin_survey(rehearsal);
  schedule::Turnstile in_order(queue);
  evaluate(queue, to_writers(queue, in_order, nullptr));
  values_in_all_ = 0;
  for (ArrayInput& source : sources_) values_in_all_ += source.end_survey();
  for (const Request& request : requests_) values_in_all_ += element_count(request.shape);
  const schedule::Placement dearest =
      queue.device().gpu() ? schedule::Placement::managed_pool : schedule::Placement::host;
  const schedule::Footprint& footprint = rehearsal.footprint();
  ram_of_tasks_ = footprint.in_pages.live + 2 * schedule::least_allowance(footprint, dearest).ram;
}

size_t ArrayJob::least_ram_to_prepare() const {
  size_t least = program_.ram_to_prepare;
  for (const ArrayInput& source : sources_) least = std::max(least, source.least_ram_to_prepare());
  return least;
}

std::vector<ArrayInput::Route> ArrayJob::choose_routes(size_t spare_ram) const {
  // Decoding once is worth more than half of the room that tasks have for running ahead.
  size_t room = std::max(spare_ram, left_over(job_.host().ram.available(), ram_of_tasks_) / 2);
  return collect(sources_, [&](const ArrayInput& source) {
    const ArrayInput::Route route = source.choose_route(room);
    if (route.cache) room -= route.cache->bytes();
    return route;
  });
}

size_t ArrayJob::bytes_to_stage(size_t spare_ram) const {
  size_t bytes = program_.staged_bytes;
  for (const ArrayInput::Route& route : choose_routes(spare_ram)) bytes += route.staged_bytes;
  return bytes;
}

void ArrayJob::prepare(size_t spare_ram) {
  if (program_.prepare) program_.prepare();
  const std::vector<ArrayInput::Route> routes = choose_routes(spare_ram);
  // Copies come first, while they can borrow the memory of the caches.
  for (const bool caches : {false, true}) {
    for (size_t index = 0; index < routes.size(); ++index) {
      if (routes[index].cache.has_value() == caches) sources_[index].prepare(routes[index]);
    }
  }
}

void ArrayJob::require_wholes(schedule::TaskQueue& engine) {
  if (!job_.team().messenger()) return;
  engine.finish();
  if (job_.team().greatest<int>(lacks_whole_) > 0) throw labels::MissingWhole("an integer is missing");
}

void ArrayJob::submit(schedule::TaskQueue& engine) {
  schedule::DividedQueue divided(engine);
  schedule::TaskQueue& tasks = engine.rank().is_alone() ? engine : divided;
  const auto bring = [&](schedule::TileId tile) {
    if (!engine.rank().is_alone()) divided.bring(tile, Rank::kLeader);
  };
  schedule::Turnstile in_order(engine);
  const bool replays = is_resumable_ && !job_.options().is_dry();
  const Delivery write = to_writers(engine, in_order, replays ? &checkpoints_->journal() : nullptr);
  const Delivery deliver = [&](const Request& request, const Box& box, schedule::Operand<const std::byte> values) {
    bring(values.tile);
    if (job_.leads()) write(request, box, values);
  };
  if (replays) {
    const Delivery write_again = to_writers(engine, in_order, nullptr);
    checkpoints_->submit(
        {engine, tasks, in_order, bring, [&] { require_wholes(engine); }}, cut_, [&](schedule::ReplayQueue& replay) {
          evaluate(replay, [&](const Request& request, const Box& box, schedule::Operand<const std::byte> values) {
            if (replay.has_resumed()) {
              values.tile = replay.inner_tile(values.tile);
              deliver(request, box, values);
            } else if (job_.leads() && !checkpoints_->is_counting()) {
              const schedule::Tile earlier =
                  checkpoints_->journal().next(engine, volume_of(box) * size_of(request.type));
              write_again(request, box, earlier.read<std::byte>());
            }
          });
        });
  } else {
    evaluate(tasks, deliver);
  }
  require_wholes(engine);
  job_.team().require_alike(fmt::format("tasks with the checksum {:016x}", divided.digest()));
}

ArrayJob::Delivery ArrayJob::to_writers(schedule::TaskQueue& engine, schedule::Turnstile& in_order,
                                        ResultJournal* journal) {
  return [&, journal](const Request& request, const Box& box, schedule::Operand<const std::byte> operand) {
    const auto write = [this, &request, box, journal](device::View<const std::byte> view,
                                                      device::View<std::byte> /*turn*/) {
      const ConstBytes values{view.data, volume_of(box) * size_of(request.type)};
      request.writer->write(box, values);
      if (journal) journal->append(values);
      count_progress(volume_of(box));
    };
    engine.on_host({"write", {.points = volume_of(box)}}, write, operand, in_order.turn());
  };
}

void ArrayJob::evaluate(schedule::TaskQueue& queue, const Delivery& deliver) {
  expression::Evaluation evaluation(queue, cut_.tile_elements, cut_.room_bytes, cut_.shares);
  std::vector<std::vector<const Request*>> parties;
  for (const Request& request : requests_) {
    if (!request.node) continue;
    evaluation.expect(*request.node);
    const auto joined = std::ranges::find_if(parties, [&](const std::vector<const Request*>& party) {
      return party[0]->unit == request.unit && share_a_source(*party[0]->node, *request.node);
    });
    (joined == parties.end() ? parties.emplace_back() : *joined).push_back(&request);
  }
  prepare_shared_makers(evaluation, parties);
  for (const std::vector<const Request*>& party : parties) evaluate_together(evaluation, party, deliver);
  if (!program_.submit) return;
  program_.submit(evaluation, [&](size_t result, const expression::Piece& piece) {
    const Request& request = requests_[result];
    const expression::Piece converted = piece.as(request.type);
    deliver(request, piece.box(), converted.read<std::byte>());
  });
}

void ArrayJob::prepare_shared_makers(expression::Evaluation& evaluation,
                                     const std::vector<std::vector<const Request*>>& parties) {
  std::map<const expression::Node*, const void*> first_party;
  for (const std::vector<const Request*>& party : parties) {
    for (const Request* request : party) {
      expression::visit_graph(*request->node, [&](const expression::Node& node) {
        if (node.maker() && first_party.emplace(node.maker(), &party).first->second != &party) evaluation.prepare(node);
        return true;
      });
    }
  }
}

void ArrayJob::evaluate_together(expression::Evaluation& evaluation, const std::vector<const Request*>& requests,
                                 const Delivery& deliver) {
  const Request& first = *requests[0];
  const Shape cell = evaluation.cell_to_write(*first.node, first.unit, size_of(first.type));
  const auto evaluate_cell = [&](const Box& box) {
    evaluation.queue().on_rank(expression::diagonal_of(box, cell), [&] {
      for (const Request* request : requests) {
        const expression::Piece piece = request->node->evaluate_as(evaluation, box, request->type);
        if (request == requests.back()) evaluation.forget_inputs();
        deliver(*request, box, piece.read<std::byte>());
      }
    });
  };
  const auto others = collect(std::span(requests).subspan(1), [](const Request* other) { return other->node.get(); });
  evaluation.prepare_cell_by_cell(*first.node, cell, evaluate_cell, others);
}

void ArrayJob::count_progress(int64_t values, int64_t times) {
  if (job_.options().is_dry()) return;
  values_done_ += values;
  if (program_.shows_progress) return;
  job_.reporter().show_progress(std::min(progress_ += values * times, values_in_all_), values_in_all_, "values",
                                [this] { return job_.describe_memory(); });
}

}  // namespace spillway::jobs
