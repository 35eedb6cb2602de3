#include "spillway/tasks.hpp"

#include "apps/api/cpp/array_work.h"
#include "apps/api/cpp/given_options.h"
#include "engine/core/refusal.h"

namespace spillway {
namespace detail {

struct BufferSlot {
  BufferSlot(TaskList& owner, expression::Piece values);
  BufferSlot(const BufferSlot&) = delete;
  BufferSlot& operator=(const BufferSlot&) = delete;
  ~BufferSlot();

  TaskList* list;
  std::optional<expression::Piece> piece;
};

/// One call of a program.
struct TaskList {
  TaskList(expression::Evaluation& current, const ArrayGraph& inputs)
      : evaluation(current), graph(inputs), order(current.queue()) {}
  TaskList(const TaskList&) = delete;
  TaskList& operator=(const TaskList&) = delete;

  /// A program may keep its buffers longer, but their tiles must go before the queue does.
  ~TaskList() {
    for (BufferSlot* slot : slots) {
      slot->list = nullptr;
      slot->piece.reset();
    }
  }

  std::vector<schedule::Access> accesses(const std::vector<BufferUse>& uses) const {
    for (const auto& [slot, writes] : uses) {
      if (!slot || slot->list != this) refuse("a buffer is from another call of the program; make each inside it");
      if (!writes && !slot->piece->is_written())
        refuse("a task reads a buffer that no earlier task has written; write it first");
    }
    std::vector<schedule::Access> all;
    all.reserve(uses.size() + 1);
    for (const auto& [slot, writes] : uses)
      all.push_back(writes ? slot->piece->write<std::byte>().access() : slot->piece->read<std::byte>().access());
    return all;
  }

  expression::Evaluation& evaluation;
  const ArrayGraph& graph;
  schedule::Turnstile order;
  std::set<BufferSlot*> slots;
};

BufferSlot::BufferSlot(TaskList& owner, expression::Piece values) : list(&owner), piece(std::move(values)) {
  list->slots.insert(this);
}

BufferSlot::~BufferSlot() {
  if (list) list->slots.erase(this);
}

}  // namespace detail

std::shared_ptr<detail::BufferSlot> Tasks::make_slot(int64_t size, size_t element_bytes) {
  if (size < 1 || size > INT32_MAX) refuse("a buffer cannot have {} elements; give 1 to {}", size, INT32_MAX);
  const Box bytes{{0, size * static_cast<int64_t>(element_bytes)}};
  return std::make_shared<detail::BufferSlot>(list_,
                                              expression::Piece(list_.evaluation.queue(), bytes, ElementType::u8));
}

std::shared_ptr<detail::BufferSlot> Tasks::load_slot(const Array& input, int64_t first_row, int64_t rows,
                                                     ElementType type) {
  const jobs::Labelled* const made = list_.graph.find(input);
  if (!made) refuse("an array is loaded that run_tasks does not know; add it to the inputs");
  Box box = whole_box(input.shape());
  if (box.empty() || input.size() == 0 || first_row < 0 || rows < 1 || rows > box[0].count - first_row) {
    refuse("the shape {} has no {} rows from row {}; load rows that it has", format_shape(input.shape()), rows,
           first_row);
  }
  box[0] = {first_row, rows};
  list_.evaluation.prepare(*made->node);
  // A node may hand out a tile that it keeps, which the program must not be able to change.
  expression::Piece own(list_.evaluation.queue(), box, type);
  own.copy_overlap(list_.evaluation.evaluate(*made->node, box, type));
  return std::make_shared<detail::BufferSlot>(list_, own);
}

void Tasks::submit_kernel(device::ForeignKernel kernel, int64_t count, const std::vector<detail::BufferUse>& uses) {
  if (count < 1) refuse("a kernel cannot run for {} indices; give at least 1", count);
  tiles::submit_foreign(list_.evaluation.queue(), "kernel", std::make_shared<device::ForeignKernel>(std::move(kernel)),
                        {1, count}, list_.accesses(uses));
}

void Tasks::submit_host(std::function<void(void* const*)> body, const std::vector<detail::BufferUse>& uses) {
  std::vector<schedule::Access> accesses = list_.accesses(uses);
  accesses.push_back(list_.order.turn().access());
  const auto call = [body = std::move(body)](const schedule::TaskContext& task) { body(tiles::tiles_of(task).data()); };
  list_.evaluation.queue().submit({"host task", schedule::TaskKind::host, std::move(accesses), call});
}

Summary run_tasks(const std::function<void(Tasks&)>& program, const std::vector<Array>& inputs,
                  const Options& options) {
  const jobs::JobOptions parsed = parse_array_options("run_tasks", options, false).job;
  return perform([&](jobs::Listener& listener, const StopFlag& stop) {
    jobs::Job job(parsed, listener, stop);
    ArrayGraph graph(job, inputs);
    graph.work().add_program({[&](expression::Evaluation& evaluation, const jobs::ArrayJob::Sender& /*send*/) {
      detail::TaskList list(evaluation, graph);
      Tasks tasks(list);
      program(tasks);
    }});
    job.run(graph.work());
    return make_summary(jobs::summary_json("tasks", job.summary(), io::Json::object()));
  });
}

}  // namespace spillway
