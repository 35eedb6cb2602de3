#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "engine/core/stop.h"
#include "engine/device/device.h"
#include "engine/memory/host_buffer.h"

namespace spillway::schedule {

enum class TileId : uint32_t {};

constexpr size_t index_of(TileId tile) { return static_cast<size_t>(tile); }

enum class Mode : uint8_t {
  read,
  update,
  overwrite,  ///< The old contents are lost, including any part that the task does not write.
};

/// Tasks are numbered from 1 in program order.
using TaskNumber = uint64_t;

/// The next use of a tile that no task in sight touches.
inline constexpr TaskNumber kUnknownUse = std::numeric_limits<TaskNumber>::max() / 4;

/// What becomes of a tile on a card that cannot hold the whole job.
enum class Fate : uint8_t {
  stays,
  keeps_copy,  ///< It will leave the card without being written again, so a copy on the host is worth having.
  leaves,      ///< It must be off the card before its next use, and so may go now.
};

struct Access {
  TileId tile;
  Mode mode;

  // The planner fills in the rest.
  bool repeated = false;  ///< An earlier access of the same task names this tile, and stands for both.
  bool is_last = false;   ///< Nothing reads these contents afterwards.
  Fate fate = Fate::stays;
  TaskNumber next_use = kUnknownUse;
  size_t offset = 0;  ///< In the pool that the task runs in.
};

/// What the body of a task is given.
struct TaskContext {
  device::Device& device;
  std::byte* pool;
  const std::vector<Access>& accesses;
  const StopFlag& cancelled;  ///< A long host task should look at it now and then.

  /// The tile of the task's access number `index`. It is aligned to a page.
  template <class T = std::byte>
  T* tile(size_t index) const {
    return reinterpret_cast<T*>(pool + accesses[index].offset);
  }
};

enum class TaskKind : uint8_t {
  compute,  ///< Launches kernels. Takes effect in program order.
  host,     ///< Runs on a thread of its own, in host memory, ordered by its tiles alone.
  notice,   ///< Runs once every earlier compute task has finished. It must be brief.
};

/// What a forecast needs to know of a task. Tasks of one name and subject are taken to cost in proportion to their
/// operations, or else to their points, or else to their tiles.
struct Effort {
  double operations = 0;  ///< In floating point.
  int64_t points = 0;
  const void* subject = nullptr;  ///< Such as the file that it reads.
  int64_t variant = 0;            ///< Tells apart tasks that differ in nothing else, yet cost differently.
  /// For tasks so rare that an abridged loop may miss them: one counts for them all, and the others for none.
  double times = 1;
};

struct TaskLabel {
  TaskLabel(const char* task_name, Effort task_effort = {}) : name(task_name), effort(task_effort) {}

  const char* name;  ///< A literal.
  Effort effort;
};

/// Part of a host task's one tile, which goes to another rank if the task reads it, and otherwise comes from there.
struct Parcel {
  int peer = 0;
  size_t offset = 0;
  size_t bytes = 0;
};

/// A forecast runs a few tasks of each kind on made-up tiles, so a dry run gives them outputs that are thrown away.
struct Task {
  TaskLabel label;
  TaskKind kind;
  std::vector<Access> accesses;
  std::function<void(const TaskContext&)> body;
  Parcel parcel{};  ///< In place of a body.

  bool is_message() const { return parcel.bytes > 0; }
  bool is_outgoing() const { return accesses[0].mode == Mode::read; }
};

/// Reads a tile's first contents from a user's file. It is called again whenever the unchanged tile is needed
/// after an eviction, so such a tile is never spilled.
using TileSource = std::function<void(Bytes)>;

}  // namespace spillway::schedule
