// A candidate in the single frames: whether it is in more than one, and whether it moves.
#pragma once

#include <span>
#include <vector>

#include "pipeline/difference/candidates.h"
#include "pipeline/results/results.h"
#include "pipeline/steps/reduction.h"

namespace nightjar::difference {

// One place in one frame, less the template.
struct Sighting {
  double mjd = NAN;  // of the middle of the exposure
  Flux flux;         // at the place, as under a clear sky; NaN if the frame does not show it
  // The highest peak within four FWHM, in the pixels of the subtraction. NaN when there is no clear one.
  Point peak{NAN, NAN};
  double peak_error = NAN;  // px on each axis
  Flux peak_flux;
  double template_flux = NAN;  // what the measurement of `flux` finds in the template
  double off_centre = NAN;     // px from the place to a point source that would give the slope of `flux`
  bool whole = false;          // the frame has every pixel within a FWHM of the place
};

// One for each place. `result` is the frame's, and `to_pixels` takes its stack coordinates to the pixels of
// the subtraction. Waits for the device.
std::vector<Sighting> LookInFrame(Backend& backend, const Subtraction& subtraction, const Reduction& frame,
                                  const FrameResult& result, const Affine& to_pixels,
                                  std::span<const Point> places);

// The pictures of those places in the one frame, whose seeing the template does not quite match.
std::vector<Cutouts> CutOutOfFrame(Backend& backend, const Subtraction& subtraction, const Reduction& frame,
                                   const FrameResult& result, const Affine& to_pixels,
                                   std::span<const Point> places);

// The frame's own pixel at a place. The arguments are as above.
Point OnDetector(const Reduction& frame, const FrameResult& result, const Affine& to_pixels, Point place);

// Pixels on each axis, for a peak of that flux in one frame.
double PeakErrorOf(const Match& match, Flux flux);

// Whether the frames could change what is thought of it.
bool IsWorthALook(const Candidate& candidate);

// Sets the candidate's `frames`, `moving`, `motion` and `weed` from all of the stack's frames.
void JudgeByFrames(const Match& match, std::span<const Sighting> sightings, Candidate& candidate);

}  // namespace nightjar::difference
