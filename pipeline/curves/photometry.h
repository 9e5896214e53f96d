// What has been measured for light curves: a list of stars, and their light in each frame.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/curves/first_frame.h"
#include "pipeline/frame/frame.h"
#include "pipeline/kernels/apertures.h"

namespace nightjar::curves {

// Of the apertures, in units of a frame's FWHM: from the best for a faint star to one that hardly feels the
// seeing.
inline constexpr std::array<float, kApertures> kRadii = {0.6f, 0.8f, 1, 1.25f, 1.6f, 2, 2.5f, 3.2f};

struct Neighbour {
  double distance;  // input pixels
  double flux;      // over that of the star beside it
};

struct TrackedStar {
  Point position;   // stack coordinates
  double flux = 0;  // ADU/s in the stack
  std::vector<Neighbour> neighbours;
  std::string name;         // of a target
  bool centre = true;       // false for one that would slide onto a neighbour, or is not seen
  bool plain = true;        // a point source that never saturates
  bool wanted = false;      // it gets a curve
  bool reference = false;   // it shows how the field behaves, and may be a comparison star
  bool comparison = false;  // the user has chosen it as one
};

struct MeasuredFrame {
  std::string id, name;
  std::optional<absl::Time> middle;
  double exposure = NAN;  // seconds
  std::optional<Site> site;
  std::optional<SkyPosition> pointing;
  std::optional<double> airmass;  // the header's
  bool stacked = false;
  bool flat_fielded = false;
  double fwhm = NAN;  // pixels, along any trail
  std::array<float, kApertures> radii = {};
  // One for each star. Null for a frame whose place is not known.
  std::shared_ptr<const std::vector<ApertureSums>> sums;
};

// Copies share the sums.
struct Photometry {
  std::vector<TrackedStar> stars;
  std::vector<MeasuredFrame> frames;  // by time
  int apertures = kApertures;
  Size detector;
  FirstFrame first_frame;
  double output_scale = 1;  // input pixels in a stack's pixel
  std::vector<std::string> warnings;
};

// The bits of a point's flags. 0 is good.
namespace point_flag {

inline constexpr int kAbsent = 1;        // the frame does not hold the whole aperture, or has no place
inline constexpr int kSaturated = 2;     // a pixel of the aperture is, or nearly
inline constexpr int kTainted = 4;       // bad pixels or a cosmic ray on the star, or an afterimage
inline constexpr int kNoComparison = 8;  // the frame shows none of its comparison stars
inline constexpr int kUndetected = 16;   // too faint, over all frames, for a flux to be relative to
inline constexpr int kBlended = 32;      // its neighbours give most of the light in the aperture

}  // namespace point_flag

inline int FlagsOf(const MeasuredFrame& frame, std::size_t star, int aperture) {
  if (!frame.sums) return point_flag::kAbsent;
  const ApertureSums& sums = (*frame.sums)[star];
  const auto has = [&](int bits, int flag) { return (bits >> aperture & 1) != 0 ? flag : 0; };
  return has(sums.incomplete, point_flag::kAbsent) | has(sums.saturated, point_flag::kSaturated) |
         has(sums.tainted, point_flag::kTainted);
}

// One star's light, by frame. NaN where there is none.
struct Series {
  std::vector<double> flux, variance;
};

}  // namespace nightjar::curves
