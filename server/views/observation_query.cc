#include "server/views/observation_query.h"

#include <fmt/core.h>

#include <array>

namespace nightjar {

std::string ListKey(absl::Time opened, const std::string& id) {
  return fmt::format("{:020}/{}", absl::ToUnixNanos(opened), id);
}

std::string_view NameOf(ObservationState state) {
  constexpr std::array kStates = {"open", "finishing", "finished"};
  return kStates.at(static_cast<std::size_t>(state));
}

}  // namespace nightjar
