// Safe use of libhdf5: one lock for the process, owners for handles, and errors as text.
#pragma once

#include <hdf5.h>

#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "engine/core/box.h"

namespace spillway::formats::hdf5 {

/// Held for every call, since a build of the library may not be thread-safe. A thread may take it again.
std::unique_lock<std::recursive_mutex> lock();

/// What the library says about the last failed call on this thread.
std::string last_error();

/// What `get(text, room)` writes, for the library's calls that fill a buffer with a name.
template <class Getter>
std::string fetch_text(Getter get) {
  std::array<char, 4096> text{};
  get(text.data(), text.size() - 1);
  return text.data();
}

/// Owns an identifier of any kind. It is false if the call that made it failed.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  explicit operator bool() const { return id_ >= 0; }
  hid_t operator*() const { return id_; }
  /// For a caller that closes it, and checks that.
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// NetCDF opens no file where the file system has no locks, and hears of that only through a variable that HDF5 reads
/// when it starts. So call this with a file or a folder before `lock`.
void do_without_missing_locks(const std::string& path);

/// A box as the NetCDF and HDF5 libraries take it.
template <class Index>
struct Hyperslab {
  explicit Hyperslab(const Box& box) {
    for (const Range& range : box) {
      starts.push_back(range.first);
      counts.push_back(range.count);
    }
  }

  std::vector<Index> starts;
  std::vector<Index> counts;
};

}  // namespace spillway::formats::hdf5
