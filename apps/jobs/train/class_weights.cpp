#include "apps/jobs/train/class_weights.h"

#include "apps/jobs/train/dataset.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

std::vector<int64_t> count_samples(int64_t classes, io::ArrayReader& targets, const std::vector<Range>& fitted,
                                   memory::Host& host) {
  std::vector<int64_t> counts(classes);
  loader::scan_values(targets, host, [&](int64_t row, std::span<const double> values) {
    const auto top = std::ranges::max_element(values);
    if (values.size() > 1 ? *top != 1 || std::ranges::count(values, 0) + 1 != std::ssize(values)
                          : *top != std::floor(*top))
      refuse("``class-weights`` needs one class for each sample, and row {} of {} has a mixture; leave it out", row,
             targets.info().label);
    if (loader::lies_in(fitted, row)) ++counts[values.size() > 1 ? top - values.begin() : static_cast<int64_t>(*top)];
  });
  return counts;
}

}  // namespace

ClassWeights ClassWeights::parse(const std::string& text) {
  ClassWeights found;
  if (lower_case(text) == "balanced") return found;
  const bool has_names = text.find('=') != std::string::npos;
  for (size_t start = 0; start <= text.size();) {
    // A name may hold commas.
    const size_t end = std::min(text.find(',', has_names ? text.find('=', start) : start), text.size());
    const std::vector<std::string> parts = split_list(text.substr(start, end - start), '=');
    const std::optional<double> weight = parts.size() == (has_names ? 2 : 1) ? parse_plain(parts.back()) : std::nullopt;
    if (!weight || !(*weight >= 0 && *weight <= kNotNegative.most))
      refuse("give balanced, or numbers of 0 or more as in 1,5 or ham=1,spam=5");
    if (has_names && contains(found.names, parts[0])) refuse("'{}' has two weights; give it one", parts[0]);
    if (has_names) found.names.push_back(parts[0]);
    found.weights.push_back(*weight);
    start = end + 1;
  }
  return found;
}

std::vector<float> weigh_classes(const ClassWeights& asked, const ModelCard& card, io::ArrayReader& targets,
                                 const std::vector<Range>& fitted, memory::Host& host) {
  const int64_t classes = card.class_count();
  if (classes == 0) refuse("``class-weights`` is for a model that chooses one class for each sample; leave it out");
  const std::vector<int64_t> counts = count_samples(classes, targets, fitted, host);
  std::vector<std::string> names(classes);
  for (int64_t number = 0; number < classes; ++number) names[number] = card.class_name(number);

  std::vector<float> weights(classes, 1);
  if (asked.weights.empty()) {
    // The loss is divided by the sum of the weights, so their common factor is left out.
    const auto most = static_cast<double>(std::ranges::max(counts));
    std::ranges::transform(counts, weights.begin(), [&](int64_t count) {
      return static_cast<float>(most / static_cast<double>(std::max<int64_t>(count, 1)));
    });
  } else if (asked.names.empty() && std::ssize(asked.weights) != classes) {
    refuse("``class-weights`` has {} numbers, and the model has {} classes; give one each for {}", asked.weights.size(),
           classes, list_names(names));
  }
  for (size_t entry = 0; entry < asked.weights.size(); ++entry) {
    const std::optional<size_t> place = asked.names.empty() ? entry : find_class(names, asked.names[entry]);
    if (!place)
      refuse("``class-weights`` has '{}', which is no class; {}they are {}", asked.names[entry],
             suggest(asked.names[entry], names), list_names(names));
    weights[*place] = static_cast<float>(asked.weights[entry]);
  }
  if (std::ranges::max(weights) == 0) refuse("``class-weights`` are all 0, so nothing would be learnt; raise one");
  return weights;
}

}  // namespace spillway::jobs
