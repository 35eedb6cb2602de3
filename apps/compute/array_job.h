#pragma once

#include <deque>

#include "apps/compute/array_input.h"
#include "apps/job/job.h"
#include "datasets/writers/array_writer.h"

namespace spillway {

/// Evaluates expressions over users' arrays on the engine.
class ArrayJob final : public Workload {
 public:
  /// `files` gives each input's `FILE[:NAME]`.
  ArrayJob(Job& job, const std::map<std::string, std::string>& files, const std::vector<std::string>& selection);

  /// After the selection.
  const std::map<std::string, Labelled>& inputs() const { return inputs_; }

  /// Asks for a result to go to `writer`, in that type.
  void write(NodePtr node, ElementType type, ArrayWriter& writer);
  /// Asks for a small result in C order. It is there once the job has run.
  const std::vector<double>& keep(NodePtr node);

  void expect_output(size_t bytes) { output_bytes_ = bytes; }

  /// For work that mostly reads. Kernels on every core would wait for whichever of their threads a reader displaced.
  void leave_cores_for_reading() { mostly_reads_ = true; }

  int kernel_threads(int threads) const override { return mostly_reads_ ? ceil_div(threads, 2) : threads; }
  size_t adapt(Device& device, Allowance allowance) override;
  void rehearse(TaskQueue& queue) override { submit(queue); }
  size_t least_ram_to_prepare() const override;
  void prepare(size_t spare_ram) override;
  void submit(TaskQueue& queue) override;
  size_t bytes_to_stage(size_t spare_ram) const override;
  size_t output_bytes() const override { return output_bytes_; }

 private:
  struct Request {
    NodePtr node;
    ElementType type;
    ArrayWriter* writer;
  };

  void submit_request(Evaluation& evaluation, const Request& request);

  Job& job_;
  std::deque<ArrayInput> sources_;
  std::map<std::string, Labelled> inputs_;
  int64_t tile_elements_ = 0;
  size_t room_bytes_ = 0;
  size_t output_bytes_ = 0;
  bool mostly_reads_ = false;
  std::vector<Request> requests_;
  std::vector<std::unique_ptr<ArrayWriter>> keepers_;
  std::deque<std::vector<double>> kept_;
  std::vector<Reservation> writing_;
};

}  // namespace spillway
