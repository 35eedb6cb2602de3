#pragma once

#include <set>

#include "datasets/labels/variables.h"

namespace spillway::formats {

struct Dimension {
  int64_t length = 0;
  bool is_unlimited = false;
};

/// What a file of variables holds, by paths such as "model/lat". HDF5's dimensions are its dimension scales.
struct Inventory {
  /// Whether a dimension, a variable or a group has this path.
  bool has(const std::string& path) const {
    return dimensions.contains(path) || variables.contains(path) || groups.contains(path + "/");
  }

  /// The path that a name stands for in a group, which also sees the names of the groups above it.
  std::optional<std::string> resolve(const std::string& name, std::string group) const {
    for (; !has(group + name); group = labels::group_of(group.substr(0, group.size() - 1))) {
      if (group.empty()) return std::nullopt;
    }
    return group + name;
  }

  std::map<std::string, Dimension> dimensions{};
  std::map<std::string, std::vector<std::string>> variables{};  ///< Of any type, each with its dimensions.
  std::set<std::string> groups{};                               ///< As "model/", and without the root.
  std::shared_ptr<labels::VariableFile> file{};                 ///< For attributes and values.
};

/// For a format whose dimensions are only names. Each belongs to the group of its coordinate, or else of its user.
Inventory inventory_by_names(std::shared_ptr<labels::VariableFile> file);

}  // namespace spillway::formats
