#pragma once

#include <atomic>
#include <deque>

#include "apps/jobs/common/job.h"
#include "apps/jobs/compute/array_checkpoints.h"
#include "apps/jobs/compute/array_input.h"
#include "apps/jobs/compute/selection.h"
#include "datasets/catalog/array_target.h"
#include "datasets/catalog/open_array.h"
#include "engine/grid/skew.h"

namespace spillway::jobs {

/// Evaluates expressions over users' arrays on the engine.
class ArrayJob final : public Workload {
 public:
  using Arrays = std::map<std::string, std::shared_ptr<labels::StoredArray>>;

  ArrayJob(Job& job, const std::map<std::string, catalog::ArraySource>& files, const Selection& selection);

  /// `made_bytes` is the size of inputs that are computed from nothing.
  ArrayJob(Job& job, const Arrays& arrays, size_t made_bytes);

  /// After the selection.
  const std::map<std::string, Labelled>& inputs() const { return inputs_; }

  /// Lets the job go on from a checkpoint beside `result`, and keep those if it is long or the user has asked for them.
  /// `describe` adds what decides the answer.
  void allow_checkpoints(const catalog::ArrayTarget& result, std::function<void(RunIdentity&)> describe);
  /// However long it is. A user's rule may hold things that cannot be described.
  void keep_checkpoints_only_if_asked() { keeps_unasked_ = false; }

  /// Runs the job, and commits `writer` unless it is a dry run.
  std::optional<Estimate> run(formats::ArrayWriter& writer);
  /// All ranks call it.
  JobSummary summary() const { return job_.summary_of_ranks("values", values_done_); }

  /// Asks for a result to go to the leader's `writer`, in that type.
  void write(expression::NodePtr node, ElementType type, formats::ArrayWriter& writer);
  /// Asks for a small result in C order. It is there once the job has run.
  const std::vector<double>& keep(expression::NodePtr node);

  /// Announces a result whose pieces a program sends itself, and returns its number. Any order of pieces will do unless
  /// it has a `unit_of`.
  size_t announce(Shape shape, ElementType type, formats::ArrayWriter& writer);
  const Shape& unit_of(size_t result) const { return requests_[result].unit; }
  using Sender = std::function<void(size_t result, const expression::Piece&)>;

  /// Tasks of the caller's own, after the results. As those of nodes, they change nothing but tiles.
  struct Program {
    /// It is called for each rehearsal too.
    std::function<void(expression::Evaluation&, const Sender&)> submit;
    bool flushes_subnormals = true;
    bool shows_progress = false;
    bool is_long = false;  ///< It then keeps checkpoints without being asked.
    size_t task_bulk = 1;

    std::function<void()> prepare{};
    size_t ram_to_prepare = 0;
    size_t staged_bytes = 0;  ///< That `prepare` writes to scratch.
  };
  void add_program(Program program) { program_ = std::move(program); }

  /// For stencils, while tasks are submitted.
  const grid::SkewRoom& grid_room() const { return cut_.grid_room; }

  void expect_output(size_t bytes) { output_bytes_ = bytes; }

  /// For what a user's rule allocates itself. Rules run one at a time.
  void leave_room(schedule::Allowance room) {
    rule_room_.ram = std::max(rule_room_.ram, room.ram);
    rule_room_.vram = std::max(rule_room_.vram, room.vram);
  }

  /// For work that mostly reads. Kernels on every core would wait for whichever of their threads a reader displaced.
  void leave_cores_for_reading() { mostly_reads_ = true; }

  int kernel_threads(int threads) const override { return mostly_reads_ ? ceil_div(threads, 2) : threads; }
  size_t adapt(device::Device& device, schedule::Allowance allowance) override;
  bool flushes_subnormals() const override;
  size_t task_bulk() const override { return program_.task_bulk; }
  void rehearse(schedule::TaskQueue& queue) override;
  size_t ram_of_libraries() const override;
  size_t vram_of_libraries() const override { return rule_room_.vram; }
  size_t least_ram_to_prepare() const override;
  void prepare(size_t spare_ram) override;
  void submit(schedule::TaskQueue& engine) override;
  size_t bytes_to_stage(size_t spare_ram) const override;
  size_t output_bytes() const override { return output_bytes_ + (is_resumable_ ? result_bytes() : 0); }

 private:
  struct Request {
    expression::NodePtr node;  ///< Null if a program sends it.
    Shape shape;
    ElementType type;
    formats::ArrayWriter* writer;
    Shape unit;  ///< Of the leader's writer.
  };
  /// Is handed each box of each result.
  using Delivery = std::function<void(const Request&, const Box&, schedule::Operand<const std::byte>)>;

  size_t result_bytes() const;
  void decide_on_checkpoints();
  void require_wholes(schedule::TaskQueue& engine);
  void evaluate(schedule::TaskQueue& queue, const Delivery& deliver);
  /// Submits the tasks that write on `engine`, and into `journal` too unless that is null.
  Delivery to_writers(schedule::TaskQueue& engine, schedule::Turnstile& in_order, ResultJournal* journal);

  /// One for each input.
  std::vector<ArrayInput::Route> choose_routes(size_t spare_ram) const;
  /// What several parties need is made whole, since each would stream it anew.
  static void prepare_shared_makers(expression::Evaluation& evaluation,
                                    const std::vector<std::vector<const Request*>>& parties);
  /// They have one shape, and are evaluated box by box together.
  static void evaluate_together(expression::Evaluation& evaluation, const std::vector<const Request*>& requests,
                                const Delivery& deliver);
  /// All ranks together are taken to have done `times` as many.
  void count_progress(int64_t values, int64_t times = 1);

  Job& job_;
  size_t input_bytes_;
  std::deque<ArrayInput> sources_;
  std::map<std::string, Labelled> inputs_;
  ArrayCut cut_;
  std::optional<ArrayCheckpoints> checkpoints_;
  std::function<void(RunIdentity&)> describe_;
  bool keeps_unasked_ = true;
  bool is_resumable_ = false;
  std::atomic<bool> lacks_whole_ = false;
  size_t ram_of_tasks_ = 0;  // With which they run without spilling, though with little overlap.
  schedule::Allowance rule_room_{};
  Program program_;
  size_t output_bytes_ = 0;
  bool mostly_reads_ = false;
  int64_t values_in_all_ = 0;             // That are read or written.
  std::atomic<int64_t> values_done_ = 0;  // By this rank.
  std::atomic<int64_t> progress_ = 0;
  std::vector<Request> requests_;
  std::vector<std::unique_ptr<formats::ArrayWriter>> keepers_;
  std::deque<std::vector<double>> kept_;
};

}  // namespace spillway::jobs
