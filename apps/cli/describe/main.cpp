// Writes the man page, the shell completions and the reference from the commands' options, as the package is built.
#include <fstream>
#include <iostream>
#include <utility>

#include "apps/cli/describe/pages.h"

int main() try {
  namespace describe = spillway::describe;
  const std::vector<spillway::cli::Command> commands = spillway::cli::make_commands();
  for (const auto& [name, text_of] : {std::pair("spillway.1", &describe::man_page),
                                      {"spillway.bash", &describe::bash_completion},
                                      {"_spillway", &describe::zsh_completion},
                                      {"reference.md", &describe::reference_page}}) {
    if (!(std::ofstream(name) << text_of(commands) << std::flush))
      throw spillway::Error(std::string("cannot write ") + name);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
