#pragma once

#include <memory>

#include "engine/memory/progress_meter.h"
#include "engine/system/file.h"

struct XXH3_state_s;

namespace spillway::jobs {

/// XXH3 of bytes that come in parts.
class Checksum {
 public:
  Checksum();

  void add(ConstBytes bytes);
  /// A range of a file, read within the budget.
  void add(const sys::File& file, uint64_t offset, uint64_t bytes, memory::Host& host, memory::ProgressMeter& meter);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

uint64_t checksum_of(ConstBytes bytes, uint64_t seed = 0);

}  // namespace spillway::jobs
