#include "apps/jobs/train/token_samples.h"

#include "datasets/loader/token_rows.h"
#include "datasets/loader/token_windows.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

Samples open_tokens(const DataName& name, Job& job) {
  Samples found;
  if (name.tokens.held) {
    found = {catalog::open_array(name.tokens, job.host())};
  } else {
    catalog::ArrayName wanted(name.tokens.name);
    const std::unique_ptr<labels::ArrayFile> file = catalog::open_array_file(wanted, job.host());
    const std::vector<std::string> names = file->names();
    if (wanted.name.empty() && contains(names, "input_ids")) wanted.name = "input_ids";
    found = {catalog::pick_array(*file, wanted)};
    if (name.labels.empty() && wanted.name == "input_ids" && contains(names, "labels") &&
        found[0]->info().row_elements() > 1)
      found.push_back(file->open("labels"));
  }
  if (!name.labels.empty()) found.push_back(catalog::open_array(name.labels, job.host()));
  if (const io::ArrayInfo& labels = found.back()->info(); labels.shape != found[0]->info().shape) {
    refuse("{} has the shape {}, and {} has {}; give one label for each token", found[0]->info().label,
           format_shape(found[0]->info().shape), labels.label, format_shape(labels.shape));
  }
  return found;
}

Samples token_samples(const Samples& stored, const ModelCard& card, memory::Host& host, Reporter& reporter) {
  const std::shared_ptr<io::ArrayReader>& ids = stored[0];
  const std::shared_ptr<io::ArrayReader> labels = stored.size() > 1 ? stored[1] : nullptr;
  loader::require_tokens(*ids, card.outputs, false, host);
  if (labels) loader::require_tokens(*labels, card.outputs, true, host);

  const int64_t context = card.sample_shape[0];
  if (ids->info().row_elements() == 1) {
    Samples windows{loader::token_windows(ids, context, 0), loader::token_windows(stored.back(), context, 1)};
    if (labels) windows.push_back(loader::lengths_of(*windows[1], host));
    return windows;
  }

  const int64_t most = card.most_tokens.value_or(card.architecture->longest_context());
  const loader::TokenRows rows = loader::token_rows(ids, labels, most, host);
  if (rows.cut_short > 0) {
    const std::string fact =
        fmt::format("{} of the {} rows of {} {} longer than {} tokens", rows.cut_short, ids->info().rows(),
                    ids->info().label, rows.cut_short == 1 ? "is" : "are", most);
    if (!card.most_tokens)
      refuse("{}, which is all that the model has positions for; cut them short with ``context={}``", fact, most);
    reporter.note(fact + ", and cut short there");
  }
  if (rows.learns_padding)
    reporter.note(fmt::format("{} seems to count the padding too; the label -100 would leave that out",
                              stored.back()->info().label));
  return {rows.inputs, rows.targets, rows.lengths};
}

}  // namespace spillway::jobs
