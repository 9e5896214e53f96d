#include "client/cli/completion.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace nightjar::cli {
namespace {

bool TakesPath(const Option& option) {
  return option.value.ends_with("FILE") || option.value == "PATH" || option.value == "DIR";
}

// Where the function offers nothing, bash offers file names.
std::string BashCompletion(const std::vector<Command>& commands) {
  std::string names, values, options;
  for (const Command& command : commands) {
    names += command.name + " ";
    std::string flags, positional_choices;
    for (const Option& option : command.options) {
      if (option.positional()) {
        positional_choices += absl::StrJoin(option.choices, " ");
        continue;
      }
      flags += option.name + " ";
      if (option.is_flag()) continue;
      values += fmt::format("    \"{} {}\") words=\"{}\" ;;\n", command.name, option.name,
                            absl::StrJoin(option.choices, " "));
    }
    options += fmt::format("    \"{} \"*) [[ $word == -* ]] && words=\"{}--help\" || words=\"{}\" ;;\n",
                           command.name, flags, positional_choices);
  }
  return fmt::format(R"(_nightjar() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}}" in
{}{}  esac
  [[ $COMP_CWORD == 1 ]] && words="{}--help --version"
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _nightjar nightjar
)",
                     values, options, names);
}

std::string FishCompletion(const std::vector<Command>& commands) {
  const auto quoted = [](const std::string& text) {
    return "'" + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}) + "'";
  };
  std::string script;
  for (const Command& command : commands) {
    script += fmt::format("complete -c nightjar -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          quoted(command.summary));
    for (const Option& option : command.options) {
      if (option.positional()) continue;
      script += fmt::format("complete -c nightjar -n '__fish_seen_subcommand_from {}' -l {} -d {}",
                            command.name, option.name.substr(2), quoted(option.help));
      if (!option.is_flag()) script += TakesPath(option) ? " -r" : " -x";
      if (!option.choices.empty()) script += " -a " + quoted(absl::StrJoin(option.choices, " "));
      script += "\n";
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(const std::vector<Command>& commands, const std::string& shell) {
  if (shell == "fish") return FishCompletion(commands);
  constexpr char kForZsh[] =
      "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n"
      "autoload -U +X bashcompinit && bashcompinit\n";
  return (shell == "zsh" ? kForZsh : "") + BashCompletion(commands);
}

}  // namespace nightjar::cli
