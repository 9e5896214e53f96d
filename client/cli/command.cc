#include "client/cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "absl/strings/cord.h"
#include "client/cli/manual.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

constexpr char kUsagePayload[] = "nightjar/usage";

void Declare(CLI::App& app, const Option& option) {
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(option.name, [flag] { **flag = true; });
    return;
  }
  const auto store = [&option](CLI::results_t values) {
    if (IsOneOf(option.value, "NAME ID OBSERVATION FRAME")) {
      for (std::string& value : values) value = ToUtf8(value);
    }
    return std::visit(
        [&]<class T>(T* target) {
          if constexpr (std::is_same_v<T, std::vector<std::string>>) {
            *target = values;
          } else if constexpr (std::is_same_v<T, std::string>) {
            *target = values.back();
          } else if constexpr (!std::is_same_v<T, bool>) {
            constexpr bool kWhole = std::is_same_v<T, int> || std::is_same_v<T, std::optional<int>>;
            std::conditional_t<kWhole, int, double> number = 0;
            if (!CLI::detail::lexical_cast(values.back(), number) || !std::isfinite(number)) return false;
            if (option.range && (number < option.range->first || number > option.range->second)) {
              throw CLI::ValidationError(option.name, fmt::format("{} is not between {} and {}", number,
                                                                  option.range->first, option.range->second));
            }
            *target = number;
          }
          return true;
        },
        option.target);
  };
  CLI::Option* declared = app.add_option(option.name, CLI::callback_t(store))->required(option.required);
  if (std::holds_alternative<std::vector<std::string>*>(option.target)) {
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->allow_extra_args(option.positional());
  }
  if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
}

int Complain(const std::string& message, int exit_code) {
  std::fflush(stdout);
  fmt::print(stderr, "nightjar: {}\n", message);
  return exit_code;
}

int ParseAndRun(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("", "nightjar");
  app.set_version_flag("--version", NIGHTJAR_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name);
    for (const Option& option : command.options) Declare(*subcommand, option);
  }
  const auto chosen = [&]() -> const Command* {
    for (const Command& command : commands) {
      if (app.got_subcommand(command.name)) return &command;
    }
    return nullptr;
  };

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", chosen() ? Help(*chosen()) : Help(commands));
    return kSuccess;
  } catch (const CLI::CallForVersion&) {
    fmt::print("nightjar {}\n", NIGHTJAR_VERSION);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    const std::string subcommand = chosen() ? chosen()->name + " " : "";
    return Complain(fmt::format("{}\nSee 'nightjar {}--help'.", error.what(), subcommand), kUsage);
  }
  if (!chosen()) {
    fmt::print(stderr, "{}", Help(commands));
    return kUsage;
  }

  const absl::StatusOr<int> outcome = chosen()->run();
  if (outcome.ok()) return *outcome;
  return Complain(MessageOf(outcome.status()),
                  outcome.status().GetPayload(kUsagePayload) ? kUsage : kFailure);
}

}  // namespace

absl::Status Usage(absl::Status status) {
  status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

absl::Status OverwriteRefused(const std::string& path) {
  return UsageError("{} exists; give --overwrite to replace it", path);
}

int Dispatch(const std::vector<Command>& commands, int argc, char** argv) {
  try {
    const int exit_code = ParseAndRun(commands, argc, argv);
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return exit_code;
    return Complain("cannot write to stdout", exit_code == kSuccess ? kFailure : exit_code);
  } catch (const std::exception& error) {
    return Complain(error.what(), kFailure);
  }
}

}  // namespace nightjar::cli
