// Messages, options and arrays.
#include "apps/api/c/handles.h"
#include "apps/api/cpp/array_recipe.h"
#include "apps/api/cpp/given_options.h"
#include "apps/jobs/common/exit_status.h"
#include "apps/jobs/compute/labels_json.h"

using spillway::Array;
using namespace spillway::capi;

namespace {

thread_local std::string last_message;
thread_local int last_rule_code = 0;

spillway::jobs::Arguments settings_of(const spillway::Options& options) {
  using namespace spillway;
  spillway::jobs::Arguments settings;
  spillway::jobs::OptionTable table;
  table.add("axis", "LIST", "", [&](const std::string& list) {
    io::Json& axes = settings.named["axis"] = io::Json::array();
    for (const std::string& word : split_list(list)) {
      const bool is_number = word.find_first_not_of("-0123456789") == std::string::npos;
      axes.push_back(is_number ? io::Json(parse_whole(word, kAnyNumber)) : io::Json(word));
    }
  });
  bool keeps_axes = false;
  table.flag("keepdims", keeps_axes, "");
  table.add("ddof", "X", "", [&](const std::string& text) { settings.named["ddof"] = parse_real(text, kAnyNumber); });
  table.add("settings", "JSON", "", [&](const std::string& text) {
    io::require_shallow_json(text, "the settings");
    const io::Json given = io::Json::parse(text, nullptr, false, false);
    if (!given.is_object()) throw InputError("the settings are no object in JSON; give one such as {\"time\": 31}");
    settings.named.update(given);
  });
  apply_options("a function", options, table);
  if (keeps_axes) settings.named["keepdims"] = true;
  return settings;
}

spillway::jobs::Subscript subscript_of(const spillway_subscript& one) {
  using Kind = spillway::jobs::Subscript::Kind;
  if (one.kind == SPILLWAY_INDEX) return {Kind::index, one.start};
  if (one.kind != SPILLWAY_SLICE) return {one.kind == SPILLWAY_NEW_AXIS ? Kind::new_axis : Kind::ellipsis};
  if (one.step == 0) throw spillway::InputError("a slice's step cannot be 0");
  const auto bound = [](int64_t place) { return place == SPILLWAY_OPEN_END ? std::nullopt : std::optional(place); };
  return {Kind::slice, bound(one.start), bound(one.stop), std::clamp<int64_t>(one.step, -INT32_MAX, INT32_MAX)};
}

}  // namespace

spillway_status spillway::capi::record_failure() noexcept {
  last_rule_code = 0;
  try {
    try {
      throw;
    } catch (const RuleFailed& failure) {
      last_rule_code = failure.code;
      last_message = failure.what();
      return SPILLWAY_FAILED;
    } catch (const Stopped& stop) {
      last_message = stop.what();
      return SPILLWAY_STOPPED;
    } catch (const std::exception&) {
      const auto [status, message] = spillway::jobs::describe_failure();
      last_message = spell_for_program(message);
      return static_cast<spillway_status>(status);
    }
  } catch (...) {
    last_message = "out of memory";  // Short enough to need none.
    return SPILLWAY_FAILED;
  }
}

const char* spillway_version() { return spillway::version(); }
const char* spillway_message() { return last_message.c_str(); }
int spillway_rule_failure() { return last_rule_code; }

spillway_status spillway_options_create(spillway_options** options) {
  return create(options, [] { return spillway::Options(); });
}

spillway_status spillway_options_set(spillway_options* options, const char* name, const char* value) {
  return guarded([&] { given(options, "options")->options.set(given(name, "name"), given(value, "value")); });
}

spillway_status spillway_options_set_array(spillway_options* options, const char* name, const spillway_array* array) {
  return guarded([&] { given(options, "options")->options.set(given(name, "name"), given(array, "array")->array); });
}

void spillway_options_free(spillway_options* options) { delete options; }

spillway_status spillway_array_open(const char* name, const spillway_options* options, spillway_array** array) {
  return create(array, [&] { return Array::open(given(name, "name"), options_of(options)); });
}

spillway_status spillway_array_borrow(const void* values, const char* type, int rank, const int64_t* shape,
                                      spillway_array** array) {
  return create(array, [&] {
    if (rank < 0) throw spillway::InputError("the rank is negative; give the number of axes");
    if (rank > 0) given(shape, "shape");
    return Array::borrow(values, given(type, "type"), {shape, shape + rank});
  });
}

spillway_status spillway_array_compute(const char* expression, int count, const char* const* names,
                                       const spillway_array* const* inputs, spillway_array** array) {
  return create(array, [&] {
    std::map<std::string, Array> named;
    for (int i = 0; i < count; ++i)
      named.emplace(given(given(names, "names")[i], "names[i]"), given(given(inputs, "inputs")[i], "inputs[i]")->array);
    return Array::compute(given(expression, "expression"), named);
  });
}

spillway_status spillway_array_number(double value, spillway_array** array) {
  return create(array, [&] { return spillway::number_array(value); });
}

spillway_status spillway_array_call(const char* function, int count, const spillway_array* const* inputs,
                                    const spillway_options* options, spillway_array** array) {
  return create(array, [&] {
    return spillway::call_function(given(function, "function"), arrays_of(count, inputs),
                                   settings_of(options_of(options)));
  });
}

int spillway_function_inputs(const char* function, int* takes_axes) {
  const auto* const found = function ? spillway::Registered<spillway::jobs::ArrayFunction>::find(function) : nullptr;
  if (takes_axes) *takes_axes = found && spillway::contains(found->settings, "axis");
  return found ? static_cast<int>(std::max<size_t>(found->arrays, 1)) : 0;
}

spillway_status spillway_array_index(const spillway_array* input, int count, const spillway_subscript* subscripts,
                                     spillway_array** array) {
  return create(array, [&] {
    std::vector<spillway::jobs::Subscript> all;
    all.reserve(std::max(count, 0));
    for (int i = 0; i < count; ++i) all.push_back(subscript_of(given(subscripts, "subscripts")[i]));
    return spillway::subscript_array(given(input, "input")->array, all);
  });
}

spillway_status spillway_array_select(const spillway_array* input, int count, const char* const* entries, int nearest,
                                      spillway_array** array) {
  return create(array, [&] {
    spillway::jobs::Selection selection{{}, nearest != 0};
    for (int i = 0; i < count; ++i) selection.entries.emplace_back(given(given(entries, "entries")[i], "entries[i]"));
    return spillway::select_array(given(input, "input")->array, selection);
  });
}

spillway_status spillway_array_label(const spillway_array* input, const char* json, spillway_array** array) {
  return create(array, [&] { return spillway::label_array(given(input, "input")->array, given(json, "json")); });
}

spillway_status spillway_array_labels(const spillway_array* array, int with_coordinates, const char** json) {
  return guarded([&] {
    const auto& notes = spillway::detail::ArrayRecipe::of(given(array, "array")->array).outline.notes;
    array->labels = spillway::io::json_text(spillway::jobs::labels_json(notes, with_coordinates != 0));
    *given(json, "json") = array->labels.c_str();
  });
}

int spillway_array_is_boolean(const spillway_array* array) {
  return array && spillway::detail::ArrayRecipe::of(array->array).outline.is_boolean;
}
int spillway_array_rank(const spillway_array* array) {
  return array ? static_cast<int>(array->array.shape().size()) : 0;
}
const int64_t* spillway_array_shape(const spillway_array* array) {
  return array ? array->array.shape().data() : nullptr;
}
const char* spillway_array_type(const spillway_array* array) { return array ? array->type.c_str() : ""; }
void spillway_array_free(spillway_array* array) { delete array; }
