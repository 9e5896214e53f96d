#include "pipeline/calibration/light_path.h"

#include <fmt/core.h>

#include <cmath>

#include "absl/strings/match.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

bool TelescopeNamesDiffer(const FrameInfo& a, const FrameInfo& b) {
  return !a.telescope.empty() && !b.telescope.empty() && !absl::EqualsIgnoreCase(a.telescope, b.telescope);
}

// Capture programs correct it by a percent or two after a plate solution; a reducer changes it by ten or
// more.
bool FocalLengthsDiffer(const FrameInfo& a, const FrameInfo& b) {
  return a.focal_length && b.focal_length && std::abs(std::log(*a.focal_length / *b.focal_length)) > 0.06;
}

}  // namespace

FilterMatch MatchFilters(const FrameInfo& a, const FrameInfo& b) {
  const std::string &first = FilterNameOf(a), &second = FilterNameOf(b);
  if (IsSameFilter(first, second)) return FilterMatch::kSame;
  if (absl::EqualsIgnoreCase(first, second)) return FilterMatch::kButForCase;
  // A card that only may be the filter's could hold a slot's number where the other has a name.
  const bool comparable = !first.empty() && !second.empty() && a.filter.empty() == b.filter.empty();
  return comparable ? FilterMatch::kOther : FilterMatch::kUnknown;
}

bool TelescopesDiffer(const FrameInfo& a, const FrameInfo& b) {
  return TelescopeNamesDiffer(a, b) || FocalLengthsDiffer(a, b);
}

double RotatorTurn(const FrameInfo& a, const FrameInfo& b) {
  constexpr double kHarmlessDegrees = 5;
  if (!a.rotator_angle || !b.rotator_angle) return 0;
  const double turn = std::abs(std::remainder(*a.rotator_angle - *b.rotator_angle, 360));
  return turn > kHarmlessDegrees ? turn : 0;
}

std::vector<std::string> LightPathDoubts(const FrameInfo& flat, const FrameInfo& frame, bool named) {
  std::vector<std::string> doubts;
  const std::string &theirs = FilterNameOf(flat), &ours = FilterNameOf(frame);
  const FilterMatch match = MatchFilters(flat, frame);
  if (match == FilterMatch::kOther) {
    doubts.push_back(fmt::format("the flat has filter {}, but the frame has {}", theirs, ours));
  } else if (match == FilterMatch::kButForCase) {
    doubts.push_back(fmt::format(
        "the flat has filter {0}, but the frame has {1}: if those are two filters, take flats in {1}", theirs,
        ours));
  } else if (match == FilterMatch::kUnknown && !named) {
    doubts.push_back(
        flat.filter.empty() && !ours.empty()
            ? fmt::format("the flat names no filter, and is used for filter {} on trust: give its frames a "
                          "FILTER card, or name them with --flat",
                          ours)
            : fmt::format("the frame names no filter, and gets the flat of filter {} on trust: give it a "
                          "FILTER card, or name its flats with --flat",
                          theirs));
  }
  if (TelescopeNamesDiffer(flat, frame)) {
    doubts.push_back(
        fmt::format("the flat is of telescope {}, but the frame is of {}: take flats through that one",
                    flat.telescope, frame.telescope));
  } else if (FocalLengthsDiffer(flat, frame)) {
    doubts.push_back(
        fmt::format("the flat has a focal length of {:.0f} mm, but the frame has {:.0f} mm: take flats with "
                    "the same optics",
                    flat.focal_length.value_or(0), frame.focal_length.value_or(0)));
  }
  // Without the frame's own angle, which on an alt-azimuth mount would make a new warning for each frame.
  if (RotatorTurn(flat, frame) > 0) {
    doubts.push_back(
        fmt::format("the flat has a rotator angle of {:.0f} degrees, and the frame another: if the "
                    "vignetting is off centre, take flats at the frame's angle",
                    flat.rotator_angle.value_or(0)));
  }
  return doubts;
}

}  // namespace nightjar
