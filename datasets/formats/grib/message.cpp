#include "datasets/formats/grib/message.h"

#include <dlfcn.h>

#include <array>

#include "datasets/formats/grib/eccodes_calls.h"
#include "datasets/io/array_reader.h"
#include "engine/core/refusal.h"
#include "engine/system/file.h"
#include "engine/system/system_files.h"

namespace spillway::formats::grib {
namespace {

struct FailedAssertion {};

/// The first error that ecCodes has logged for the present message, which it would otherwise print.
thread_local std::string logged_error;

const EccodesCalls& load_eccodes() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&load_eccodes), &library);
  const std::filesystem::path folder = std::filesystem::path(library.dli_fname).parent_path() / "spillway";
  void* const module = dlopen((folder / "libeccodes_module.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!module) refuse("GRIB needs ecCodes, which cannot be loaded ({}); install Spillway again", dlerror());
  const EccodesCalls& calls =
      *reinterpret_cast<decltype(&spillway_eccodes_calls)>(dlsym(module, "spillway_eccodes_calls"))();
  calls.set_logging_proc(calls.default_context(), [](const codes_context* /*context*/, int level, const char* text) {
    if (level == CODES_LOG_FATAL) throw FailedAssertion();
    if (level == CODES_LOG_ERROR && logged_error.empty()) logged_error = text;
  });
  calls.set_assertion_proc([](const char* /*text*/) { throw FailedAssertion(); });
  // A wheel brings the tables of its own ecCodes. A weather centre's local ones come before those.
  if (sys::is_folder(folder / "eccodes")) {
    const std::string local = sys::environment_variable("ECCODES_DEFINITION_PATH");
    const std::string path = local + (local.empty() ? "" : ":") + (folder / "eccodes").string();
    calls.set_definitions_path(calls.default_context(), path.c_str());
  }
  return calls;
}

const EccodesCalls& eccodes() {
  static const EccodesCalls& calls = load_eccodes();
  return calls;
}

std::recursive_mutex eccodes_mutex;

}  // namespace

template <class Call>
auto Message::guarded(Call call) const {
  try {
    return call();
  } catch (const FailedAssertion&) {
    refuse_damaged("contradicts itself");
  }
}

Message::Message(ConstBytes bytes, const std::string& label, uint64_t offset)
    : turn_(eccodes_mutex), label_(label), offset_(offset), handle_(nullptr, eccodes().delete_handle) {
  logged_error.clear();
  handle_.reset(guarded([&] { return eccodes().new_handle(nullptr, bytes.data(), bytes.size()); }));
  if (!handle_) refuse_damaged("cannot be parsed");
}

void Message::refuse_damaged(const std::string& symptom) const {
  const std::string cause = logged_error.substr(0, logged_error.find('\n'));
  io::refuse_damaged(label_, fmt::format("the message at byte {} {}{}", offset_, symptom,
                                         cause.empty() ? "" : " (ecCodes: " + cause + ")"));
}

std::optional<int64_t> Message::whole(const char* key) const {
  long value = 0;
  return guarded([&] { return eccodes().get_long(handle_.get(), key, &value); }) == 0 ? std::optional(value)
                                                                                      : std::nullopt;
}

std::optional<double> Message::real(const char* key) const {
  double value = 0;
  return guarded([&] { return eccodes().get_double(handle_.get(), key, &value); }) == 0 ? std::optional(value)
                                                                                        : std::nullopt;
}

std::string Message::text(const char* key) const {
  std::array<char, 1024> letters{};
  size_t length = letters.size();
  return guarded([&] { return eccodes().get_string(handle_.get(), key, letters.data(), &length); }) == 0
             ? letters.data()
             : "";
}

void Message::add_attribute(const char* key, labels::Attributes& attributes) const {
  constexpr size_t kMostNumbers = 65536;
  const std::string name = std::string("GRIB_") + key;
  int type = 0;
  size_t count = 0;
  if (guarded([&] {
        return eccodes().get_type(handle_.get(), key, &type) || eccodes().get_size(handle_.get(), key, &count);
      }))
    return;
  if (type == CODES_TYPE_STRING) {
    attributes.set_text(name, text(key));
  } else if (type == CODES_TYPE_DOUBLE) {
    if (const std::optional<double> value = real(key)) attributes.numbers[name] = {{*value}};
  } else if (type == CODES_TYPE_LONG && count > 0 && count <= kMostNumbers) {
    std::vector<long> values(count);
    if (guarded([&] { return eccodes().get_longs(handle_.get(), key, values.data(), &count); }) == 0)
      attributes.numbers[name] = {{values.begin(), values.end()}, ElementType::i64};
  }
}

void Message::decode(const char* key, std::span<double> out) const {
  logged_error.clear();
  size_t count = 0;
  const int status = guarded([&] {
    eccodes().set_double(handle_.get(), "missingValue", kMissingValue);
    const int sizing = eccodes().get_size(handle_.get(), key, &count);
    return sizing != 0 || count != out.size() ? sizing : eccodes().get_doubles(handle_.get(), key, out.data(), &count);
  });
  if (status == CODES_NOT_IMPLEMENTED || status == CODES_FUNCTIONALITY_NOT_ENABLED) {
    refuse("{}: this ecCodes cannot give the {} of a {} field with {} packing; convert the file with a newer one",
           label_, key, text("gridType"), text("packingType"));
  }
  if (status != 0)
    refuse_damaged(fmt::format("has {} that cannot be decoded: {}", key, eccodes().error_message(status)));
  if (count != out.size()) refuse_damaged(fmt::format("has {} {} for {} places", count, key, out.size()));
}

std::shared_ptr<LibraryCharge> LibraryCharge::of(memory::Host& host) {
  static std::map<const memory::Host*, std::weak_ptr<LibraryCharge>> charges;
  const std::lock_guard lock(eccodes_mutex);
  std::erase_if(charges, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LibraryCharge> charge = charges[&host].lock();
  if (!charge) charges[&host] = charge = std::make_shared<LibraryCharge>(host);
  return charge;
}

void LibraryCharge::cover(int edition, int64_t points) {
  constexpr size_t kBytesForPoint = 24;
  const std::lock_guard lock(mutex_);
  edition == 1 ? of_edition_1_ = 24 * kMiB : of_edition_2_ = 56 * kMiB;
  of_field_ = std::max(of_field_, points * kBytesForPoint);
  reservation_.resize(of_edition_1_ + of_edition_2_ + of_field_);
}

}  // namespace spillway::formats::grib
