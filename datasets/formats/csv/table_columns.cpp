#include "datasets/formats/csv/table_columns.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::formats {
namespace {

using Kind = TableColumn::Kind;

constexpr size_t kPieceValues = 8192;
constexpr size_t kBytesBesideText = 128;

/// Numbers the different cells of a text column.
class SpellingBook {
 public:
  /// Nothing once there are too many.
  std::optional<double> place_of(std::string_view cell, TableColumn& column) {
    const std::string spelling(cell);
    if (const auto known = places_.find(spelling); known != places_.end()) return known->second;
    if (places_.size() == kMostCategories) return std::nullopt;
    column.spellings.push_back(spelling);
    return places_[spelling] = static_cast<double>(column.spellings.size() - 1);
  }

 private:
  std::unordered_map<std::string, double> places_;
};

std::optional<double> parse_value(std::string_view cell, const TableColumn& column, const io::ReadOptions& options) {
  if (column.kind == Kind::number) return parse_number(cell, column.mark);
  if (column.kind == Kind::date) return parse_date_cell(cell, column.order, options);
  if (column.kind == Kind::time_of_day) return parse_time_of_day(cell);
  return column.kind == Kind::truth ? std::optional<double>(parse_truth(cell)) : std::nullopt;
}

/// Double, unless only integers of 64 bits keep the digits of these columns.
ElementType exact_type_of(const std::vector<TableColumn>& columns) {
  long double least = 0;
  long double greatest = 0;
  for (const TableColumn& column : columns) {
    if (!column.integers || column.integers->has_gaps) return ElementType::f64;
    least = std::min(least, column.integers->least);
    greatest = std::max(greatest, column.integers->greatest);
  }
  if (std::max(-least, greatest) <= 0x1p53L) return ElementType::f64;
  if (least >= -0x1p63L && greatest < 0x1p63L) return ElementType::i64;
  return least >= 0 && greatest < 0x1p64L ? ElementType::u64 : ElementType::f64;
}

/// A cell in scratch is a word of 8 bytes, whatever its type.
uint64_t word_of(std::string_view cell, double value, ElementType type) {
  auto word = std::bit_cast<uint64_t>(value);
  if (type != ElementType::f64)
    labels::store_number(type, exact_integer(cell, value).value_or(0), reinterpret_cast<std::byte*>(&word));
  return word;
}

class TableCells final : public labels::StoredArray {
 public:
  TableCells(io::ArrayInfo info, std::shared_ptr<sys::File> file, size_t width, std::vector<size_t> columns)
      : labels::StoredArray(std::move(info)), file_(std::move(file)), width_(width), columns_(std::move(columns)) {}

  size_t box_workspace_bytes(int64_t /*elements*/) const override {
    return round_up(std::max(width_, kPieceValues) * sizeof(double), kPageBytes);
  }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    const Range wanted = box.size() > 1 ? box[1] : Range{0, 1};
    const auto* rows = reinterpret_cast<const uint64_t*>(workspace.data());
    auto* next = reinterpret_cast<uint64_t*>(out.data());
    for_each_cell({box[0]}, {static_cast<int64_t>(workspace.size() / sizeof(double) / width_)}, [&](const Box& part) {
      file_->read_through(part[0].first * width_ * sizeof(double),
                          workspace.first(part[0].count * width_ * sizeof(double)));
      for (int64_t row = 0; row < part[0].count; ++row) {
        for (int64_t column = wanted.first; column < wanted.end(); ++column)
          *next++ = rows[row * width_ + columns_[column]];
      }
    });
  }

 private:
  std::shared_ptr<sys::File> file_;
  size_t width_;
  std::vector<size_t> columns_;
};

class TableArrays final : public labels::ArrayFile {
 public:
  explicit TableArrays(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  std::vector<std::string> names() override { return table_->names(); }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    const TableColumns columns(table_, as_numbers(table_->pick(name)), true, true);
    for (size_t place = 0; place < columns.size(); ++place) columns.require_cells(place);
    return all_cells(columns);
  }

  std::shared_ptr<labels::StoredArray> open_unnamed() override {
    const TableColumns columns(table_, as_numbers(table_->named_columns()), true, true);
    for (size_t place = 0; place < columns.size(); ++place) {
      if (columns[place].kind != Kind::number && columns[place].kind != Kind::truth) return nullptr;
    }
    return columns.size() > 0 ? all_cells(columns) : nullptr;
  }

 private:
  std::shared_ptr<labels::StoredArray> all_cells(const TableColumns& columns) const {
    std::vector<size_t> places(columns.size());
    std::iota(places.begin(), places.end(), 0);
    if (table_->options().wholes != io::Wholes::as_floats) {
      for (const size_t place : places) columns.require_digits(place);
    }
    return columns.cells(places);
  }

  std::shared_ptr<const Table> table_;
};

}  // namespace

TableColumns::TableColumns(std::shared_ptr<const Table> table, const std::vector<ColumnRequest>& requests,
                           bool keeps_cells, bool keeps_digits)
    : table_(std::move(table)), bytes_(table_->host().ram, 0, "the columns of a table") {
  // The last cell of a column can change what all the others mean, so the text is gone through twice.
  survey(requests);
  if (keeps_digits) type_ = exact_type_of(columns_);
  if (keeps_cells) parse(requests);
}

