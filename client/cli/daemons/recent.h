// What `status` and `watch` show of a daemon that has many nights.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/library/client.h"

namespace nightjar::cli {

struct RecentFlags {
  static constexpr std::size_t kNewest = 30;

  bool all = false, recent = false;

  std::vector<Option> Options();
  // Scripts count on JSON to have everything.
  bool LeavesOutEarlier(bool json) const { return !all && (recent || !json); }
};

struct RecentObservations {
  std::vector<v1::Observation> shown;  // oldest first
  std::vector<std::string> earlier;    // the ids of the rest, which are finished
};

// Of those that `among` finds: the unfinished, the newest, and each detector's last. The daemon loads no
// others.
absl::StatusOr<RecentObservations> ListRecent(const client::Client& client,
                                              const v1::ListObservationsRequest& among);

// Says how many were left out, if any were.
void PrintEarlier(std::size_t count, const char* noun);

}  // namespace nightjar::cli
