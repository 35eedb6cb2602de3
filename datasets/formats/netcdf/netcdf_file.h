#pragma once

#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/netcdf/netcdf_classic.h"
#include "datasets/labels/variables.h"

namespace spillway::formats {

/// The variables of a NetCDF 3 or 4 file, as they are stored. Make it with `std::make_shared`, since its arrays may
/// keep it open. Any thread may use it.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class NetcdfFile final : public labels::VariableFile, public std::enable_shared_from_this<NetcdfFile> {
 public:
  /// `file` was opened by its path, and messages call it `label`. Throws `InputError`, with the command that converts
  /// it for a GRIB file.
  NetcdfFile(std::shared_ptr<sys::File> file, std::string label);
  NetcdfFile(const std::string& path, memory::Host& host)
      : NetcdfFile(sys::File::open_input(path, host.traffic), path) {}
  NetcdfFile(const NetcdfFile&) = delete;
  NetcdfFile& operator=(const NetcdfFile&) = delete;
  ~NetcdfFile() override;

  std::vector<std::string> names() override;
  bool offers(const std::string& name) override;
  /// The last dimension of a variable of characters is the length of its texts, and so is left out.
  std::optional<labels::Variable> describe(const std::string& name) override;
  std::shared_ptr<labels::StoredArray> open_stored(const std::string& name) override;
  std::vector<std::string> read_texts(const labels::Variable& variable) override;
  labels::Attributes group_attributes(const std::string& group) override;

 private:
  class LibraryArray;

  /// A variable as the library knows it.
  struct Entry {
    int group = 0;
    int id = 0;
    int type = 0;
    std::vector<std::string> dimensions{};
    Shape shape{};
  };

  void check(int status) const;
  std::optional<int> find_group(const std::string& group) const;
  std::optional<Entry> find(const std::string& name) const;
  void list_group(int group, const std::string& prefix, std::vector<std::string>& found) const;
  labels::Attributes read_attributes(int group, int variable) const;

  std::shared_ptr<sys::File> file_;
  std::string label_;
  int id_ = -1;
  std::vector<RawLayout> classic_layouts_;
  std::unique_ptr<Hdf5Arrays> as_hdf5_;  // Null for NetCDF 3.
};

}  // namespace spillway::formats
