#pragma once

#include "apps/jobs/common/option_table.h"

namespace spillway::jobs {

struct LoraOptions {
  std::optional<int64_t> rank;
  std::optional<double> alpha;
  std::optional<double> dropout;
  std::vector<std::string> targets;

  bool empty() const { return !rank && !alpha && !dropout && targets.empty(); }

  void declare(OptionTable& table) {
    table.whole("lora,lora-rank", rank, {"from 1 to 4096", 1, 4096},
                "Train a LoRA adapter of this rank, and leave a language model's weights as they are");
    table.real("lora-alpha", alpha, {"more than 0 and at most 1000000", kPositive.least, 1e6},
               "The adapter is scaled by this over its rank (default: twice the rank)");
    table.real("lora-dropout", dropout, kFraction, "The rate of dropout on the adapter's inputs (default: 0)");
    table
        .add("lora-targets", "NAMES",
             "The layers that it changes, as in q_proj,v_proj (default: all-linear, which is all those of the blocks)",
             [this](const std::string& text) { std::ranges::copy(split_list(text), std::back_inserter(targets)); })
        .repeatable = true;
  }
};

}  // namespace spillway::jobs
