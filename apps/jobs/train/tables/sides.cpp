#include "apps/jobs/train/tables/sides.h"

#include <set>

#include "apps/jobs/train/tables/series_time.h"
#include "datasets/catalog/open_array.h"
#include "datasets/formats/csv/glance.h"
#include "datasets/loader/pairing.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

using Use = formats::ColumnRequest::Use;

/// One side, before its table is parsed.
struct Wanted {
  std::shared_ptr<const formats::Table> table{};
  std::vector<formats::ColumnRequest> requests{};
};

io::ReadOptions reading_for(const ModelCard& card, const Job& job) {
  io::ReadOptions options = job.options().text;
  options.as_version_1 = card.version == 1;
  if (!options.na_values) options.na_values = card.schema.na_values;
  options.is_series = card.schema.lookback > 0 && card.version > 1;
  for (const Feature& feature : card.schema.features) {
    if (std::ranges::any_of(feature.categories, formats::is_value))
      options.known_texts.insert(feature.categories.begin(), feature.categories.end());
  }
  return options;
}

/// Targets may be named by their columns alone, if the inputs are in the same table.
Wanted want_targets(const std::string& text, const std::shared_ptr<const formats::Table>& inputs, const ModelCard& card,
                    bool designs, Job& job) {
  if (text.empty()) return {};
  const catalog::ArrayName name(text);
  const bool is_bare = inputs && !sys::is_there(name.files()[0]) && name.name.empty() &&
                       (inputs->find(text) || text.find('.') == std::string::npos);
  Wanted wanted{is_bare ? inputs : catalog::open_table(name, job.host(), reading_for(card, job))};
  if (!wanted.table) return {};
  const std::string list = is_bare ? text : name.name;
  if (inputs && wanted.table->is_same_as(*inputs)) wanted.table = inputs;
  wanted.requests = formats::as_numbers(list.empty() ? wanted.table->named_columns() : wanted.table->pick(list));
  if (list.empty() && wanted.requests.size() != 1) wanted.table->ask_for_column();
  const Use first_use = card.version > 1 && card.loss != nn::Loss::mse ? Use::labels : Use::as_it_is;
  if (wanted.requests.size() == 1 && card.schema.lookback == 0 && (designs || !card.classes.empty()))
    wanted.requests[0] = {wanted.requests[0].index, designs ? first_use : Use::categories, card.classes};
  return wanted;
}

[[noreturn]] void refuse_without_feature(const std::string& label, const std::string& name,
                                         const std::vector<Feature>& features) {
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &Feature::name);
  refuse("{} has no column '{}'; the model needs a table with {}", label, name, list_names(names));
}

std::vector<formats::ColumnRequest> want_features(const formats::Table& table, const std::vector<Feature>& features) {
  std::vector<formats::ColumnRequest> requests;
  for (const Feature& feature : features) {
    const std::optional<size_t> index = table.find(feature.name);
    if (!index) refuse_without_feature(table.label(), feature.name, features);
    requests.push_back({*index, feature.categories.empty() ? Use::numbers : Use::categories, feature.categories});
  }
  return requests;
}

/// The columns that are named, or else all, but never a target.
std::vector<formats::ColumnRequest> want_candidates(const formats::Table& table, const std::string& list,
                                                    const std::set<size_t>& targets, bool is_series) {
  std::vector<formats::ColumnRequest> requests;
  for (const size_t index : list.empty() ? table.named_columns() : table.pick(list)) {
    if (!targets.contains(index)) {
      requests.push_back({index, list.empty() ? Use::if_categories : Use::as_it_is});
    } else if (!list.empty() && !is_series) {
      refuse("'{}' is both an input and a target; leave it out of ``x``", table.name(index));
    }
  }
  return requests;
}

/// Weights that go on being trained keep their inputs.
void require_same_features(const formats::Table& table, const std::string& list,
                           const std::vector<formats::ColumnRequest>& features, const std::set<size_t>& targets,
                           bool is_series, Reporter& reporter) {
  std::set<size_t> used;
  for (const formats::ColumnRequest& feature : features) {
    if (targets.contains(feature.index) && !is_series) {
      refuse("'{}' is an input of the model that ``init`` names, so it cannot be its target too",
             table.name(feature.index));
    }
    used.insert(feature.index);
  }
  std::vector<std::string> others;
  for (const size_t index : list.empty() ? table.named_columns() : table.pick(list)) {
    if (!used.contains(index) && !targets.contains(index)) others.push_back(table.name(index));
  }
  if (others.empty()) return;
  const std::string fault = "the model that ``init`` names has no input for " + list_names(others);
  if (!list.empty()) refuse(fault + "; leave that out of ``x``, or start afresh");
  reporter.note(fault);
}

/// Parses what both want of one table in the same passes.
class Parsing {
 public:
  /// Returns the places.
  std::vector<size_t> add(const std::vector<formats::ColumnRequest>& more) {
    std::vector<size_t> places;
    for (const formats::ColumnRequest& request : more) {
      places.push_back(place_of_[request.index] = requests_.size());
      requests_.push_back(request);
    }
    return places;
  }

  size_t place_for(size_t index) { return place_of_.contains(index) ? place_of_[index] : add({{index}})[0]; }

