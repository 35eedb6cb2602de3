// HDF5 and NetCDF-4 files are defined through their libraries, and then filled alike, without the libraries' caches.
// An array is added to a file by way of a copy, which then replaces it, since neither format stays whole through a
// kill.
#pragma once

#include "datasets/formats/format.h"
#include "datasets/formats/placement.h"

namespace spillway::formats {

class LibraryWriter final : public FileWriter {
 public:
  /// It has written the coordinates when it returns.
  LibraryWriter(const Format& format, const std::string& path, const FilePlan& plan, memory::Host& host);
  ~LibraryWriter() override;

  ArrayWriter& array(const std::string& path) override;

  Shape unit() const override;
  size_t workspace_bytes() const override;
  void write(const Box& box, ConstBytes values) override;
  void commit() override;

 private:
  class VariableWriter;
  struct Shared;

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<VariableWriter>> arrays_;
};

/// For a file that a result would be added to: "NetCDF", or "" for HDF5 that may serve as either format, or nothing.
std::optional<std::string> library_format_of(const std::string& path, sys::Traffic& traffic);

/// Whether a file that begins so is NetCDF 3.
inline bool is_classic_netcdf(std::string_view start) {
  return start.size() > 3 && start.starts_with("CDF") && start[3] <= 5;
}

}  // namespace spillway::formats
