#include "apps/jobs/simulate/series_writer.h"

#include "apps/jobs/simulate/field_sampler.h"
#include "engine/schedule/collectives.h"

namespace spillway::jobs {

SeriesWriter::SeriesWriter(Job& job, const models::Model& model, const std::string& series, formats::FrameLayout layout)
    : model_(model), leads_(job.leads()), files_(job, series, with_facts(std::move(layout), model.facts())) {}

void SeriesWriter::submit(const grid::SlabLook& slab, const Frame& frame, schedule::Turnstile& order,
                          Unwritten& unwritten) {
  size_t most_bytes = 0;
  for (size_t piece = 0; piece < piece_count(); ++piece) {
    const size_t bytes = piece_bytes(piece, slab.planes());
    most_bytes = std::max(most_bytes, bytes);
    if (leads_ || bytes == 0) continue;
    unwritten[{frame.number, slab.number(), piece}] = slab.on_host(
        {"sample frame", {.subject = this}}, std::bind_front(&SeriesWriter::sample, this, piece), nullptr, bytes);
  }
  const auto write_all = [this, frame](const grid::Window& state, Bytes workspace) {
    for (size_t piece = 0; piece < piece_count(); ++piece) {
      const Bytes values = workspace.first(piece_bytes(piece, state.planes));
      if (values.empty()) continue;
      sample(piece, state, values);
      write(piece, frame.number, state.planes, values);
    }
  };
  if (leads_ && most_bytes > 0)
    slab.on_host({"write frame", {.subject = this, .times = frame.times}}, write_all, &order, most_bytes);
}

void SeriesWriter::submit_rest(schedule::TaskQueue& queue, const grid::Slabs& slabs, const Frame& frame,
                               schedule::Turnstile& order, Unwritten& unwritten) {
  const grid::Territory leaders(slabs, {Rank::kLeader, queue.rank().count});
  for (int64_t slab = leaders.own_slabs().end(); slab < slabs.count(); ++slab) {
    const Range planes = slabs.planes(slab);
    for (size_t piece = 0; piece < piece_count(); ++piece) {
      const size_t bytes = piece_bytes(piece, planes);
      if (bytes == 0) continue;
      const auto write_one = [=, this](device::View<const std::byte> values, device::View<std::byte> /*turn*/) {
        write(piece, frame.number, planes, {values.data, bytes});
      };
      const std::tuple key(frame.number, slab, piece);
      schedule::bring_to_leader<std::byte>(
          queue, "frame", leaders.owner_of(slab), static_cast<int64_t>(bytes),
          [&] { return unwritten.at(key).read<std::byte>(); },
          [&](schedule::Operand<const std::byte> values) {
            queue.on_host({"write field", {.points = planes.count, .subject = this, .times = frame.times}}, write_one,
                          values, order.turn());
          });
      unwritten.erase(key);
    }
  }
  const auto end = [this, frame](device::View<std::byte> /*turn*/) {
    end_frame(frame.number);
    files_.write_time(frame.number, frame.time);
  };
  if (leads_) queue.on_host({"end frame", {.subject = this, .times = frame.times}}, end, order.turn());
}

}  // namespace spillway::jobs
