#include "datasets/formats/grib/eccodes_calls.h"

const spillway::formats::grib::EccodesCalls* spillway_eccodes_calls() {
  static constexpr spillway::formats::grib::EccodesCalls kCalls{
      .default_context = codes_context_get_default,
      .set_definitions_path = codes_context_set_definitions_path,
      .set_logging_proc = codes_context_set_logging_proc,
      .set_assertion_proc = codes_set_codes_assertion_failed_proc,
      .error_message = codes_get_error_message,
      .new_handle = codes_handle_new_from_message,
      .delete_handle = codes_handle_delete,
      .get_type = codes_get_native_type,
      .get_size = codes_get_size,
      .get_long = codes_get_long,
      .get_double = codes_get_double,
      .get_string = codes_get_string,
      .get_longs = codes_get_long_array,
      .get_doubles = codes_get_double_array,
      .set_double = codes_set_double,
  };
  return &kCalls;
}
