#include "server/web/troubles.h"

#include <fmt/core.h>

#include <algorithm>

namespace nightjar::web {

std::vector<std::string> TroublesOf(const ObservationView& view, std::span<const FrameView> latest) {
  constexpr double kCloudy = 0.7, kBlurred = 1.5, kTrailed = 0.25;
  std::vector<std::string> troubles;
  const auto say = [&](std::string trouble) {
    if (std::find(troubles.begin(), troubles.end(), trouble) == troubles.end())
      troubles.push_back(std::move(trouble));
  };
  const auto lost = [](const FrameView& frame) {
    const FrameStatus status = frame.result.status;
    return !frame.result.excluded && (status == FrameStatus::kRejected || status == FrameStatus::kFailed);
  };
  const auto run =
      static_cast<std::size_t>(std::find_if_not(latest.rbegin(), latest.rend(), lost) - latest.rbegin());
  if (run > 0) {
    const FrameResult& last = latest.back().result;
    const char* fate = last.status == FrameStatus::kFailed ? "not reduced" : "rejected";
    say(run == 1 ? fmt::format("The last frame was {}: {}", fate, last.reason)
                 : fmt::format("The last {}{} frames were {}: {}", run,
                               run == kTroubleFrames ? " or more" : "", fate, last.reason));
  } else if (!latest.empty() && !latest.back().result.excluded) {
    const Quality& now = latest.back().result.quality;
    if (now.transparency < kCloudy)
      say(fmt::format("Cloud: the last frame got {:.0f}% of the light.", 100 * now.transparency));
    if (now.fwhm > kBlurred * view.stack.fwhm) {
      say(fmt::format("Seeing or focus: stars are {:.1f} px wide, against {:.1f} px in the stack.", now.fwhm,
                      view.stack.fwhm));
    }
    if (now.ellipticity > kTrailed)
      say(fmt::format("Stars are elongated (ellipticity {:.2f}).", now.ellipticity));
  }
  if (view.state == ObservationState::kFinished && view.products.empty())
    say("Finishing gave no stack, since every frame is excluded or unusable.");
  for (const std::string& warning : view.stack.warnings) say(warning);
  return troubles;
}

const char* OutcomeOf(const FrameResult& result) {
  // In the order of FrameStatus.
  constexpr std::array kNames = {"stacked", "calibration", "rejected", "failed", "pending"};
  return result.excluded ? "excluded" : kNames[static_cast<std::size_t>(result.status)];
}

}  // namespace nightjar::web
