#include "engine/ranks/launcher.h"

#include <dlfcn.h>

#include <array>

#include "engine/core/refusal.h"
#include "engine/ranks/transport.h"
#include "engine/system/file.h"
#include "engine/system/system_files.h"

namespace spillway::ranks {
namespace {

std::unique_ptr<Transport> start_mpi() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&join_team), &library);
  const std::filesystem::path file =
      std::filesystem::path(library.dli_fname).parent_path() / "spillway/libmpi_transport.so";
  if (!sys::is_there(file)) {
    refuse(
        "this spillway was built without MPI, and was started as several ranks; build it where MPI is installed, or {}",
        kAdviceToRunApart);
  }
  void* const module = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);  // Open MPI's own modules need its symbols.
  if (!module) refuse("cannot load MPI: {}; install or load the one that spillway was built with", dlerror());
  std::unique_ptr<Transport> transport(
      reinterpret_cast<decltype(&spillway_start_mpi)>(dlsym(module, "spillway_start_mpi"))());
  if (!transport) refuse("this MPI allows no threads; build spillway with one that has MPI_THREAD_SERIALIZED");
  return transport;
}

}  // namespace

Rank launched_rank() {
  if (sys::environment_variable("SPILLWAY_MPI") == "off") return {};
  // In a Slurm job mpirun's ranks inherit the step of its daemons, so Slurm comes last.
  constexpr std::array kVariables{std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                  std::pair("PMI_RANK", "PMI_SIZE"), std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")};
  const auto number_in = [](const char* name) {
    return static_cast<int>(sys::leading_number(sys::environment_variable(name)).value_or(0));
  };
  for (const auto& [number, count] : kVariables) {
    if (number == kVariables.back().first && sys::is_set("SLURM_PTY_PORT")) break;  // The shell of srun `pty`.
    if (sys::is_set(number) && number_in(count) > 0) return {number_in(number), number_in(count)};
  }
  return {};
}

std::unique_ptr<Team> join_team(StopFlag& stop) {
  const Rank launched = launched_rank();
  if (launched.is_alone()) return std::make_unique<Team>();
  std::unique_ptr<Transport> transport = start_mpi();
  if (const int joined = transport->rank().count; joined != launched.count) {
    refuse(
        "{} ranks were started, and MPI sees {}; use the mpirun of the MPI that spillway was built with, or srun "
        "with its pmix plugin, or {}",
        launched.count, joined, kAdviceToRunApart);
  }
  return std::make_unique<Team>(std::move(transport), stop);
}

}  // namespace spillway::ranks
