#include "apps/jobs/simulate/recorder.h"

namespace spillway::jobs {

Recorder::Recorder(Job& job, const models::Model& model, const std::vector<Series>& series, const Timeline& timeline)
    : timeline_(timeline), leads_(job.leads()) {
  for (const Series& one : series) {
    Track& track = tracks_.emplace_back();
    track.series = one;
    track.writer =
        one.name == Series::kStatistics ? make_statistics_writer(job, model) : make_field_writer(job, model, one);
  }
}

std::vector<std::string> Recorder::other_files() const {
  std::vector<std::string> paths;
  for (size_t track = 1; track < tracks_.size(); ++track) paths.push_back(tracks_[track].writer->files().path());
  return paths;
}

bool Recorder::writes_on_the_way() const {
  return std::ranges::any_of(tracks_, [&](const Track& track) {
    return timeline_.next_frame_after(0, track.series.every) < timeline_.steps();
  });
}

size_t Recorder::bytes_after(int64_t step) const {
  size_t bytes = 0;
  for (const Track& track : tracks_)
    bytes +=
        (timeline_.frames_after(step, track.series.every) + (step == 0 ? 1 : 0)) * track.writer->files().frame_bytes();
  return bytes;
}

size_t Recorder::sealed_bytes() const {
  size_t bytes = 0;
  for (const Track& track : tracks_)
    bytes += track.writer->files().sealed_frames() * track.writer->files().frame_bytes();
  return bytes;
}

std::string Recorder::key_of(const Track& track, const char* what) {
  return track.series.name + (track.series.name.empty() ? "" : "_") + what;
}

void Recorder::restore(const CheckpointReader& file, const io::Json& saved, int64_t step) {
  first_step_ = step;
  for (Track& track : tracks_) {
    if (leads_) track.writer->files().restore(file, saved.at(key_of(track, "frames")));
    track.sound_frames = track.writer->files().sealed_frames();
    track.earlier_step = file.whole(saved.at(key_of(track, "last_frame_step")), 0, step);
  }
}

void Recorder::publish() {
  for (size_t track = tracks_.size(); track-- > 0;) tracks_[track].writer->files().publish(tracks_[track].sound_frames);
}

Recorder::Recording::Recording(Recorder& recorder, schedule::TaskQueue& queue, const grid::Slabs& slabs,
                               schedule::Turnstile& order)
    : recorder_(recorder), queue_(queue), slabs_(slabs), order_(order) {
  for (const Track& track : recorder.tracks_) places_.push_back({track.sound_frames, track.earlier_step});
}

grid::Observer Recorder::Recording::observer(size_t track, int64_t step, double times) {
  Place& place = places_[track];
  const SeriesWriter::Frame frame{place.frames++, recorder_.timeline_.time_after(step), times};
  place.unchecked_steps.push_back(place.last_step = step);
  place.unfinished.push_back(frame);
  has_new_frames_ = true;
  return {step, [this, track, frame](const grid::SlabLook& slab) {
            recorder_.tracks_[track].writer->submit(slab, frame, order_, places_[track].unwritten);
          }};
}

void Recorder::Recording::observe_state(int64_t step, Occasion occasion, std::vector<grid::Observer>& observers) {
  for (size_t track = 0; track < places_.size(); ++track) {
    if (step == places_[track].last_step && occasion != Occasion::rehearsal) continue;
    const int64_t later =
        recorder_.timeline_.frames_after(recorder_.first_step_, recorder_.tracks_[track].series.every);
    const int64_t times = occasion == Occasion::end ? later : int64_t{occasion == Occasion::start};
    observers.push_back(observer(track, step, static_cast<double>(times)));
  }
}

void Recorder::Recording::observe_steps(int64_t first, int64_t last, std::vector<grid::Observer>& observers) {
  const Timeline& timeline = recorder_.timeline_;
  for (size_t track = 0; track < places_.size(); ++track) {
    const std::optional<double> every = recorder_.tracks_[track].series.every;
    for (int64_t step = timeline.next_frame_after(first, every); step <= last && step < timeline.steps();
         step = timeline.next_frame_after(step, every))
      observers.push_back(observer(track, step, 0));
  }
}

void Recorder::Recording::finish_frames() {
  for (size_t track = 0; track < places_.size(); ++track) {
    for (const SeriesWriter::Frame& frame : std::exchange(places_[track].unfinished, {}))
      recorder_.tracks_[track].writer->submit_rest(queue_, slabs_, frame, order_, places_[track].unwritten);
  }
}

std::function<void(int64_t)> Recorder::Recording::approver() {
  const auto take = [](Place& place) { return std::exchange(place.unchecked_steps, {}); };
  return [&tracks = recorder_.tracks_, steps = collect(places_, take)](int64_t end) {
    for (size_t track = 0; track < steps.size(); ++track)
      tracks[track].sound_frames += std::ranges::count_if(steps[track], [&](int64_t step) { return step < end; });
  };
}

std::function<io::Json()> Recorder::Recording::sealer() const {
  return [&tracks = recorder_.tracks_, last_steps = collect(places_, &Place::last_step)] {
    io::Json state = io::Json::object();
    for (size_t track = 0; track < last_steps.size(); ++track) {
      state[key_of(tracks[track], "frames")] = tracks[track].writer->files().seal();
      state[key_of(tracks[track], "last_frame_step")] = last_steps[track];
    }
    return state;
  };
}

}  // namespace spillway::jobs
