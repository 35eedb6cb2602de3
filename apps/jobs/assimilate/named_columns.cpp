#include "apps/jobs/assimilate/named_columns.h"

#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

/// "sd" for "SD (m)" or "sd [K]".
std::string bare_heading(const std::string& heading) {
  return lower_case(heading.substr(0, heading.find_first_of("([")), " _.");
}

}  // namespace

std::optional<size_t> NamedColumns::find(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const std::optional<size_t> exact = table_->find(name)) return exact;
    for (size_t column = 0; column < table_->width(); ++column) {
      if (bare_heading(table_->name(column)) == bare_heading(name)) return column;
    }
  }
  return std::nullopt;
}

std::optional<size_t> NamedColumns::find(labels::Role role) const {
  for (size_t column = 0; column < table_->width(); ++column) {
    if (labels::role_by_name(bare_heading(table_->name(column))) == role) return column;
  }
  return std::nullopt;
}

std::optional<size_t> NamedColumns::request(std::optional<size_t> column, Use use) {
  if (!column) return std::nullopt;
  if (const auto* const known = find_by(requests_, *column, &formats::ColumnRequest::index))
    return known - requests_.data();
  requests_.push_back({*column, use});
  return requests_.size() - 1;
}

size_t NamedColumns::require(std::optional<size_t> column, const std::string& name, const std::string& reason) {
  if (column) return request(column).value();
  refuse("{} has no column '{}', {}; its columns are {}", label(), name, reason, list_names(table_->names(), 20));
}

int64_t NamedColumns::parse() {
  const formats::TableColumns& cells = cells_.emplace(table_, requests_);
  for (size_t place = 0; place < cells.size(); ++place) cells.require_cells(place);
  return cells.rows();
}

std::string NamedColumns::units_of(size_t place) const {
  const std::string& heading = (*this)[place].name;
  const size_t opening = heading.find_first_of("([");
  const size_t closing = heading.find_last_of(")]");
  if (opening == std::string::npos || closing == std::string::npos || closing < opening) return "";
  const std::vector<std::string> trimmed = split_list(heading.substr(opening + 1, closing - opening - 1), '\n');
  return trimmed.empty() ? "" : trimmed[0];
}

labels::Conversion NamedColumns::conversion_of(size_t place, const std::string& wanted,
                                               const std::string& subject) const {
  const std::string own = units_of(place);
  if (own.empty() || wanted.empty() || labels::simplified(own) == labels::simplified(wanted)) return {};
  if (const std::optional<labels::Conversion> found = labels::conversion(own, wanted)) return *found;
  refuse("the column '{}' of {} cannot be converted to {}, the units of {}; give it in those, and correct its heading",
         (*this)[place].name, label(), wanted, subject);
}

void NamedColumns::for_each_row(const std::function<void(int64_t, Row)>& visitor) const {
  constexpr int64_t kRowsAtOnce = 1024;
  std::vector<size_t> places(requests_.size());
  std::iota(places.begin(), places.end(), 0);
  const std::shared_ptr<labels::StoredArray> array = cells_.value().cells(places);
  std::vector<double> rows;
  for_each_cell(whole_box(array->info().shape), {kRowsAtOnce, std::ssize(places)}, [&](const Box& box) {
    table_->host().stop.throw_if_requested();
    rows.resize(volume_of(box));
    array->read_doubles(box, rows, table_->host());
    for (int64_t row = 0; row < box[0].count; ++row)
      visitor(box[0].first + row, Row(rows).subspan(row * places.size(), places.size()));
  });
}

}  // namespace spillway::jobs
