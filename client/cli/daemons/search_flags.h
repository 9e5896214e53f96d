// The options that pick observations among those of many nights.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/daemons/daemons.h"

namespace nightjar::cli {

struct SearchFlags {
  static constexpr std::string_view kLastNight = "last";

  std::string night, target, state, workspace;

  // `night_help` says what the command does with a night.
  std::vector<Option> Options(const std::string& night_help);
  // It asks the daemons which night is "last".
  absl::StatusOr<v1::ListObservationsRequest> Request(const Daemons& daemons) const;
};

// Of observations or masters. Empty when there are none.
template <class T>
std::string LastNightOf(const std::vector<Located<T>>& found) {
  std::string last;
  for (const Located<T>& one : found) {
    if (one.item.night() > last) last = one.item.night();
  }
  return last;
}

}  // namespace nightjar::cli
