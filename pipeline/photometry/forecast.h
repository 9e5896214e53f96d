// How much longer a target needs to reach a signal-to-noise ratio, under the present sky and seeing.
#pragma once

#include <span>
#include <string>

#include "pipeline/photometry/detection.h"

namespace nightjar::photometry {

// What one frame gave to the stack.
struct FrameYield {
  double start = NAN;     // Unix seconds
  double exposure = NAN;  // seconds
  double weight = 0;      // 0 for a frame that was left out
  double fwhm = NAN;      // stack pixels
};

// Sums over the stacked frames.
struct StackYield {
  int frames = 0;
  double exposure = 0, weight = 0;
  double seeing_weight = 0, seeing_sum = 0;  // of the frames with a FWHM: weight, and weight * FWHM^2

  void Add(const FrameYield& frame);
  double fwhm() const { return std::sqrt(seeing_sum / seeing_weight); }
};

// The target, as the stack showed it at one time.
struct GrowthPoint {
  StackYield stack;
  Detection detection;
};

enum class Outlook {
  kWaiting,     // the stack has no data at the target
  kUndetected,  // too faint so far for anything but the shortest time
  kGrowing,
  kReached,
  kStalled,  // more frames of the present kind will not reach the goal
};

struct Forecast {
  Outlook outlook = Outlook::kWaiting;
  // Clock seconds, overheads included. The truth is between `shortest` and `longest` four times in five.
  // Infinite for never, and NaN for unknown.
  double time_left = NAN, shortest = NAN, longest = NAN;
  double frames_left = NAN;
  double ceiling = INFINITY;  // the ratio that the noise floor allows
  std::string message;        // all that, in a sentence
};

// The forecast reads no further back than this.
inline constexpr std::size_t kRecentFrames = 12;

// `growth` ends with the present, and `recent` with the latest frame.
Forecast Predict(std::span<const GrowthPoint> growth, std::span<const FrameYield> recent, double goal);

// Such as "45 s", "12 min" or "2 h 05 min".
std::string DurationInWords(double seconds);

}  // namespace nightjar::photometry