  std::shared_ptr<const formats::TableColumns> run(const std::shared_ptr<const formats::Table>& table,
                                                   Reporter& reporter) const {
    auto columns = std::make_shared<const formats::TableColumns>(table, requests_);
    const auto tell = [&](int64_t rows, const char* kind) {
      if (rows > 0)
        reporter.note(fmt::format("leaving out {} of {} in {}", counted(rows, "row"), kind, table->label()));
    };
    tell(columns->counts().headings, "units or headings");
    tell(columns->counts().padding, "empty cells");
    return columns;
  }

 private:
  std::vector<formats::ColumnRequest> requests_;
  std::unordered_map<size_t, size_t> place_of_;
};

class SideOpener {
 public:
  SideOpener(const ModelCard& card, bool needs_targets, Job& job)
      : card_(card),
        features_(card.schema.features),
        job_(job),
        designs_(needs_targets && card.tensors.empty()),
        is_series_(card.schema.lookback > 0),
        reading_(reading_for(card, job)) {}

  std::pair<Side, Side> open(const catalog::ArraySource& x, const catalog::ArraySource& y) && {
    const catalog::ArrayName x_name(x.name);
    const std::shared_ptr<const formats::Table> table =
        x.held ? nullptr : catalog::open_table(x_name, job_.host(), reading_);
    std::shared_ptr<labels::StoredArray> x_array = table ? nullptr : catalog::open_array(x, job_.host(), reading_);
    const Wanted targets = want_targets(y.name, table, card_, designs_, job_);
    inputs_.are_chosen = !x_name.name.empty() || !features_.empty();
    if (table) {
      x_array = parse_inputs(table, x_name.name, targets.table == table ? targets : Wanted());
    } else if (!features_.empty()) {
      refuse_without_feature(x_array->info().label, features_[0].name, features_);
    }
    inputs_.array = x_array;
    if (!y.empty()) outputs_.array = loader::pair_files(*x_array, open_targets(y, targets));
    return {std::move(inputs_), std::move(outputs_)};
  }

 private:
  /// With the targets that are in the same table.
  std::shared_ptr<labels::StoredArray> parse_inputs(const std::shared_ptr<const formats::Table>& table,
                                                    const std::string& list, const Wanted& targets) {
    std::set<size_t> own_targets;
    for (const formats::ColumnRequest& request : targets.requests) own_targets.insert(request.index);
    Parsing parsing;
    outputs_.columns = parsing.add(targets.requests);
    std::vector<formats::ColumnRequest> requests =
        features_.empty() ? want_candidates(*table, list, own_targets, is_series_) : want_features(*table, features_);
    if (designs_ && !features_.empty())
      require_same_features(*table, list, requests, own_targets, is_series_, job_.reporter());
    // A model that was trained on an array takes a table's numbers as they are.
    const bool takes_array = features_.empty() && (!designs_ || !card_.sample_shape.empty());
    if (takes_array)
      std::ranges::for_each(requests, [](formats::ColumnRequest& request) { request.use = Use::numbers; });
    inputs_.columns = parsing.add(requests);
    for (const size_t index : is_series_ ? possible_clocks(*table) : std::vector<size_t>())
      inputs_.clocks.push_back(parsing.place_for(index));
    const std::shared_ptr<const formats::TableColumns> parsed = parsing.run(table, job_.reporter());
    if (takes_array) std::ranges::for_each(inputs_.columns, [&](size_t place) { parsed->require_cells(place); });
    if (!own_targets.empty()) outputs_.table = parsed;
    if (!takes_array) inputs_.table = parsed;
    if (inputs_.columns.empty() && (takes_array || !is_series_)) refuse_without_inputs(table->label());
    return parsed->cells(inputs_.columns.empty() ? outputs_.columns : inputs_.columns);
  }

  std::shared_ptr<labels::StoredArray> open_targets(const catalog::ArraySource& y, const Wanted& targets) {
    if (!targets.table) return catalog::open_array(y, job_.host(), reading_);
    if (!outputs_.table) {
      Parsing apart;
      outputs_.columns = apart.add(targets.requests);
      outputs_.table = apart.run(targets.table, job_.reporter());
    }
    for (const size_t place : outputs_.columns) {
      const formats::TableColumn& column = (*outputs_.table)[place];
      if (column.kind == formats::TableColumn::Kind::text && designs_ && (outputs_.columns.size() > 1 || is_series_))
        refuse("'{}' holds text, which can be a target only by itself and without ``lookback``", column.name);
      outputs_.table->require_cells(place);
    }
    return outputs_.table->cells(outputs_.columns);
  }

  const ModelCard& card_;
  const std::vector<Feature>& features_;
  Job& job_;
  bool designs_;
  bool is_series_;
  io::ReadOptions reading_;
  Side inputs_;
  Side outputs_;
};

}  // namespace

std::pair<Side, Side> open_sides(const catalog::ArraySource& x, const catalog::ArraySource& y, const ModelCard& card,
                                 bool needs_targets, Job& job) {
  return SideOpener(card, needs_targets, job).open(x, y);
}

void refuse_without_inputs(const std::string& label) {
  refuse(label + " has no other column to learn from; for a time series, add ``lookback=N``");
}

}  // namespace spillway::jobs
