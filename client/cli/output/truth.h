#pragma once

#include <string>
#include <vector>

#include "client/cli/simulator/night.h"
#include "client/cli/simulator/spectral_night.h"

namespace nightjar::cli {

// What a simulated night really holds, as docs/command.md describes it.
std::string TruthJson(const std::vector<simulator::Night>& detectors);
std::string TruthJson(const simulator::SpectralNight& night);

}  // namespace nightjar::cli
