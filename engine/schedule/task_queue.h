// What a workload sees of the engine: it makes tiles and submits tasks, and never asks where a tile is.
#pragma once

#include <cstring>
#include <stdexcept>
#include <utility>

#include "engine/core/rank.h"
#include "engine/device/view.h"
#include "engine/schedule/task.h"

namespace spillway::schedule {

/// A typed rectangle of a tile, and how a task uses it. The task's body gets it as a `View`.
template <class T>
struct Operand {
  TileId tile;
  Mode mode;
  int64_t stride = 0;
  int64_t first = 0;    ///< Elements from the start of the tile.
  bool narrow = false;  ///< These floats are kept in bf16, and so can only be given as `device::Floats` or as bytes.
  bool adds = false;    ///< See `device::Floats`.

  Access access() const { return {tile, mode}; }
  /// The rectangle that begins further in.
  Operand from(int64_t row, int64_t column = 0) const {
    return {tile, mode, stride, first + row * stride + column, narrow, adds};
  }

  Operand adding(bool accumulate) const { return {tile, mode, stride, first, narrow, accumulate}; }
  Operand<const T> as_read() const { return {tile, Mode::read, stride, first, narrow}; }
  Operand with_stride(int64_t elements) const { return {tile, mode, elements, first, narrow, adds}; }
  /// The first row, repeated.
  Operand broadcast() const { return with_stride(0); }

  /// Of floats.
  ElementType type() const { return narrow ? ElementType::bf16 : ElementType::f32; }
  auto bytes() const {
    const auto size = static_cast<int64_t>(narrow ? sizeof(BrainFloat) : sizeof(T));
    return Operand<std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>>{tile, mode, stride * size,
                                                                                       first * size};
  }

  void require_wide() const {
    if (narrow) throw std::logic_error("a task that takes floats was given bf16");
  }

  // These are given where the tile is.
  device::View<T> view(std::byte* start) const { return {reinterpret_cast<T*>(start) + first, stride}; }
  device::Floats floats(std::byte* start) const { return {start + bytes().first, stride, narrow, adds}; }
};

/// One thread submits. Bodies run later, so they capture by value whatever does not outlive the queue.
class TaskQueue {
 public:
  virtual ~TaskQueue() = default;

  virtual device::Device& device() = 0;

  /// For the products and convolutions of layers that are submitted from now on.
  void set_precision(device::Precision precision) { precision_ = precision; }
  device::Precision precision() const { return precision_; }

  /// Every rank has a queue of its own.
  void set_rank(Rank rank) { rank_ = rank; }
  Rank rank() const { return rank_; }

  /// May run earlier tasks, and throws the first failure of any task.
  void submit(Task task) { accept(std::make_unique<Task>(std::move(task))); }

  /// Runs everything that was submitted. The planner cannot see past this call, so it should be rare.
  virtual void finish() = 0;

  /// Ends one period of the work, such as a step, and runs tasks until those that are left are one period and about
  /// `lead_seconds` more. Returns for how long they will run.
  virtual double keep_pace(double /*lead_seconds*/) { return 0; }

  /// Runs tasks until `is_over`, or none are left.
  virtual void work_until(const std::function<bool()>& /*is_over*/) {}

  /// Calls `body` with each number below `count`. A dry run leaves out most turns of a long loop, and counts the
  /// others in their place, so turns must be alike.
  virtual void repeat(int64_t count, const std::function<void(int64_t)>& body) {
    for (int64_t turn = 0; turn < count; ++turn) body(turn);
  }

  /// Calls `body`. Where the ranks divide the tasks, those that it submits fall to rank `part`, counting round.
  virtual void on_rank(int64_t /*part*/, const std::function<void()>& body) { body(); }

  /// Submits `body(Device&, View...)` for the device.
  template <class Body, class... T>
  void compute(const TaskLabel& label, Body body, Operand<T>... operands) {
    submit_typed(label, TaskKind::compute, std::move(body), std::index_sequence_for<T...>(), operands...);
  }

