#pragma once

#include "apps/jobs/compute/array_job.h"
#include "datasets/formats/inventory.h"

namespace spillway::jobs {

/// All that a file of named arrays holds, or the files of a pattern together.
struct FileContents {
  /// By their paths. Coordinates and bounds come with the arrays that they describe.
  ArrayJob::Arrays arrays;
  /// Those of `arrays` that only carry a variable as a coordinate, such as one of text.
  std::set<std::string> carriers;
  std::map<std::string, labels::Attributes> groups;
};

/// `first` is the inventory of the first file. Throws `InputError` if something would be left out.
FileContents open_contents(const catalog::ArrayName& name, const formats::Inventory& first, memory::Host& host,
                           const io::ReadOptions& options);

}  // namespace spillway::jobs
