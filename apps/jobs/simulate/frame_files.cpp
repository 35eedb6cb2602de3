#include "apps/jobs/simulate/frame_files.h"

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "datasets/formats/netcdf/netcdf_frame_reader.h"
#include "engine/core/refusal.h"
#include "engine/memory/progress_meter.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

uint64_t checksum_of_time(int64_t frame, double time) { return checksum_of(std::as_bytes(std::span(&time, 1)), frame); }

/// Whole lines, and as much of a chunk as fits.
Shape cell_within(Shape cell, size_t most_elements) {
  for (size_t axis = 0; axis + 1 < cell.size(); ++axis) {
    const int64_t inner = element_count(std::span(cell).subspan(axis + 1));
    cell[axis] = std::clamp<int64_t>(static_cast<int64_t>(most_elements) / inner, 1, cell[axis]);
  }
  return cell;
}

}  // namespace

FrameFiles::FrameFiles(Job& job, const std::string& series, formats::FrameLayout layout)
    : job_(job),
      layout_(std::move(layout)),
      part_prefix_(series + (series.empty() ? "" : "-") + "frames-from-"),
      out_(path_of(job.options().out, series)),
      folder_(Checkpoints::folder_beside(job.options().out)),
      place_(job.place_to_write(out_)),
      replaces_(fs::exists(out_)) {}

fs::path FrameFiles::path_of(const fs::path& out, const std::string& series) {
  if (series.empty()) return out;
  return out.parent_path() / (out.stem().string() + "-" + series + out.extension().string());
}

size_t FrameFiles::frame_bytes() const {
  size_t values = 0;
  for (size_t field = 0; field < layout_.fields.size(); ++field) values += element_count(layout_.shape_of(field));
  return values * size_of(layout_.type);
}

fs::path FrameFiles::part_path(int64_t first_frame) const {
  return folder_ / fmt::format("{}{}.nc", part_prefix_, first_frame);
}

void FrameFiles::restore(const CheckpointReader& checkpoint, const io::Json& sealed) {
  sealed_frames_ = checkpoint.whole(sealed.at("count"), 1, INT32_MAX);
  sealed_checksum_ = sealed.at("checksum");
  // Parts are removed from the first on, once the result holds them.
  for (const io::Json& part : sealed.at("parts")) {
    const int64_t first = checkpoint.whole(part.at(0), 0, sealed_frames_);
    const Range frames{first, checkpoint.whole(part.at(1), 1, sealed_frames_ - first)};
    if (!sources_.empty() || fs::exists(part_path(frames.first))) sources_.push_back({part_path(frames.first), frames});
  }
  if (const int64_t joined = sources_.empty() ? sealed_frames_ : sources_[0].frames.first; joined > 0)
    sources_.insert(sources_.begin(), {out_, {0, joined}});

  if (std::optional<memory::OmittedWork>& omitted = job_.host().omitted) {
    omitted->disk_read += static_cast<double>(sealed_frames_ * frame_bytes());
    return;
  }
  try {
    read_back(nullptr);
  } catch (const InputError& error) {
    const std::string symptom = error.message();
    checkpoint.refuse_damaged("it needs the earlier frames, and " + symptom.substr(0, symptom.find(';')));
  }
  if (sources_[0].path == out_ && formats::NetcdfFrameReader(out_, layout_, job_.host().traffic).has_other_arrays()) {
    refuse(
        "{} has been given other arrays, which a longer run would not keep; move them to "
        "a file of their own",
        out_.string());
  }
  if (replaces_ && sources_[0].path != out_ && !sealed.value("replaces", true) && !job_.options().force)
    require_own_result();
}

/// A file has appeared since the run began. It is the run's own only if that was killed while it removed its parts.
void FrameFiles::require_own_result() {
  std::vector<Source> parts = std::exchange(sources_, {{out_, {0, sealed_frames_}}});
  try {
    read_back(nullptr);
  } catch (const InputError&) {
    refuse("{} exists, and is not from this run; move it away, or add ``force=true`` to replace it", out_.string());
  }
  sources_ = std::move(parts);
}

formats::NetcdfWriter& FrameFiles::open_part() {
  return part_ ? *part_ : part_.emplace(place_, layout_, job_.host().traffic);
}

void FrameFiles::write_time(int64_t frame, double time) {
  open_part().write_time(frame - sealed_frames_, time);
  part_checksums_[frame] += checksum_of_time(frame, time);
}

void FrameFiles::write(size_t field, Box box, ConstBytes values) {
  part_checksums_[box[0].first] += sum_lines(field, box, values);
  box[0].first -= sealed_frames_;
  open_part().write(field, box, values);
}

