#pragma once

#include <filesystem>

#include "datasets/formats/netcdf/netcdf_output.h"
#include "datasets/labels/attributes.h"
#include "engine/core/box.h"
#include "engine/core/element_type.h"
#include "engine/system/output.h"

namespace spillway::formats {

struct Quantity {
  std::string name;
  std::string units;
  std::string long_name;
  std::string standard_name{};
};

struct Coordinate {
  Quantity quantity;
  char axis;  ///< 'X', 'Y' or 'Z'.
  std::vector<double> values{};
};

/// Values along the first coordinate that do not change.
struct Profile {
  Quantity quantity;
  std::vector<double> values;
};

struct FrameLayout {
  struct Field {
    Quantity quantity;
    size_t first_axis = 0;  ///< It lacks the coordinates before this one.
  };

  /// Of a field's frame, with 1 for the time.
  Shape shape_of(size_t field) const;
  Shape chunk_of(size_t field) const;

  std::vector<Coordinate> coordinates;  ///< Time comes before these.
  std::vector<Field> fields;
  ElementType type;
  Shape chunk;  ///< Within one frame.
  std::string time_units;
  labels::Attributes attributes;
  std::vector<Profile> profiles{};
};

/// Writes a series of frames as CF NetCDF-4, piece by piece and without a cache. One thread at a time may call it.
class NetcdfWriter {
 public:
  NetcdfWriter(const std::filesystem::path& path, const FrameLayout& layout, sys::Traffic& traffic);

  void write_time(int64_t frame, double time);
  /// `box` begins with one frame, and `values` are in the layout's type.
  void write(size_t field, const Box& box, ConstBytes values);

  /// Publishes the file at `path`, on the same disk, with its first `frames` frames. Any later one is cut off.
  void commit(int64_t frames, const std::filesystem::path& path, bool may_replace);

 private:
  void check(int status) const;
  int define(const Quantity& quantity, int type, const std::vector<int>& dimensions);
  void put_text(int variable, const std::string& name, const std::string& text);
  void define_all(const FrameLayout& layout);
  void cut_to(int64_t frames);

  sys::OutputFile output_;
  std::vector<std::string> timed_names_;
  NetcdfOutput file_;
  int time_id_ = -1;
  std::vector<int> field_ids_;
  int64_t frames_begun_ = 0;
};

}  // namespace spillway::formats
