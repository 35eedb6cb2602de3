#pragma once

#include <map>

#include "engine/offload/pages.h"

namespace spillway::offload {

/// The files that tensors are mapped from, as safetensors maps a checkpoint. Such tensors are read from there, and are
/// never spilled while they are unchanged.
class MappedFiles {
 public:
  explicit MappedFiles(sys::Traffic& traffic) : traffic_(traffic) {}

  /// Nothing unless all the pages are a private mapping of one run of a file that can be opened.
  std::optional<FilePlace> origin_of(Bytes pages);

  /// A file that someone is waiting to open for writing, or null. The kernel holds them back for a while, by a lease,
  /// where this user owns the file.
  std::shared_ptr<sys::File> find_threatened();

  /// Copies a file into scratch, moves all its mappings to the copy, and lets the writer go on. Throws `Error`.
  std::shared_ptr<sys::File> rescue(const std::shared_ptr<sys::File>& file, const std::filesystem::path& scratch);

  void give_up_leases();

 private:
  struct Source {
    std::weak_ptr<sys::File> file;
    bool is_leased = false;
  };

  sys::Traffic& traffic_;
  std::map<std::string, Source> sources_;  // By identity.
};

}  // namespace spillway::offload