uint64_t FrameFiles::sum_lines(size_t field, const Box& box, ConstBytes values) const {
  const Shape shape = layout_.shape_of(field);
  const size_t line_bytes = shape.back() * size_of(layout_.type);
  Shape line(box.size(), 1);
  line.back() = shape.back();
  uint64_t sum = 0;
  for_each_cell(box, line, [&](const Box& at) {
    uint64_t number = at[0].first * layout_.fields.size() + field;
    for (size_t axis = 1; axis + 1 < shape.size(); ++axis) number = number * shape[axis] + at[axis].first;
    sum += checksum_of(values.first(line_bytes), number);
    values = values.subspan(line_bytes);
  });
  return sum;
}

void FrameFiles::seal_part(int64_t frames) {
  if (part_ && frames > sealed_frames_) {
    if (sealed_frames_ == 0) {  // What is there is from a run that this one replaces.
      fs::remove(folder_ / kCheckpointFile);
      remove_parts();
    }
    part_->commit(frames - sealed_frames_, part_path(sealed_frames_), true);
    sources_.push_back({part_path(sealed_frames_), {sealed_frames_, frames - sealed_frames_}});
    for (; sealed_frames_ < frames; ++sealed_frames_) sealed_checksum_ += part_checksums_.at(sealed_frames_);
  }
  part_.reset();
  part_checksums_.clear();
}

io::Json FrameFiles::seal() {
  seal_part(sealed_frames_ + std::ssize(part_checksums_));
  io::Json parts = io::Json::array();
  for (const Source& source : sources_) {
    if (source.path != out_) parts.push_back({source.frames.first, source.frames.count});
  }
  return {{"count", sealed_frames_}, {"checksum", sealed_checksum_}, {"parts", parts}, {"replaces", replaces_}};
}

void FrameFiles::read_back(formats::NetcdfWriter* writer) const {
  memory::Host& host = job_.host();
  const size_t element = size_of(layout_.type);
  const int64_t most = element_count(cell_within(layout_.chunk, host.ram.available() / element));
  const memory::HostBuffer buffer(host.ram, most * element, "reading the frames");
  int64_t frames = 0;
  for (const Source& source : sources_) frames += source.frames.count;
  memory::ProgressMeter meter(host, writer ? "joining the frames" : "checking the frames",
                              frames * static_cast<int64_t>(frame_bytes()), "bytes");
  uint64_t checksum = 0;
  for (const Source& source : sources_) {
    const formats::NetcdfFrameReader reader(source.path, layout_, host.traffic);
    for (int64_t frame = source.frames.first; frame < source.frames.end(); ++frame) {
      const double time = reader.time(frame - source.frames.first);
      checksum += checksum_of_time(frame, time);
      if (writer) writer->write_time(frame, time);
      for (size_t field = 0; field < layout_.fields.size(); ++field) {
        Box all = whole_box(layout_.shape_of(field));
        all[0].first = frame;
        for_each_cell(all, cell_within(layout_.chunk_of(field), most), [&](const Box& box) {
          host.stop.throw_if_requested();
          Box stored = box;
          stored[0].first -= source.frames.first;
          const Bytes values = buffer.bytes().first(volume_of(box) * element);
          reader.read(field, stored, values);
          checksum += sum_lines(field, box, values);
          if (writer) writer->write(field, box, values);
          meter.advance(std::ssize(values));
        });
      }
    }
  }
  if (checksum != sealed_checksum_) {
    refuse("the frames in {} have changed since they were written; restore them from a copy",
           (sources_.at(0).path == out_ ? out_ : folder_).string());
  }
}

void FrameFiles::publish(int64_t frames) {
  if (sources_.empty()) {
    open_part().commit(frames, out_, replaces_);
  } else {
    seal_part(frames);
    if (sources_.size() > 1) {
      job_.reporter().note(fmt::format("joining {} parts into {}", sources_.size(), out_.string()));
      formats::NetcdfWriter joined(out_, layout_, job_.host().traffic);
      read_back(&joined);
      joined.commit(frames, out_, replaces_);
    } else if (sources_[0].path != out_) {
      sys::publish(sources_[0].path, out_, replaces_);
    }
  }
  for (const Source& source : sources_) {
    if (std::error_code ignored; source.path != out_) fs::remove(source.path, ignored);
  }
  remove_parts();
}

void FrameFiles::remove_parts() const {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder_, ignored); entry != fs::directory_iterator(); entry.increment(ignored)) {
    if (entry->path().filename().string().find(part_prefix_) != std::string::npos) fs::remove(entry->path(), ignored);
  }
}

}  // namespace spillway::jobs
