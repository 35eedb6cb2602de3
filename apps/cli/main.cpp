#include <malloc.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "apps/cli/cli.h"

namespace {

spillway::StopFlag stop_flag;

/// The first signal lets the job clean up; a second has its usual effect.
void stop_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_flag.request(); };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaction(signal, &action, nullptr);
  if (struct sigaction hangup{}; sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) {
    action.sa_flags = SA_RESTART;  // A terminal that closes may send several. Under nohup it stays ignored.
    sigaction(SIGHUP, &action, nullptr);
  }
  action = {};
  action.sa_handler = SIG_IGN;
  sigaction(SIGXFSZ, &action, nullptr);  // A file that grows too large is then reported as a failed write.
}

int terminal_columns() {
  if (isatty(STDERR_FILENO) == 0) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

int main(int argc, char** argv) {
  mallopt(M_ARENA_MAX, 1);  // Each further arena would take 64 MiB of a limited address space.
  stop_on_signals();
  return spillway::run_cli({argv + 1, argv + argc}, {std::cout, std::cerr, terminal_columns()}, stop_flag);
}
