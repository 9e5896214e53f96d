// What the commands that call a daemon have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/daemons/daemons.h"

namespace nightjar::cli {

struct ServerFlags {
  std::string address;                 // from Options
  std::vector<std::string> addresses;  // from OptionsForSeveral
  std::optional<double> wait;          // seconds
  std::string token_file, authority_file, certificate_file, key_file;
  bool tls = false;

  // Without --wait, a command waits so many seconds for a daemon that has never answered, and for one that
  // has gone away.
  struct Patience {
    double at_first, later;
  };
  static constexpr Patience kQuery{2, 60}, kWork{10, 600}, kForever{INFINITY, INFINITY};

  std::vector<Option> Options();
  std::vector<Option> OptionsForSeveral();
  // Outages are reported on stderr, and Ctrl-C cancels the calls.
  absl::StatusOr<client::ClientOptions> ClientOptions(Patience patience) const;
  // The same for each daemon, of which there is at least one. `detector` may be empty.
  absl::StatusOr<Daemons> EachDaemon(Patience patience, const std::string& detector) const;
};

Option JsonOption(bool& json);

// Whether a proxy said that it has no daemon for the detector. Only for the calls that no daemon ends with
// this code: Submit, GetStatus and DeleteWorkspace.
inline bool IsUnrouted(const absl::Status& status) {
  return absl::IsFailedPrecondition(status);
}

}  // namespace nightjar::cli
