#include "apps/models/weather/storm/first_state_file.h"

#include <cmath>

#include "apps/models/weather/storm/thermodynamics.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::models::storm {
namespace {

constexpr const char* kMoistBackground = "sounding";
constexpr Bounds kThetaBounds{"from 150 to 5000 K", 150, 5000};
constexpr Bounds kWaterBounds{"from 0 to 0.1 kg kg-1", 0, 0.1};
constexpr Bounds kSpeedBounds{"from -300 to 300 m s-1", -300, 300};
constexpr Bounds kSurfaceBounds{"from 30000 to 120000 Pa", 3e4, 12e4};
constexpr Bounds kPressureBounds{"from 1 to 150000 Pa", 1, 15e4};

struct ProfileForm {
  const char* name;
  const char* units;
  const char* long_name;
  Bounds bounds;
  double Air::*member;
  Field field;
};
constexpr std::array kProfiles{
    ProfileForm{"sounding_theta", "K", "potential temperature", kThetaBounds, &Air::theta, kDryTheta},
    ProfileForm{"sounding_qv", "kg kg-1", "mixing ratio of vapour", kWaterBounds, &Air::qv, kQv},
    ProfileForm{"sounding_qc", "kg kg-1", "mixing ratio of cloud", kWaterBounds, &Air::qc, kQc},
    ProfileForm{"sounding_u", "m s-1", "wind along x", kSpeedBounds, &Air::u, kU},
    ProfileForm{"sounding_v", "m s-1", "wind along y", kSpeedBounds, &Air::v, kV}};

struct PhysicsAttribute {
  const char* name;
  double Physics::*member;
  Bounds bounds;
};
constexpr std::array kPhysicsAttributes{PhysicsAttribute{"viscosity", &Physics::viscosity, kNotNegative},
                                        PhysicsAttribute{"coriolis", &Physics::coriolis, kCoriolisBounds},
                                        PhysicsAttribute{"sponge_depth", &Physics::sponge, kNotNegative}};

labels::Attributes storm_attributes(const StoredFrame& frame) {
  return frame.attributes({"theta_perturbation", "theta", "qv", "w", "sounding_theta"});
}

class FirstStateReader {
 public:
  FirstStateReader(Setup& setup, StoredFrame& frame)
      : setup_(setup), frame_(frame), attributes_(storm_attributes(frame)) {}

  /// For each field, the frame's number for it.
  std::map<int, size_t> numbers;

  void add_fields() {
    if (const std::string background = attributes_.text("background"); !background.empty() && !is_moist(frame_))
      refuse("{} is of a dry atmosphere; continue it with 'simulate atmosphere'", frame_.path());
    const bool takes_departure = contains(frame_.unused, "sounding_theta") || !contains(frame_.unused, "theta");
    if (!(takes_departure &&
          add(kThetaDeparture, {"theta_perturbation", "K", {"from -100 to 100 K", -100, 100}, true})) &&
        !add(kDryTheta, {"theta", "K", kThetaBounds}))
      refuse("{} has neither theta nor theta_perturbation; a first state needs one of them", frame_.path());
    add_any(kU, {"u", "m s-1", kSpeedBounds});
    add_any(kV, {"v", "m s-1", kSpeedBounds});
    add_any(kW, {"w", "m s-1", kSpeedBounds});
    add_any(kQv, {"qv", "kg kg-1", kWaterBounds});
    add_any(kQc, {"qc", "kg kg-1", kWaterBounds});
    add_any(kQr, {"qr", "kg kg-1", kWaterBounds});
    add_any(kFallen, {"rainfall_amount", "kg m-2", kNotNegative});
    if (!add_any(kDryDensity, {"density", "kg m-3", {"from 0.00001 to 3 kg m-3", 1e-5, 3}}))
      add_any(kPressure, {"pressure", "Pa", kPressureBounds});
    note_missing_fields();
    for (const std::string& name : std::vector(frame_.unused)) {
      if (name.starts_with("tracer") &&
          add_any(kTracers + static_cast<int>(setup_.tracers.size()), {name, "1", kNotNegative}))
        setup_.tracers.push_back(name);
    }
    for (const ProfileForm& form : kProfiles) {
      if (const auto number = frame_.add({form.name, form.units, form.bounds, false, true}))
        profiles_[form.field] = *number;
    }
  }

