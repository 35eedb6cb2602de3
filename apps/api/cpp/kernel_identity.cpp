#include "apps/api/cpp/kernel_identity.h"

#include <dlfcn.h>
#include <link.h>

#include "apps/jobs/common/checkpoint/checksum.h"

namespace spillway {
namespace {

/// The program or the library that holds `code`.
std::string file_with(const void* code) {
  Dl_info found{};
  link_map* map = nullptr;
  dladdr1(code, &found, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  return map && *map->l_name != '\0' ? map->l_name : "/proc/self/exe";
}

}  // namespace

detail::ArrayRecipe::RuleNotes notes_of_kernel(const std::optional<detail::RuleIdentity>& kernel) {
  if (!kernel) return {};
  const auto describe = [rule = *kernel](jobs::RunIdentity& identity, const std::string& name) {
    const uint64_t checksum = jobs::checksum_of(std::as_bytes(std::span(rule.text)));
    if (!rule.code) return identity.add("the key of " + name, rule.text);
    identity.add("the checksum of the members of " + name, fmt::format("{:016x}", checksum));
    identity.add_files("the program with " + name, {file_with(rule.code)});
  };
  return {describe, jobs::DeviceChoice::Kind::automatic};
}

}  // namespace spillway
