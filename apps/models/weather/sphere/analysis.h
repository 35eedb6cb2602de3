// Finds heights and winds on one pressure level in a user's files, however those lay them out.
#pragma once

#include "apps/models/weather/sphere/field_meaning.h"
#include "apps/models/weather/sphere/global_field.h"
#include "apps/models/weather/valid_times.h"

namespace spillway::models::sphere {

/// A variable that holds one of the elements, on any level.
struct AnalysisField {
  std::string path;
  std::string name;
  std::shared_ptr<labels::StoredArray> array;
  Likeness likeness;
  Level level;
  ValidTimes times;

  std::string label() const { return path + ":" + name; }
  std::optional<size_t> member_axis() const;
  int64_t members() const { return member_axis() ? array->info().shape[member_axis().value()] : 1; }
};

/// One time of one variable.
struct Snapshot {
  std::string label() const { return field->label(); }
  labels::Calendar calendar() const;
  double stored_time() const { return static_cast<double>(field->times.coordinate().values[time]); }
  /// For a message.
  std::string when() const { return (date ? "" : "time ") + field->times.coordinate().show(time); }

  std::shared_ptr<const AnalysisField> field;
  int64_t time;
  std::optional<double> date;  ///< When it is valid, in seconds since 1970 on its own calendar.
};

/// Throws `InputError` unless their dates can be compared.
void require_same_calendar(const Snapshot& first, const Snapshot& second);

class Analysis {
 public:
  /// `level` is in hPa. Throws `InputError` unless the files hold heights on it.
  Analysis(const std::vector<std::string>& paths, double level, int64_t member, memory::Host& host);

  /// In order of time, and the most trustworthy first where times are equal. Empty if no file holds the element.
  /// Throws `InputError` if they hold it only on other pressure levels.
  std::vector<Snapshot> snapshots(Element element) const;
  /// The winds of any level, and the variables that cannot be read.
  std::vector<std::string> passed_over() const;

  /// In metres, or metres a second. The poles of a wind are left for `close_poles`, since files hold no valid vector
  /// there.
  GlobalField read(const Snapshot& snapshot) const;

 private:
  using Fields = std::vector<std::shared_ptr<const AnalysisField>>;

  void survey(const std::string& path);
  Fields on_level(Element element) const;
  Box box_of(const Snapshot& snapshot, std::array<size_t, 2> horizontal) const;
  [[noreturn]] void refuse_without_heights(const std::vector<std::string>& paths) const;

  memory::Host& host_;
  double level_;
  int64_t member_;
  Fields fields_;
  std::vector<std::string> unreadable_;
};

}  // namespace spillway::models::sphere
