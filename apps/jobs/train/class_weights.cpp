#include "apps/jobs/train/class_weights.h"

#include "apps/jobs/train/dataset.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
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
  for (const std::string& entry : split_list(text)) {
    const size_t sign = entry.rfind('=');
    if (sign != std::string::npos) found.names.push_back(split_list(entry.substr(0, sign)).at(0));
    try {
      found.weights.push_back(parse_real(split_list(entry.substr(sign + 1)).at(0), kNotNegative));
    } catch (const std::exception&) {
      refuse("give balanced, or numbers of 0 or more as in 1,5 or spam=5");
    }
  }
  if (found.weights.empty() || (!found.names.empty() && found.names.size() != found.weights.size()))
    refuse("name the class of every weight, or of none");
  return found;
}

std::vector<float> weigh_classes(const ClassWeights& asked, const ModelCard& card, io::ArrayReader& targets,
                                 const std::vector<Range>& fitted, memory::Host& host) {
  const int64_t classes = card.class_count();
  if (classes == 0) refuse("``class-weights`` is for a model that chooses one class for each sample; leave it out");
  const std::vector<int64_t> counts = count_samples(classes, targets, fitted, host);
  std::vector<std::string> names;
  for (int64_t number = 0; number < classes; ++number) names.push_back(card.class_name(number));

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
