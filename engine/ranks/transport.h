// What Spillway asks of MPI. It lives in a module of its own, so that a run without a launcher never loads MPI.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/lists.h"
#include "engine/core/rank.h"

namespace spillway::ranks {

/// Which of the messages between two ranks is meant.
struct Envelope {
  int peer = 0;
  bool is_outgoing = false;
  int tag = 0;
};

/// No call waits. One thread at a time may call it. An error of the network ends all ranks, with MPI's own message.
class Transport {
 public:
  using Id = uint64_t;

  virtual ~Transport() = default;

  virtual Rank rank() const = 0;
  virtual int highest_tag() const = 0;

  virtual void start(Id id, const Envelope& envelope, std::span<std::byte> bytes) = 0;
  /// Moves the messages on, and returns those that have ended since the last call.
  virtual std::vector<Id> collect() = 0;
  /// An incoming message ends at once, unless it has begun to arrive.
  virtual void cancel(Id id) = 0;
  /// For an outgoing message that nobody will take.
  virtual void forget(Id id) = 0;
};

/// The module's one function. It starts MPI, and deleting the result ends it. Null if MPI allows no second thread.
extern "C" Transport* spillway_start_mpi();

}  // namespace spillway::ranks
