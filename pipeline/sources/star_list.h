// The stars of one frame.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/backend/backend.h"

namespace nightjar {

struct Star {
  Point position;  // distortion-free pixels
  double error;    // pixels on each axis
  double flux;     // ADU/s
  double flux_error;
  double variance;   // px^2, of the Gaussian that fits best
  double height;     // ADU/s, as the search for peaks sees it
  bool photometric;  // unsaturated, and as compact as the others
};

struct StarList {
  std::vector<Star> stars;    // the brightest first; a bounded choice
  int count = 0;              // of all that were seen
  double least_height = NAN;  // of a star that is found half of the time
  double fwhm = NAN;          // pixels
  double ellipticity = NAN;
  double noise_area = NAN;  // pixels whose noise a fit of a star's profile sees
  bool has_halo = false;    // much of a star's light lies outside its core, as with adaptive optics
  // Set when the stars are as sharp as cosmic rays, so that `stars` may have some hits among them: the list
  // of what the cosmic-ray step had left.
  std::shared_ptr<const StarList> without_hits;
  // Pixels. Set when the typical source is wider than the few that gave `fwhm`.
  double galaxy_fwhm = NAN;

  double typical_fwhm() const { return std::fmax(fwhm, galaxy_fwhm); }
  // Whether a star of this height is too bright to be missed, or to be noise.
  bool IsClear(double height) const { return height > 3 * least_height; }
  int CountClear() const;
  // Whether most of the stars that were seen are not listed.
  bool IsPartial() const { return count > 2 * std::ssize(stars) && stars.size() >= 40; }
};

// The highest peak of each cell. `threshold` is in units of one pixel's value.
Plane<CellPeak> FindCellPeaks(Backend& backend, In<float> image, double level, double threshold);

// `image` has no sky.
Pending<MeasuredStar> StartFindingStars(Backend& backend, In<float> image, In<Flags> flags, double threshold);

// `noise` is that of an empty pixel, and `shot_variance` what each unit of light adds to its square.
// `threshold` is the one by which the stars were found.
StarList MakeStarList(const Image<MeasuredStar>& measured, const Distortion* distortion, double noise,
                      double shot_variance, double threshold);

// Nearly every star of a crowded frame, where `known` has a bounded choice. Waits for the device.
StarList FindAllStars(Backend& backend, In<float> image, const StarList& known, const Distortion* distortion,
                      double noise);

// The same where nothing is known of the stars yet, with their flags and errors. The arguments are as above.
StarList FindManyStars(Backend& backend, In<float> image, In<Flags> flags, const Distortion* distortion,
                       double noise, double shot_variance, double threshold);

}  // namespace nightjar
