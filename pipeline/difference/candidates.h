// The point sources of a difference, and the rules that tell the real ones from the rest.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "pipeline/difference/subtraction.h"
#include "pipeline/results/flux.h"

namespace nightjar::difference {

// Why a peak of the score is not believed. docs/transients.md states each rule.
enum class Weed {
  kNone,
  kEdge,
  kSaturated,
  kAfterimage,
  kDipole,
  kHole,
  kSharp,
  kExtended,
  kRough,
  kOneFrame,
  kDuplicate
};
// A few words, such as "dipole"; empty for kNone.
std::string_view NameOf(Weed weed);

// Squares of one size about a candidate's nearest pixel.
struct Cutouts {
  Image<float> science, matched, difference;
};

struct Candidate {
  Point position;  // tonight's zero-based pixels
  Flux flux;
  double template_flux = 0;  // ADU/s that the same measurement finds in the template
  Weed weed = Weed::kNone;
  bool saturated = false;       // tonight, so that the flux is too low
  bool moving = false;          // between the frames, or since the template
  bool only_in_frames = false;  // the stack rejected it: see strays.h and variables.h
  int frames = 0;               // that show its place; 0 until they have been judged
  Point motion{NAN, NAN};       // px an hour, when the frames show it
  Cutouts cutouts;
};

struct Search {
  std::vector<Candidate> candidates;  // the weeded ones too; the most significant first
  std::vector<std::string> warnings;
};

// Waits for the device.
Search FindCandidates(Backend& backend, const Recipe& recipe, const Subtraction& subtraction);

// Forced photometry: the flux of a point source at each place, or NaN where the difference is unknown.
// Waits for the device.
std::vector<Flux> MeasureAt(Backend& backend, const Subtraction& subtraction, std::span<const Point> places);

// The same pictures as a candidate has, for any places. Waits for the device.
std::vector<Cutouts> CutOutAt(Backend& backend, const Subtraction& subtraction,
                              std::span<const Point> places);

}  // namespace nightjar::difference