  void read_attributes() {
    Physics& physics = setup_.physics;
    physics.sponge = std::min(physics.sponge, setup_.z.length() / 4);
    for (const auto& [name, member, bounds] : kPhysicsAttributes)
      physics.*member = number(name, bounds).value_or(physics.*member);
    if (const auto closure = choice("closure", closure_names())) physics.closure = static_cast<Closure>(*closure);
    if (const auto scheme = choice("microphysics", microphysics_names())) physics.rains = *scheme > 0;
    setup_.gust = number("gust_allowance", {"from 1 to 300", 1, 300});
    setup_.duration = number("usual_duration", kPositive).value_or(setup_.duration);
    if (!attributes_.text("title").empty()) setup_.title = attributes_.text("title");
  }

  Sounding choose_sounding(const OtherSounding& other) {
    if (profiles_.contains(kDryTheta)) {
      if (other.is_chosen) refuse("{} has a sounding of its own; leave out ``sounding``", frame_.path());
      return sounding_of(profiles_);
    }
    if (!profiles_.empty()) refuse("{} has a sounding without sounding_theta; add that", frame_.path());
    if (other.is_chosen || numbers.contains(kThetaDeparture)) return other.make(setup_.z);
    frame_.remarks.emplace_back("the sounding is the mean of each level");
    return sounding_of(numbers);
  }

  double fastest(Field wind) const { return numbers.contains(wind) ? frame_.greatest_size(numbers.at(wind)) : 0; }

 private:
  bool add(int field, const StoredFrame::Wanted& wanted) {
    const std::optional<size_t> number = frame_.add(wanted);
    if (number) numbers[field] = *number;
    return number.has_value();
  }
  bool add_any(int field, StoredFrame::Wanted wanted) {
    wanted.may_lack_axes = true;
    return add(field, wanted);
  }

  void note_missing_fields() {
    const std::map<int, std::string> names{{kU, "u"}, {kV, "v"}, {kW, "w"}, {kQv, "qv"}, {kQc, "qc"}, {kQr, "qr"}};
    std::vector<std::string> missing;
    for (const auto& [field, name] : names) {
      if (!numbers.contains(field)) missing.push_back(name);
    }
    if (!numbers.contains(kDryDensity) && !numbers.contains(kPressure)) missing.emplace_back("pressure");
    if (!missing.empty())
      frame_.remarks.push_back(frame_.path() + " lacks " + list_names(missing, SIZE_MAX) +
                               ", so the sounding's are taken");
  }

  std::optional<double> number(const char* name, Bounds bounds) const {
    const std::optional<double> value = attributes_.number(name);
    if (attributes_.has(name) && !(value && *value >= bounds.least && *value <= bounds.most))
      refuse("the attribute {} of {} will not do; give a number that is {}", name, frame_.path(), bounds.description);
    return value;
  }
  std::optional<size_t> choice(const char* name, const std::vector<std::string>& choices) const {
    if (!attributes_.has(name)) return std::nullopt;
    if (!contains(choices, attributes_.text(name)))
      refuse("the attribute {} of {} is not known; the choices are {}", name, frame_.path(), list_names(choices));
    return parse_choice(attributes_.text(name), choices);
  }

  /// Summed about a level's first value, so that a level which is uniform has that very mean.
  std::vector<double> means_of(size_t variable) const {
    std::vector<double> firsts(setup_.z.cells, NAN);
    std::vector<double> means(setup_.z.cells);
    const int64_t columns = setup_.x.cells;
    frame_.scan(variable, [&](Range levels, std::span<const double> lines) {
      for (int64_t level = levels.first; level < levels.end(); ++level, lines = lines.subspan(columns)) {
        if (std::isnan(firsts[level])) firsts[level] = lines[0];
        for (const double value : lines.first(columns)) means[level] += value - firsts[level];
      }
    });
    for (size_t level = 0; level < means.size(); ++level)
      means[level] = firsts[level] + means[level] / static_cast<double>(columns * setup_.y.cells);
    return means;
  }

