// ecCodes is linked to a module, which only a job that reads GRIB loads.
#pragma once

#include <eccodes.h>

namespace spillway::formats::grib {

struct EccodesCalls {
  decltype(&codes_context_get_default) default_context;
  decltype(&codes_context_set_definitions_path) set_definitions_path;
  decltype(&codes_context_set_logging_proc) set_logging_proc;
  decltype(&codes_set_codes_assertion_failed_proc) set_assertion_proc;
  decltype(&codes_get_error_message) error_message;
  decltype(&codes_handle_new_from_message) new_handle;
  decltype(&codes_handle_delete) delete_handle;
  decltype(&codes_get_native_type) get_type;
  decltype(&codes_get_size) get_size;
  decltype(&codes_get_long) get_long;
  decltype(&codes_get_double) get_double;
  decltype(&codes_get_string) get_string;
  decltype(&codes_get_long_array) get_longs;
  decltype(&codes_get_double_array) get_doubles;
  decltype(&codes_set_double) set_double;
};

}  // namespace spillway::formats::grib

extern "C" const spillway::formats::grib::EccodesCalls* spillway_eccodes_calls();
