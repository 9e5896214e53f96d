// What is wrong with an observation, in plain words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/views/views.h"

namespace nightjar::web {

inline constexpr std::size_t kTroubleFrames = 20;

// `latest` is the observation's last kTroubleFrames frames.
std::vector<std::string> TroublesOf(const ObservationView& view, std::span<const FrameView> latest);

// "stacked", "excluded", "rejected", "failed", "pending" or "calibration".
const char* OutcomeOf(const FrameResult& result);

}  // namespace nightjar::web
