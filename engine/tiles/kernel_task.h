#pragma once

#include <tuple>

#include "engine/device/launch.h"
#include "engine/schedule/task_queue.h"

namespace spillway::tiles {

/// An operand that a kernel gets as `device::Floats`, and so may be in bf16.
template <class T>
struct AsFloats {
  schedule::Operand<T> operand;
};
template <class T>
AsFloats(schedule::Operand<T>) -> AsFloats<T>;

/// A kernel that waits for the addresses of its tiles. It has a part for each field: an operand for a view, `AsFloats`,
/// another call, or the field's value.
template <class Kernel, class... Part>
class Call {
 public:
  explicit Call(Part... parts) : parts_(parts...) {}

  void list(std::vector<schedule::Access>& accesses) const {
    std::apply([&](const Part&... parts) { (list_part(parts, accesses), ...); }, parts_);
  }

  /// `next` counts through the accesses that were listed.
  Kernel bind(const schedule::TaskContext& task, size_t& next) const {
    return std::apply([&](const Part&... parts) { return Kernel{bind_part(parts, task, next)...}; }, parts_);
  }

 private:
  template <class Some>
  static void list_part(const Some& part, std::vector<schedule::Access>& accesses) {
    if constexpr (requires { part.list(accesses); }) {
      part.list(accesses);
    } else if constexpr (requires { part.operand; }) {
      accesses.push_back(part.operand.access());
    } else if constexpr (requires { part.access(); }) {
      part.require_wide();
      accesses.push_back(part.access());
    }
  }

  template <class Some>
  static auto bind_part(const Some& part, const schedule::TaskContext& task, size_t& next) {
    if constexpr (requires { part.bind(task, next); }) {
      return part.bind(task, next);
    } else if constexpr (requires { part.operand; }) {
      return part.operand.floats(task.tile(next++));
    } else if constexpr (requires { part.access(); }) {
      return part.view(task.tile(next++));
    } else {
      return part;
    }
  }

  std::tuple<Part...> parts_;
};

/// How many accesses a part lists.
template <class Part>
inline constexpr size_t kAccessesOf = requires(Part part) {
  part.access();
};
template <class T>
inline constexpr size_t kAccessesOf<AsFloats<T>> = 1;
template <class Kernel, class... Part>
inline constexpr size_t kAccessesOf<Call<Kernel, Part...>> = (kAccessesOf<Part> + ... + 0);

template <class Kernel, class... Part>
Call<Kernel, Part...> call_with(Part... parts) {
  return Call<Kernel, Part...>(parts...);
}

/// For the usual kernel, whose fields are its ports, a view of each further operand, and then any `settings`.
template <class Kernel, class Settings, class... T>
auto call(const Settings& settings, schedule::Operand<T>... operands) {
  constexpr size_t kPorts = device::PortsOf<Kernel>::kCount;
  const std::tuple all(operands...);
  const auto base = [] {
    if constexpr (requires(Kernel * kernel) { static_cast<device::Summing<typename Kernel::State>*>(kernel); }) {
      return std::tuple(device::Summing<typename Kernel::State>());
    } else {
      return std::tuple();
    }
  };
  const auto ports = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    if constexpr (kPorts > 0) {
      return std::tuple(call_with<device::PortsOf<Kernel>>(AsFloats{std::get<kIndex>(all)}...));
    } else {
      return std::tuple();
    }
  };
  const auto views = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::make_tuple(std::get<kPorts + kIndex>(all)...);
  };
  const auto last = [&] {
    if constexpr (std::is_same_v<Settings, device::NoSettings>) {
      return std::tuple();
    } else {
      return std::make_tuple(settings);
    }
  };
  return std::apply([](auto... parts) { return call_with<Kernel>(parts...); },
                    std::tuple_cat(base(), ports(std::make_index_sequence<kPorts>()),
                                   views(std::make_index_sequence<sizeof...(T) - kPorts>()), last()));
}

/// See `device::Then`.
template <class First, class... FirstPart, class Second, class... SecondPart>
auto then(const Call<First, FirstPart...>& first, const Call<Second, SecondPart...>& second) {
  return call_with<device::Then<First, Second>>(first, second);
}

/// Submits one launch as a task. It may read what it has itself begun by overwriting.
template <class Kernel, class... Part>
void submit_call(schedule::TaskQueue& queue, const char* name, device::Extent extent,
                 const Call<Kernel, Part...>& call) {
  std::vector<schedule::Access> accesses;
  accesses.reserve(kAccessesOf<Call<Kernel, Part...>>);  // Thousands of tasks wait at once, outside the budget.
  call.list(accesses);
  for (auto first = accesses.begin(); first != accesses.end(); ++first) {
    for (auto later = first + 1; first->mode == schedule::Mode::overwrite && later != accesses.end(); ++later) {
      if (later->tile == first->tile) later->mode = first->mode;
    }
  }
  const auto run = [extent, call](const schedule::TaskContext& task) {
    size_t next = 0;
    device::launch(task.device, extent, call.bind(task, next));
  };
  queue.submit(
      {{name, {.points = extent.rows * extent.columns}}, schedule::TaskKind::compute, std::move(accesses), run});
}

/// The same for the usual kernel, as a task called `Kernel::kName`.
template <class Kernel, class Settings, class... T>
void submit_kernel(schedule::TaskQueue& queue, device::Extent extent, const Settings& settings,
                   schedule::Operand<T>... operands) {
  submit_call(queue, Kernel::kName, extent, call<Kernel>(settings, operands...));
}

}  // namespace spillway::tiles
