#include "apps/jobs/compute/array_job.h"

#include <bit>

#include "apps/jobs/common/skew_room.h"
#include "datasets/formats/flat_writer.h"
#include "engine/core/lists.h"

namespace spillway::jobs {
namespace {

ArrayJob::Arrays open_all(Job& job, const std::map<std::string, catalog::ArraySource>& files) {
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
  for (const auto& [name, array] : arrays)
    input_bytes_ +=
        sources_.emplace_back(array, job.host(), [this](int64_t values) { count_progress(values); }).bytes();
  // The device is not known yet, and no device has smaller tiles than the CPU.
  tile_elements_ = choose_tile_elements(job, input_bytes_, nullptr);
  auto source = sources_.begin();
  for (const auto& [name, array] : arrays)
    inputs_.emplace(name, source++->labelled(expression::Evaluation::most_elements(tile_elements_)));
}

void ArrayJob::write(expression::NodePtr node, ElementType type, formats::ArrayWriter& writer) {
  requests_.push_back({std::move(node), type, &writer});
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
  return program_ ||
         std::ranges::any_of(requests_, [](const Request& request) { return request.node->has_foreign_code(); });
}

size_t ArrayJob::ram_of_libraries() const {
  size_t bytes = 0;
  for (const Request& request : requests_) bytes += request.writer->workspace_bytes();
  return bytes;
}

size_t ArrayJob::adapt(device::Device& device, schedule::Allowance allowance) {
  constexpr size_t kTilesInFlight = 24;
  tile_elements_ = choose_tile_elements(job_, input_bytes_, device.gpu());
  allowance.ram = left_over(allowance.ram, ram_of_libraries());
  grid_room_ = skew_room(job_, device, allowance);
  room_bytes_ = device.gpu() ? allowance.vram : allowance.ram;
  return kTilesInFlight * tile_elements_ * sizeof(double);
}

void ArrayJob::rehearse(schedule::TaskQueue& queue) {
  const auto& rehearsal = dynamic_cast<const schedule::Rehearsal&>(queue);
  for (ArrayInput& source : sources_) source.begin_survey(rehearsal);
  submit(queue);
  values_in_all_ = 0;
  for (ArrayInput& source : sources_) values_in_all_ += source.end_survey();
  for (const Request& request : requests_) values_in_all_ += element_count(request.node->shape);
  const schedule::Placement dearest =
      queue.device().gpu() ? schedule::Placement::managed_pool : schedule::Placement::host;
  const schedule::Footprint& footprint = rehearsal.footprint();
  ram_of_tasks_ = footprint.in_pages.live + 2 * schedule::least_allowance(footprint, dearest).ram;
}

size_t ArrayJob::least_ram_to_prepare() const {
  size_t least = 0;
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
  size_t bytes = 0;
  for (const ArrayInput::Route& route : choose_routes(spare_ram)) bytes += route.staged_bytes;
  return bytes;
}

void ArrayJob::prepare(size_t spare_ram) {
  const std::vector<ArrayInput::Route> routes = choose_routes(spare_ram);
  // Copies come first, while they can borrow the memory of the caches.
  for (const bool caches : {false, true}) {
    for (size_t index = 0; index < routes.size(); ++index) {
      if (routes[index].cache.has_value() == caches) sources_[index].prepare(routes[index]);
    }
  }
}

void ArrayJob::submit(schedule::TaskQueue& queue) {
  expression::Evaluation evaluation(queue, tile_elements_, room_bytes_);
  std::vector<std::vector<const Request*>> parties;
  for (const Request& request : requests_) {
    evaluation.expect(*request.node);
    const auto joined = std::ranges::find_if(parties, [&](const std::vector<const Request*>& party) {
      return party[0]->writer->unit() == request.writer->unit() && share_a_source(*party[0]->node, *request.node);
    });
    (joined == parties.end() ? parties.emplace_back() : *joined).push_back(&request);
  }
  for (const std::vector<const Request*>& party : parties) submit_requests(evaluation, party);
  if (program_) program_(evaluation);
}

void ArrayJob::submit_requests(expression::Evaluation& evaluation, const std::vector<const Request*>& requests) {
  const Request& first = *requests[0];
  for (const Request* other : std::span(requests).subspan(1)) evaluation.prepare(*other->node);
  schedule::Turnstile in_order(evaluation.queue());
  const Shape cell = evaluation.cell_to_write(*first.node, first.writer->unit(), size_of(first.type));
  evaluation.prepare_cell_by_cell(*first.node, cell, [&](const Box& box) {
    for (const Request* request : requests) {
      const expression::Piece piece = request->node->evaluate_as(evaluation, box, request->type);
      const auto write = [this, request, box](device::View<const std::byte> values, device::View<std::byte> /*turn*/) {
        request->writer->write(box, {values.data, volume_of(box) * size_of(request->type)});
        count_progress(volume_of(box));
      };
      if (request == requests.back()) evaluation.forget_inputs();
      evaluation.queue().on_host({"write", {.points = piece.elements()}}, write, piece.read<std::byte>(),
                                 in_order.turn());
    }
  });
}

void ArrayJob::count_progress(int64_t values) {
  if (job_.options().is_dry()) return;
  job_.reporter().show_progress(std::min(values_done_ += values, values_in_all_), values_in_all_, "values",
                                [this] { return job_.describe_memory(); });
}

}  // namespace spillway::jobs
