#pragma once

#include "datasets/formats/placement.h"
#include "datasets/io/json.h"
#include "engine/system/output_tree.h"

namespace spillway::formats::zarr {

/// What is in the place of a store that is being written, which may be nothing. Files that are not Zarr's always stay.
class EarlierStore {
 public:
  /// Throws `InputError` if the plan cannot be written there.
  EarlierStore(const std::string& path, const FilePlan& plan, memory::Host& host);

  /// That of the result.
  int version() const { return version_; }
  /// Empty unless its arrays are kept.
  const Inventory& inventory() const { return inventory_; }

  /// Throws `InputError` if a new variable would take the place of something that is not the store's.
  void require_room_for(const FileChanges& changes) const;
  /// The documents of the root and of the other groups that the changes reach into, by their names.
  std::map<std::string, io::Json> changed_groups(const FileChanges& changes) const;
  /// Gives the new store all that stays, which the metadata of `changed_groups` do not.
  void hand_over(sys::OutputTree& tree, const FileChanges& changes, const std::vector<std::string>& groups) const;

 private:
  std::string path_;
  int version_ = 3;
  bool keeps_arrays_ = false;
  Inventory inventory_;
  std::set<std::string> arrays_;
  std::map<std::string, io::Json> groups_;
};

}  // namespace spillway::formats::zarr
