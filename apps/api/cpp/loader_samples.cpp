#include "apps/api/cpp/loader_samples.h"

#include "apps/jobs/train/card/card_file.h"
#include "apps/jobs/train/input_design.h"
#include "engine/core/refusal.h"

namespace spillway {

void LoaderSamples::declare(jobs::OptionTable& table) {
  table.array("x", "ARRAY", data.x, "A folder of images, or columns of a table");
  table.array("y", "ARRAY", data.y, "The targets of a table");
  sizes.declare(table);
  table.choice<jobs::NormalizeMode>("normalize", normalize, jobs::normalize_mode_names(),
                                    "For a table's numbers (default: none)");
  table.text("like", "TEXT", like, "Prepare the samples as another loader does");
}

jobs::Samples LoaderSamples::open(jobs::Job& job) {
  jobs::ModelCard card = like.empty() ? jobs::ModelCard() : jobs::StoredCard(like, mention("like")).card;
  card.architecture = models::parse_architecture("mlp:1");  // Any that takes samples as they are.
  if (!like.empty()) {
    card.survey();
    return jobs::Dataset(data, card, true, job).samples(card);
  }
  card.schema.na_values = job.options().text.na_values;
  const jobs::Dataset dataset(data, card, true, job);
  const jobs::TableSamples* const tables = dataset.tables();
  if (tables && tables->has_features()) {
    tables->design_inputs(card, normalize.value_or(jobs::NormalizeMode::none), {{0, tables->rows()}});
  } else {
    if (normalize) refuse("``normalize`` is for the columns of a table; scale other batches in your program");
    jobs::choose_sample_shape(card, dataset, sizes, std::nullopt);
  }
  if (dataset.images()) card.classes = dataset.images()->classes();
  if (tables) card.classes = tables->find_classes(card);
  card.outputs = std::max<int64_t>(1, std::ssize(card.classes));
  like = jobs::format_model_card(card);
  return dataset.samples(card);
}

io::Json LoaderSamples::describe() const {
  const jobs::ModelCard card = jobs::StoredCard(like, mention("like")).card;
  std::vector<std::string> columns;
  for (const jobs::Feature& feature : card.schema.features) {
    if (feature.categories.empty()) columns.push_back(feature.name);
    for (const std::string& category : feature.categories) columns.push_back(feature.name + "=" + category);
  }
  return {{"classes", card.classes}, {"columns", columns}, {"preparation", like}};
}

}  // namespace spillway
