#include "apps/cli/cli.h"

#include <fmt/ranges.h>
#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "apps/cli/commands.h"
#include "apps/jobs/common/exit_status.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/version.h"
#include "engine/device/gpu.h"
#include "engine/ranks/launcher.h"

namespace spillway::cli {
namespace {

void add_option(CLI::App& parser, const jobs::Option& option) {
  const auto set_all = [&option](const std::vector<std::string>& values) { std::ranges::for_each(values, option.set); };
  if (option.is_flag()) {
    parser.add_flag_callback(flags_of(option), [&option] { option.set(""); })->take_last();
  } else if (option.repeatable || option.may_recur) {
    parser.add_option_function<std::vector<std::string>>(flags_of(option), set_all)
        ->allow_extra_args(option.repeatable);
  } else {
    parser.add_option_function<std::string>(flags_of(option), option.set)->take_last();
  }
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name);
  parser->formatter_fn([&command](const auto&...) { return command_help(command); });
  for (const jobs::Option& option : command.table->options()) add_option(*parser, option);
}

/// CLI11's own checks would name neither a near miss nor the way out.
void require_understood(const CLI::App& parser, const Command& command) {
  const std::string see_help = fmt::format("see 'spillway {} --help'", command.name);
  if (const std::vector<std::string> unknown = parser.remaining(); !unknown.empty()) {
    const auto names = collect(command.table->options(), [&](const jobs::Option& option) { return flag_of(option); });
    const std::string word = unknown[0].substr(0, unknown[0].find('='));
    refuse(word.starts_with('-')
               ? fmt::format("{} has no option {}; {}{}", command.name, word, suggest(word, names), see_help)
               : fmt::format("'{}' belongs to no option; put quotes round a value that has spaces, or {}", word,
                             see_help));
  }
  for (const jobs::Option& option : command.table->options()) {
    if (!option.required || parser.count(flag_of(option)) > 0) continue;
    refuse("{} needs {}, as in: spillway {} {}", command.name, flag_of(option), command.name, command.example);
  }
}

/// Ranks that went different ways would wait for each other for good.
void require_same_on_all_ranks(const CLI::App& parser, const Command& command, ranks::Team& team) {
  if (team.rank().is_alone()) return;
  team.require_alike(command.name);
  for (const jobs::Option& option : command.table->options()) {
    if (option.bearing == jobs::Bearing::local) continue;
    const std::vector<std::string>& values = parser.get_option(flag_of(option))->results();
    team.require_alike(values.empty() ? "no " + flag_of(option)
                                      : fmt::format("{} {}", flag_of(option), fmt::join(values, " ")));
  }
}

/// It is no failure that a reader has had enough, as head has.
void require_printed(std::ostream& out) {
  pollfd pipe{STDOUT_FILENO, POLLOUT, 0};
  if (out.flush() || (poll(&pipe, 1, 0) > 0 && (pipe.revents & (POLLERR | POLLHUP)) != 0)) return;
  throw Error("cannot write to standard output; check where it leads");
}

/// CLI11 would take an expression that begins with a minus for an option.
void shield_expression(const CLI::App& compute, std::vector<std::string>& arguments) {
  for (size_t at = 1; at < arguments.size() && arguments[at].starts_with('-'); ++at) {
    if (const CLI::Option* const option = compute.get_option_no_throw(arguments[at])) {
      at += option->get_items_expected_min();
    } else if (!arguments[at].starts_with("--")) {
      arguments[at].insert(0, " ");
      return;
    }
  }
}

void dispatch(std::vector<std::string> arguments, const Terminal& terminal, const StopFlag& stop,
              const std::shared_ptr<ranks::Team>& team) {
  const std::vector<Command> commands = make_commands();
  CLI::App app;
  app.allow_extras()->require_subcommand(0, 1);
  app.formatter_fn([&commands](const auto&...) { return program_help(commands); });
  app.set_version_flag("--version", fmt::format("spillway {} ({})", release_number(), device::describe_cuda_build()));
  for (const Command& command : commands) add_command(app, command);
  if (!arguments.empty() && arguments[0] == "compute") shield_expression(*app.get_subcommand("compute"), arguments);
  std::ranges::reverse(arguments);  // As CLI11 takes them.
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request, terminal.out, terminal.err);
    return;
  } catch (const CLI::ParseError& error) {
    refuse("{}; see --help", error.what());
  }

  std::vector<std::string> names;
  for (const Command& command : commands) {
    names.emplace_back(command.name);
    if (!app.got_subcommand(command.name) || !app.remaining().empty()) continue;
    require_understood(*app.get_subcommand(command.name), command);
    require_same_on_all_ranks(*app.get_subcommand(command.name), command, *team);
    return command.run(terminal, stop, team);
  }
  if (app.remaining().empty()) refuse("name a command: " + list_names(names) + " are available; see --help");
  const std::string word = app.remaining()[0];
  if (word == "generate" || word == "chat")
    refuse(
        "spillway does not generate text itself; load the model with transformers, under spillway.offload if it does "
        "not fit");
  refuse("'{}' is not a command; {}begin with one of {}", word, suggest(word, names), list_names(names));
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, const Terminal& terminal, const StopFlag& stop) {
  const bool speaks = ranks::launched_rank().leads();
  std::ostream unheard(nullptr);
  const Terminal own = speaks ? terminal : Terminal{unheard, unheard};
  StopFlag stop_with_team(stop, std::nullopt);
  std::shared_ptr<ranks::Team> team;
  ranks::Ending ending;
  try {
    const auto only_asks = [](const std::string& word) {
      return word == "--help" || word == "-h" || word == "--version";
    };
    team =
        std::ranges::any_of(arguments, only_asks) ? std::make_unique<ranks::Team>() : ranks::join_team(stop_with_team);
    dispatch(arguments, own, stop_with_team, team);
    if (speaks) require_printed(own.out);
  } catch (const std::exception& error) {
    std::tie(ending.status, ending.message) = jobs::describe_failure();
    ending.was_asked_for = ending.status == jobs::kSuspended || dynamic_cast<const Stopped*>(&error) != nullptr;
  }
  if (team) ending = team->conclude(ending);
  if (ending.status != 0)
    own.err << (ending.status == jobs::kSuspended ? "spillway: " : "spillway: error: ")
            << spell_for_command(ending.message) << '\n'
            << std::flush;
  // Without MPI nothing else holds the launcher back from killing the leader before it has spoken.
  if (!team && !speaks) std::this_thread::sleep_for(std::chrono::seconds(1));
  return ending.status;
}

}  // namespace spillway::cli
