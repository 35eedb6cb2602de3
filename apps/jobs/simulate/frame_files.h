#pragma once

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "datasets/formats/netcdf/netcdf_writer.h"

namespace spillway::jobs {

/// The frames of a run, which must outlast a kill. HDF5 cannot promise that of a file it is writing, so each
/// checkpoint seals the frames since the last one as a part, and the parts are joined at the end.
class FrameFiles {
 public:
  /// The main series has no name. It is the first to be sealed and the last to be published, since it removes the
  /// parts of all.
  FrameFiles(Job& job, const std::string& series, formats::FrameLayout layout);

  /// The file of a series, beside that of the main one.
  static std::filesystem::path path_of(const std::filesystem::path& out, const std::string& series);
  const std::filesystem::path& path() const { return out_; }

  /// Goes on from what `seal` gave. Reads the earlier frames, and refuses the checkpoint unless they are whole.
  void restore(const CheckpointReader& checkpoint, const io::Json& sealed);
  /// Those that are not in the part being written.
  int64_t sealed_frames() const { return sealed_frames_; }
  size_t frame_bytes() const;

  // One thread at a time may call these. `box` begins with one frame, and has whole lines.
  void write_time(int64_t frame, double time);
  void write(size_t field, Box box, ConstBytes values);

  /// Makes the frames so far durable, and describes them.
  io::Json seal();
  /// Makes the result from the first `frames` frames, and removes the parts.
  void publish(int64_t frames);

 private:
  struct Source {
    std::filesystem::path path;
    Range frames;
  };

  std::filesystem::path part_path(int64_t first_frame) const;
  formats::NetcdfWriter& open_part();
  void seal_part(int64_t frames);
  void require_own_result();
  uint64_t sum_lines(size_t field, const Box& box, ConstBytes values) const;
  /// Reads all sealed frames, copying them to `writer` unless that is null. Throws `InputError` if they have changed.
  void read_back(formats::NetcdfWriter* writer) const;
  void remove_parts() const;

  Job& job_;
  formats::FrameLayout layout_;
  std::string part_prefix_;
  std::filesystem::path out_;
  std::filesystem::path folder_;
  std::filesystem::path place_;  // `out_`, except in a dry run.
  bool replaces_;                // Whether a file was at `out_` when the job began.

  std::vector<Source> sources_;  // The first may be the result of a run that is being extended.
  int64_t sealed_frames_ = 0;
  uint64_t sealed_checksum_ = 0;  // A sum over lines, so that slabs of any size give the same.
  std::optional<formats::NetcdfWriter> part_;
  std::map<int64_t, uint64_t> part_checksums_;  // Of each frame.
};

}  // namespace spillway::jobs