void TableColumns::survey(const std::vector<ColumnRequest>& requests) {
  size_t kept_bytes = requests.size() * sizeof(TableColumn);
  {
    memory::Reservation working(table_->host().ram, kept_bytes + requests.size() * sizeof(ColumnSurvey),
                                "the columns of a table");
    auto surveys =
        collect(requests, [&](const ColumnRequest& request) { return ColumnSurvey(request, table_->options()); });
    counts_ = table_->for_each_row([&](const TableRow& row) {
      for (ColumnSurvey& column : surveys) column.add(row, working);
    });
    TableHabits habits(*table_);
    columns_.reserve(requests.size());
    for (size_t place = 0; place < requests.size(); ++place) {
      const TableColumn& column =
          columns_.emplace_back(surveys[place].conclude(table_->name(requests[place].index), habits));
      are_too_many_.push_back(column.kind == Kind::text && !column.keeps_text &&
                              requests[place].use != ColumnRequest::Use::numbers);
      if (column.keeps_text) kept_bytes += 2 * surveys[place].text_bytes();
    }
  }
  bytes_.resize(kept_bytes);  // All at once, so that a refusal names a budget that holds them.
}

void TableColumns::parse(const std::vector<ColumnRequest>& requests) {
  memory::Host& host = table_->host();
  scratch_ = sys::File::create_scratch(host.scratch, host.traffic);
  std::vector<SpellingBook> books(columns_.size());
  const auto value_of = [&](const TableRow& row, size_t place) -> double {
    TableColumn& column = columns_[place];
    const size_t index = requests[place].index;
    if (is_missing(row, index, column, table_->options())) {
      ++column.missing;
      return NAN;
    }
    if (!column.keeps_text) return parse_value(row[index], column, table_->options()).value_or(NAN);
    const size_t before = column.spellings.size();
    const std::optional<double> found = books[place].place_of(row[index], column);
    if (column.spellings.size() > before) bytes_.resize(bytes_.bytes() + kBytesBesideText);
    if (!found) are_too_many_[place] = true;
    return found.value_or(NAN);
  };
  std::vector<uint64_t> values;
  uint64_t written = 0;
  const auto flush = [&] {
    scratch_->write(written, std::as_bytes(std::span(values)));
    written += values.size() * sizeof(double);
    values.clear();
  };
  const RowCounts again = table_->for_each_row([&](const TableRow& row) {
    for (size_t place = 0; place < columns_.size(); ++place)
      values.push_back(word_of(row[requests[place].index], value_of(row, place), type_));
    if (values.size() >= kPieceValues) flush();
  });
  flush();
  if (again.of_parts != counts_.of_parts) sys::refuse_changed_input(label(), "changed");
}

void TableColumns::require_cells(size_t place) const {
  const TableColumn& column = columns_[place];
  if (column.kind == Kind::unusable) refuse(column.fault);
  if (are_too_many_[place])
    refuse("the column '{}' holds more than {} different texts; leave it out", column.name, kMostCategories);
  if (column.kind == Kind::text && !column.keeps_text)
    refuse("{}:{} holds text, such as '{}'; name a column of numbers", label(), column.name, column.fault);
}

void TableColumns::require_digits(size_t place) const {
  const TableColumn& column = columns_[place];
  if (type_ != ElementType::f64 || !column.integers || column.integers->too_long.empty()) return;
  const char* const alone = column.integers->has_gaps ? "fill its empty cells" : "leave it out";
  refuse(
      "{} in the column '{}', which has more digits than a float keeps, and the array cannot be one of 64-bit "
      "integers; {}",
      column.integers->too_long, column.name, size() > 1 ? "read that column alone, or leave it out" : alone);
}

std::shared_ptr<labels::StoredArray> TableColumns::cells(const std::vector<size_t>& places) const {
  labels::ArrayNotes notes;
  for (const size_t place : places) notes.columns.push_back(columns_[place].name);
  io::ArrayInfo info{places.size() == 1 ? label() + ":" + notes.columns[0] : label(), {rows()}, type_};
  if (places.size() != 1) info.shape.push_back(std::ssize(places));
  const Kind kind = places.size() == 1 ? columns_[places[0]].kind : Kind::number;
  if (kind == Kind::date) notes.attributes.texts["units"] = "seconds since 1970-01-01";
  if (kind == Kind::time_of_day) notes.attributes.texts["units"] = "s";
  for (size_t part = 0; table_->parts().size() > 1 && part < table_->parts().size(); ++part)
    notes.shards.push_back({table_->parts()[part].label, counts_.of_parts[part]});
  notes.files = std::ssize(table_->parts());
  auto array = std::make_shared<TableCells>(std::move(info), scratch_, columns_.size(), places);
  array->notes = std::move(notes);
  return array;
}

std::vector<ColumnRequest> as_numbers(const std::vector<size_t>& columns) {
  return collect(columns, [&](size_t index) { return ColumnRequest{index}; });
}

std::unique_ptr<labels::ArrayFile> table_arrays(std::shared_ptr<const Table> table) {
  return std::make_unique<TableArrays>(std::move(table));
}

}  // namespace spillway::formats
