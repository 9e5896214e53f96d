// The steps that are timed.
#pragma once

#include <array>

namespace nightjar {

enum class Step { kUpload, kCalibrate, kSky, kCosmicRays, kRegister, kReject, kDrizzle, kDownload };

// In the enum's order. They name metrics, timings and profiler ranges.
inline constexpr std::array kStepNames = {"upload",   "calibrate", "sky",     "cosmic_rays",
                                          "register", "reject",    "drizzle", "download"};

// Indexed by Step.
using StepSeconds = std::array<double, kStepNames.size()>;

}  // namespace nightjar
