#pragma once

#include <limits>
#include <memory>
#include <mutex>
#include <span>

#include "datasets/labels/attributes.h"
#include "engine/core/bytes.h"
#include "engine/memory/host.h"

struct grib_handle;

namespace spillway::formats::grib {

/// What `Message::decode` gives where a field has no value.
inline constexpr double kMissingValue = std::numeric_limits<float>::max();

/// A GRIB message of one field, as ecCodes reads it. Not every build of that is safe for threads, so only one thread
/// at a time has a message. It throws `InputError`.
class Message {
 public:
  /// `bytes` outlive it. `label` names the file, and `offset` is the message's place in that.
  Message(ConstBytes bytes, const std::string& label, uint64_t offset);

  // These give nothing for a key that the message lacks.
  std::optional<int64_t> whole(const char* key) const;
  std::optional<double> real(const char* key) const;
  std::string text(const char* key) const;
  /// Copies a key in its own type, as "GRIB_" and its name.
  void add_attribute(const char* key, labels::Attributes& attributes) const;

  /// `key` is "values", or one of the grid's such as "latitudes". It must have as many numbers as `out`.
  void decode(const char* key, std::span<double> out) const;

  [[noreturn]] void refuse_damaged(const std::string& symptom) const;

 private:
  /// Runs a call of ecCodes, which would end the process over a failed assertion.
  template <class Call>
  auto guarded(Call call) const;

  std::unique_lock<std::recursive_mutex> turn_;
  const std::string& label_;
  uint64_t offset_;
  std::unique_ptr<grib_handle, int (*)(grib_handle*)> handle_;
};

/// Charges a job for the memory that ecCodes takes by itself, once however many files it has open.
class LibraryCharge {
 public:
  static std::shared_ptr<LibraryCharge> of(memory::Host& host);

  explicit LibraryCharge(memory::Host& host) : reservation_(host.ram, 0, "decoding GRIB with ecCodes") {}

  /// For the tables of an edition, and for decoding a field of so many points.
  void cover(int edition, int64_t points);

 private:
  std::mutex mutex_;
  memory::Reservation reservation_;
  size_t of_edition_1_ = 0;
  size_t of_edition_2_ = 0;
  size_t of_field_ = 0;
};

}  // namespace spillway::formats::grib
