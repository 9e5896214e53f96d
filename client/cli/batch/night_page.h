#pragma once

#include <string>

#include "client/cli/batch/report.h"

namespace nightjar::cli {

// One HTML page that needs no other file: each stack's picture, verdict and calibrations, the conditions
// against time, and what was left out. It reads the stacks from their files.
std::string NightPage(const Report& report);

}  // namespace nightjar::cli