  Sounding sounding_of(const std::map<int, size_t>& variables) const {
    std::vector<Air> levels(setup_.z.cells);
    for (const ProfileForm& form : kProfiles) {
      if (!variables.contains(form.field)) continue;
      const std::vector<double> means = means_of(variables.at(form.field));
      for (size_t level = 0; level < levels.size(); ++level) levels[level].*form.member = means[level];
    }
    return Sounding::balanced(setup_.z, surface_pressure(levels[0]),
                              [&](int64_t level, double) { return levels[level]; });
  }

  double surface_pressure(Air lowest) const {
    if (const std::optional<double> stated = number("surface_pressure", kSurfaceBounds)) return *stated;
    if (numbers.contains(kPressure)) {
      lowest.exner = exner_at(means_of(numbers.at(kPressure))[0]);
    } else if (numbers.contains(kDryDensity)) {
      const double heat = means_of(numbers.at(kDryDensity))[0] * lowest.moist_theta();
      lowest.exner = std::pow(kDryConstant * heat / kStandardPressure, kExnerPower);
    } else {
      frame_.remarks.emplace_back("the pressure at the ground is taken to be 1000 hPa");
      return kStandardPressure;
    }
    lowest.exner += kGravity * setup_.z.spacing / 2 / (kDryCapacity * lowest.theta_rho());
    if (lowest.pressure() >= kSurfaceBounds.least && lowest.pressure() <= kSurfaceBounds.most) return lowest.pressure();
    refuse("{} has a pressure of {:.5g} Pa at the ground, which must be {}; check the units of its pressure or density",
           frame_.path(), lowest.pressure(), kSurfaceBounds.description);
  }

  Setup& setup_;
  StoredFrame& frame_;
  labels::Attributes attributes_;
  std::map<int, size_t> profiles_;
};

}  // namespace

bool is_moist(const StoredFrame& frame) {
  const std::string background = storm_attributes(frame).text("background");
  return background.empty() ? contains(frame.unused, "qv") : background == kMoistBackground;
}

void read_first_state(Setup& setup, const std::shared_ptr<StoredFrame>& frame, const std::string& time,
                      const OtherSounding& other) {
  FirstStateReader reader(setup, *frame);
  reader.add_fields();
  frame->choose_frame(time);
  std::tie(setup.is_3d, setup.x, setup.y, setup.z) = std::tie(frame->is_3d, frame->x, frame->y, frame->z);
  require_possible_grid(setup);
  setup.start_time = frame->start_time;
  setup.origin = frame->origin;
  reader.read_attributes();
  setup.sounding = reader.choose_sounding(other);
  setup.first_speeds = {reader.fastest(kU), reader.fastest(kV), reader.fastest(kW)};
  setup.read = [frame, numbers = reader.numbers](int field, int64_t y, Range z, std::span<double> lines) {
    if (numbers.contains(field)) frame->read(numbers.at(field), y, z, lines);
    return numbers.contains(field);
  };
}

void describe_setup(const Setup& setup, double gust, ModelFacts& facts) {
  for (const ProfileForm& form : kProfiles) {
    facts.profiles.push_back({{form.name, form.units, fmt::format("{} of the sounding", form.long_name)},
                              collect(setup.sounding.levels, form.member)});
  }
  labels::Attributes& attributes = facts.attributes;
  attributes.texts["background"] = kMoistBackground;
  attributes.texts["closure"] = closure_names()[static_cast<size_t>(setup.physics.closure)];
  attributes.texts["microphysics"] = microphysics_names()[setup.physics.rains ? 1 : 0];
  for (const PhysicsAttribute& form : kPhysicsAttributes)
    attributes.numbers[form.name].values = {setup.physics.*form.member};
  attributes.numbers["surface_pressure"].values = {setup.sounding.surface_pressure};
  attributes.numbers["gust_allowance"].values = {gust};
  attributes.numbers["usual_duration"].values = {setup.duration};
}

}  // namespace spillway::models::storm
