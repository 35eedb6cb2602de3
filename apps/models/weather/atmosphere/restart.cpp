#include "apps/models/weather/atmosphere/restart.h"

#include "engine/core/refusal.h"

namespace spillway::models::air {
namespace {

Setup read_attributes(StoredFrame& frame) {
  const labels::Attributes attributes = frame.attributes(field_names());
  if (attributes.text(kBackgroundAttribute).empty()) {
    refuse(frame.path() +
           " was not written by an atmosphere case, and has no qv for a moist one; for an analysis, use "
           "'simulate forecast ``init``'");
  }
  Setup setup{.title = attributes.text("title")};
  setup.background = static_cast<Background>(parse_choice(attributes.text(kBackgroundAttribute), background_names()));
  for (const auto& [name, member] : kNumberAttributes) {
    setup.*member = attributes.number(name).value_or(0);
    if (!attributes.number(name))
      frame.remarks.push_back(fmt::format("{} lacks the attribute {}, which is taken as 0", frame.path(), name));
  }
  return setup;
}

}  // namespace

Setup read_restart(const std::shared_ptr<StoredFrame>& frame, const std::string& time) {
  constexpr std::array kUnits{"K", "m s-1", "m s-1", "m s-1", "kg m-3"};
  Setup setup = read_attributes(*frame);
  std::vector<Field> fields;  // In the order of the frame's variables.
  for (const Field field : {kThetaField, kUField, kVField, kWField, kDensityField}) {
    if (field == kVField && !frame->is_3d) continue;
    const std::string name = field_names()[field];
    if (!frame->add({name, kUnits[field], field == kDensityField ? kPositive : kAnyNumber, true}))
      refuse("{} lacks {}, and a start needs every field; write it without ``variables``", frame->path(), name);
    fields.push_back(field);
  }
  frame->choose_frame(time);
  std::tie(setup.is_3d, setup.x, setup.y, setup.z) = std::tie(frame->is_3d, frame->x, frame->y, frame->z);
  setup.start_time = frame->start_time;
  setup.origin = frame->origin;
  for (size_t wind = 1; wind + 1 < fields.size(); ++wind)
    setup.first_speed = std::max(setup.first_speed, frame->greatest_size(wind));
  setup.fill = [frame, fields](const Section& section) {
    for (size_t number = 0; number < fields.size(); ++number)
      frame->read(number, section.y, section.z, section.fields[fields[number]]);
  };
  return setup;
}

}  // namespace spillway::models::air
