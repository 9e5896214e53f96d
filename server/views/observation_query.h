// Finding observations among those of many nights.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "server/views/views.h"

namespace nightjar {

// What is absent or empty allows all.
struct ObservationQuery {
  std::optional<std::string> workspace;
  std::string detector, night;
  std::string target;  // whatever its case, blanks and underscores
  bool part_of_target = false;
  std::optional<ObservationState> state;
  absl::Time ends_after = absl::InfinitePast(),
             begins_before = absl::InfiniteFuture();  // by its frames' starts

  bool newest_first = false;  // by when they were opened
  std::string from;           // the key at which to begin
  std::size_t most = std::numeric_limits<std::size_t>::max();
};

struct FoundObservations {
  // With only what is known without loading them: their names, night, times, state and count of frames.
  std::vector<ObservationView> found;
  std::string next;  // the key at which the rest begin; empty when there are none
};

// Sorts as the observations are listed, and still marks a place when they have been removed.
std::string ListKey(absl::Time opened, const std::string& id);

// "open", "finishing" or "finished".
std::string_view NameOf(ObservationState state);

}  // namespace nightjar
