#include "engine/offload/freeze.h"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <mutex>

#include "engine/core/error.h"

namespace spillway::offload {
namespace {

/// A fault may reach its handler after the freeze that caused it has ended. So each is tried again, and counts as the
/// program's own only once there have been more in a row than there can be threads.
constexpr int kMostLateFaults = 4096;

std::atomic<int> freezes{0};
std::atomic<int> late_faults{0};
struct sigaction earlier_handler {};

void on_fault(int signal, siginfo_t* info, void* context) {
  if (info->si_code == SEGV_ACCERR && freezes > 0) {
    const int saved = errno;
    const timespec pause{0, 50'000};
    nanosleep(&pause, nullptr);
    errno = saved;
    return;
  }
  if (info->si_code == SEGV_ACCERR && ++late_faults < kMostLateFaults) return;
  const bool was_sent = info->si_code <= 0;  // As by a handler that has had its say, and hands the signal back.
  if (was_sent || earlier_handler.sa_handler == SIG_DFL || earlier_handler.sa_handler == SIG_IGN) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  } else if ((earlier_handler.sa_flags & SA_SIGINFO) != 0) {
    earlier_handler.sa_sigaction(signal, info, context);
  } else {
    earlier_handler.sa_handler(signal);
  }
}

/// A program may have set a handler of its own since the last time, as Python's faulthandler does.
void catch_faults() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction present {};
  sigaction(SIGSEGV, nullptr, &present);
  if (present.sa_sigaction == on_fault) return;
  earlier_handler = present;
  struct sigaction ours {};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  sigaction(SIGSEGV, &ours, nullptr);
}

}  // namespace

Freeze::Freeze(Bytes pages) : pages_(pages) {
  catch_faults();
  ++freezes;
  if (mprotect(pages.data(), pages.size(), PROT_READ) == 0) return;
  const int cause = errno;
  mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE);
  --freezes;
  errno = cause;
  fail_to_map();
}

Freeze::~Freeze() {
  mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_WRITE);
  late_faults = 0;
  --freezes;
}

void fail_to_map() {
  throw Error("the system refused to map a tensor (" + system_message(errno) +
              "); raise vm.max_map_count or 'ulimit -v', or raise ``ram``");
}

}  // namespace spillway::offload
