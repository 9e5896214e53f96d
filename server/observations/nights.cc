#include "server/observations/nights.h"

#include "pipeline/frame/night.h"

namespace nightjar {

std::string NightOf(const FrameRecord& frame, const FrameInfo& info) {
  return NightOf(frame.start.value_or(frame.received), info.site);
}

std::string NightOf(const ObservationRecord& observation) {
  return observation.night.empty() ? NightOf(observation.opened, std::nullopt) : observation.night;
}

}  // namespace nightjar
