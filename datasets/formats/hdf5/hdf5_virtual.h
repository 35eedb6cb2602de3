#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "datasets/formats/hdf5/hdf5_library.h"

namespace spillway::formats::hdf5 {

/// Reads a virtual data set from its sources, with only a few of them open at once. The library's own reading keeps
/// them all open, and gives the fill value for any that it cannot open. The caller holds the library's lock.
class VirtualDataset {
 public:
  /// Opens each source once, and throws `InputError` for one that is unusable. `memory_type` outlives it.
  VirtualDataset(Handle dataset, hid_t memory_type, std::string label);
  VirtualDataset(const VirtualDataset&) = delete;
  VirtualDataset& operator=(const VirtualDataset&) = delete;
  ~VirtualDataset();

  /// As `H5Dread` does. Throws `InputError` if a source has changed.
  void read(hid_t in_file, hid_t in_memory, void* out);

  /// Those of all sources, and of the links that lead to them. One may be named more than once.
  const std::vector<std::string>& files() const { return files_; }

 private:
  struct Source;
  struct Level;
  struct OpenSource {
    const Source* source;
    Handle dataset;
  };

  std::unique_ptr<Level> examine(Handle dataset, int depth);
  Handle open_source(const Source& source, std::vector<std::string>& files) const;
  hid_t opened(const Source& source);
  void read(const Level& level, hid_t in_file, hid_t in_memory, void* out);
  [[noreturn]] void refuse_source(const Source& source, const std::string& fault) const;

  std::string label_;
  hid_t memory_type_;
  std::string own_path_;
  Handle own_file_;
  std::vector<std::string> files_;
  std::unique_ptr<Level> top_;
  std::deque<OpenSource> recent_;
};

}  // namespace spillway::formats::hdf5
