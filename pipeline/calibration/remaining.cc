#include "pipeline/calibration/remaining.h"

#include <fmt/core.h>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

void DropWarningsOf(std::string_view master, CalibrationChoice& choice) {
  std::erase_if(choice.warnings, [&](const std::string& warning) { return Contains(warning, master); });
}

void DropApplied(const AppliedCalibration& applied, CalibrationChoice& choice) {
  if (applied.flat) {
    choice.flat = nullptr;
    DropWarningsOf("flat", choice);
  }
  if (applied.dark) {
    choice.dark = choice.lamp_off = nullptr;
    DropWarningsOf("dark", choice);
  }
  if (!applied.bias) return;
  choice.linearity = choice.lamp_off = nullptr;
  DropWarningsOf("bias", choice);
  // The bias is still needed to take it out of a dark.
  const CalibrationGroup* const dark = choice.dark;
  if (!dark || dark->info().applied.bias) {
    choice.bias = nullptr;
  } else if (!choice.bias && !dark->info().is_master) {
    choice.warnings.push_back(fmt::format(
        "the {} is not used: it holds the bias, which the frame has lost; add biases", dark->Name()));
    choice.dark = nullptr;
  }
}

// A frame that was converted to another unit has been processed, unlike calibration frames in ADU.
void DropOtherUnits(const FrameInfo& frame, CalibrationChoice& choice) {
  const auto electrons = [](const FrameInfo& info) { return info.unit.starts_with("electron"); };
  for (const CalibrationGroup** group : {&choice.bias, &choice.dark, &choice.flat}) {
    if (!*group) continue;
    const FrameInfo& info = (*group)->info();
    const bool less_processed = !frame.unit.empty() && info.unit.empty();
    const bool misfit = group == &choice.flat ? less_processed && !info.is_master && !frame.applied.dark
                                              : less_processed || electrons(info) != electrons(frame);
    if (!misfit) continue;
    const auto unit = [](const FrameInfo& of) { return of.unit.empty() ? std::string("adu") : of.unit; };
    choice.warnings.push_back(fmt::format(
        "the {} is not used: it is in {} and the frame in {} (BUNIT), so one of them has been processed; a "
        "profile's values.calibrated says what the frame has had",
        (*group)->Name(), unit(info), unit(frame)));
    *group = nullptr;
  }
}

}  // namespace

CalibrationChoice Remaining(CalibrationChoice choice, const FrameInfo& frame) {
  DropApplied(frame.applied, choice);
  DropOtherUnits(frame, choice);
  if (choice.dark && choice.dark->info().applied.bias && !choice.bias && !frame.applied.bias) {
    DropWarningsOf("no bias with which to scale", choice);
    choice.warnings.emplace_back(
        "no bias, and the dark has had its own subtracted: the frame keeps its bias");
  }
  return choice;
}

}  // namespace nightjar
