#include "apps/jobs/compute/info.h"

#include "datasets/catalog/open_array.h"
#include "datasets/formats/csv/table_columns.h"
#include "datasets/labels/variables.h"

namespace spillway::jobs {
namespace {

std::vector<ArrayEntry> entries_of(const std::shared_ptr<const formats::Table>& table, const std::string& wanted) {
  const formats::TableColumns columns(
      table, formats::as_numbers(wanted.empty() ? table->named_columns() : table->pick(wanted)), false);
  std::vector<ArrayEntry> entries;
  for (size_t place = 0; place < columns.size(); ++place) {
    const formats::TableColumn& column = columns[place];
    const bool is_unusable = column.kind == formats::TableColumn::Kind::unusable;
    if (is_unusable && !wanted.empty()) columns.require_cells(place);
    entries.push_back({column.name,
                       {columns.rows()},
                       std::array{"float64", "date", "time", "bool", "text", ""}[static_cast<size_t>(column.kind)],
                       {},
                       {},
                       is_unusable ? column.fault : ""});
  }
  return entries;
}

ArrayEntry entry_of(const std::string& name, const labels::StoredArray& array) {
  ArrayEntry entry{name, array.info().shape, array.info().is_boolean ? "bool" : std::string(name_of(array.info().type)),
                   array.notes};
  const labels::Coordinate* const own = array.notes.axes.size() == 1 ? array.notes.own_coordinate(0) : nullptr;
  if (own && own->name == labels::base_name(name) && own->values.size() > 0)
    entry.extent = own->show(0) + " to " + own->show(own->values.size() - 1);
  entry.notes.coordinates.clear();  // Their values are read through the job, which the entry outlives.
  return entry;
}

std::vector<ArrayEntry> entries_of(labels::ArrayFile& file) {
  std::vector<ArrayEntry> entries;
  const std::vector<std::string> names = file.names();
  for (const std::string& name : names) {
    try {
      if (const std::shared_ptr<labels::StoredArray> array = file.open(name)) entries.push_back(entry_of(name, *array));
    } catch (const InputError& error) {
      if (names.size() == 1) throw;
      entries.push_back({.name = name, .problem = error.message()});
    }
  }
  return entries;
}

}  // namespace

void InfoOptions::declare(OptionTable& table) {
  table.text("FILE", "FILE[:NAME]", file, "A file or a pattern in quotes; FILE:NAME for one array").required = true;
  job.declare_reading(table);
  job.declare_resources(table);
  table.begin_group("Output");
  job.declare_reporting(table);
}

InfoResult info(const InfoOptions& options, Listener& listener, const StopFlag& stop) {
  const Clock::time_point began = Clock::now();
  Job job(options.job, listener, stop);
  const catalog::ArrayName wanted(options.file);
  io::ReadOptions reading = options.job.text;
  reading.wholes = io::Wholes::checked;
  std::vector<ArrayEntry> entries;
  if (const std::shared_ptr<const formats::Table> table = catalog::open_table(wanted, job.host(), options.job.text)) {
    entries = entries_of(table, wanted.name);
  } else if (wanted.name.empty()) {
    entries = entries_of(*catalog::open_array_file(wanted, job.host(), reading));
  } else {
    entries = {entry_of(wanted.name, *catalog::open_array({options.file}, job.host(), reading))};
  }
  return {JobSummary::of(job.host(), "cpu", began), std::move(entries)};
}

}  // namespace spillway::jobs
