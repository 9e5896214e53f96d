#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/observations/observation_host.h"

namespace nightjar::web {

// A CSV row for each frame, by arrival. `loose` are the frames outside any observation.
std::string NightLog(const std::vector<std::shared_ptr<ObservationHost>>& hosts,
                     const std::vector<FrameView>& loose);

}  // namespace nightjar::web