  /// Submits `body(View...)` as a host task.
  template <class Body, class... T>
  void on_host(const TaskLabel& label, Body body, Operand<T>... operands) {
    auto without_device = [body = std::move(body)](device::Device&, device::View<T>... views) { body(views...); };
    submit_typed(label, TaskKind::host, std::move(without_device), std::index_sequence_for<T...>(), operands...);
  }

  /// Calls `callback` once the compute tasks submitted so far have finished. Callbacks run in order, one at a time.
  template <class Callback>
  void when_done(Callback callback) {
    submit({"notice", TaskKind::notice, {}, [callback = std::move(callback)](const TaskContext&) { callback(); }});
  }

  /// Sends `count` elements if `operand` is read, and otherwise receives them. The peer submits the opposite. So that
  /// no ranks wait for each other in a ring, all must submit their messages as parts of one common order.
  template <class T>
  void message(const char* name, int peer, Operand<T> operand, int64_t count) {
    constexpr size_t kMostBytes = kGiB;  // MPI counts in an int.
    const size_t end = (operand.first + count) * sizeof(T);
    Access access = operand.access();
    for (size_t offset = operand.first * sizeof(T); offset < end; offset += kMostBytes) {
      const Parcel parcel{peer, offset, std::min(kMostBytes, end - offset)};
      submit({name, TaskKind::host, {access}, nullptr, parcel});
      if (access.mode == Mode::overwrite) access.mode = Mode::update;
    }
  }

 private:
  friend class Tile;
  virtual void accept(std::unique_ptr<Task> task) = 0;
  virtual TileId add_tile(size_t bytes, TileSource source) = 0;
  virtual void release_tile(TileId tile) noexcept = 0;

  template <class Body, size_t... kIndex, class... T>
  void submit_typed(const TaskLabel& label, TaskKind kind, Body body, std::index_sequence<kIndex...> /*indices*/,
                    Operand<T>... operands) {
    (operands.require_wide(), ...);
    auto bound = [body = std::move(body), operands...](const TaskContext& context) {
      body(context.device, operands.view(context.tile(kIndex))...);
    };
    submit({label, kind, {operands.access()...}, std::move(bound)});
  }

  device::Precision precision_ = device::Precision::f32;
  Rank rank_;
};

/// Owns a tile. It takes memory from the first task that writes it until the last one submitted before its owner
/// goes, so an owner need not wait for tasks. It must go before its queue does.
class Tile {
 public:
  Tile() = default;
  Tile(TaskQueue& queue, size_t bytes, TileSource source = {})
      : queue_(&queue), id_(queue.add_tile(bytes, std::move(source))) {}
  Tile(Tile&& other) noexcept : queue_(std::exchange(other.queue_, nullptr)), id_(other.id_) {}
  Tile& operator=(Tile other) noexcept {
    std::swap(queue_, other.queue_);
    std::swap(id_, other.id_);
    return *this;
  }
  ~Tile() {
    if (queue_) queue_->release_tile(id_);
  }

  explicit operator bool() const { return queue_ != nullptr; }
  TileId id() const { return id_; }

  template <class T>
  Operand<const T> read(int64_t stride = 0) const {
    return {id_, Mode::read, stride};
  }
  template <class T>
  Operand<T> update(int64_t stride = 0) const {
    return {id_, Mode::update, stride};
  }
  template <class T>
  Operand<T> overwrite(int64_t stride = 0) const {
    return {id_, Mode::overwrite, stride};
  }

 private:
  TaskQueue* queue_ = nullptr;
  TileId id_{};
};

/// A tile that begins as a copy of `value`.
template <class T>
Tile tile_holding(TaskQueue& queue, T value) {
  return {queue, sizeof value, [value](Bytes out) { std::memcpy(out.data(), &value, sizeof value); }};
}

/// Puts host tasks in sequence: those that take a turn of the same one run in program order.
class Turnstile {
 public:
  explicit Turnstile(TaskQueue& queue) : token_(queue, 1) {}

  Operand<std::byte> turn() {
    return std::exchange(used_, true) ? token_.update<std::byte>() : token_.overwrite<std::byte>();
  }

 private:
  Tile token_;
  bool used_ = false;
};

}  // namespace spillway::schedule
