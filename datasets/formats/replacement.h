#pragma once

#include "datasets/formats/placement.h"

namespace spillway::formats {

/// What goes from a file when some of its variables are replaced.
class Replacement {
 public:
  /// Takes out of `file` those variables, and the coordinates and dimensions that only they use.
  Replacement(Inventory& file, const std::set<std::string>& replaced);

  /// Notes what has gone, now that `file` has its new contents. Coordinates are arrays too, so those stay whose names
  /// and dimensions are still free.
  void settle(const Inventory& file, FileChanges& changes) const;

 private:
  std::set<std::string> replaced_;
  Inventory taken_out_;
};

/// The words of an attribute such as "area: cell_area".
std::vector<std::string> words_of(const labels::Attributes& attributes, const std::string& name);

}  // namespace spillway::formats
