// One option of the daemon, which a flag or the configuration file may set.
#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

namespace nightjar {

struct DaemonOption {
  std::string name;  // the key; the flag has two dashes before it
  std::string type;  // for the help. A FILE, DIR or PATH in the configuration file is relative to it
  std::variant<std::string*, std::vector<std::string>*, std::size_t*, double*, bool*> value;
  std::string help;
  double least = 0, most = 0;        // of a number
  std::vector<std::string> choices;  // of a text; empty for any
  bool given_as_flag = false;        // which overrides the file
};

}  // namespace nightjar
