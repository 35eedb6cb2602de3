#pragma once

#include <functional>
#include <map>
#include <set>

#include "datasets/formats/placement.h"
#include "engine/memory/host.h"
#include "engine/system/file.h"

namespace spillway::formats {

/// Copies the groups, types, dimensions, attributes and variables of a NetCDF file into a new NetCDF-4 file, which is
/// the only way to leave a variable out. The caller holds the lock of the HDF5 library.
class NetcdfCopy {
 public:
  NetcdfCopy(const std::string& path, memory::Host& host);
  NetcdfCopy(const NetcdfCopy&) = delete;
  NetcdfCopy& operator=(const NetcdfCopy&) = delete;
  ~NetcdfCopy();

  const Inventory& inventory() const { return inventory_; }

  /// Leaves out what the changes remove. `check_write` gets the status of each call on the new file. Throws
  /// `InputError` for a file that holds more than NetCDF can copy.
  void copy_to(int to, const FileChanges& changes, sys::File& written, std::function<void(int)> check_write);

 private:
  struct Variable {
    int group;
    int id;
    std::string path;
    std::string name;
    int type;
    std::vector<int> dimensions;
  };

  void check_read(int status) const;
  void list_group(int group, const std::string& prefix);
  void require_all_listed() const;
  void define_group(int from, int to, const std::set<std::string>& left_out);
  void define_type(int from, int type, int to);
  int new_type(int type) const { return types_.contains(type) ? types_.at(type) : type; }
  void copy_attributes(int from, int variable, int to, int copy) const;
  Shape copy_storage(const Variable& variable, int to, int copy) const;
  void copy_variable(const Variable& variable, sys::File& written);

  memory::Host& host_;
  std::function<void(int)> check_write_;
  std::shared_ptr<sys::File> file_;
  int id_ = -1;
  std::vector<Variable> variables_;
  Inventory inventory_;
  std::map<int, std::string> dimension_paths_;
  // From the identifiers of the file that is read to those of the new one.
  std::map<int, int> groups_;
  std::map<int, int> types_;
  std::map<int, int> dimensions_;
};

}  // namespace spillway::formats
