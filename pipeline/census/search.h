// Looks for sources in an image, and again in what their fits leave of it.
#pragma once

#include "pipeline/census/psf_fit.h"

namespace nightjar::census {

class SourceSearch {
 public:
  // Looks at the whole of the image's light. Both must outlive it.
  SourceSearch(const SkyFree& image, const PsfFit& fit);

  void LookAtResidual() { Look(image_.fittable); }

  // Of the latest look, the highest first.
  std::vector<SourcePeak> Peaks(double threshold) const;
  // What takes a pixel's relative variance to that of independent pixels, which would be as noisy over the
  // width of a star. It is measured, so it holds whatever correlation the resampling has made.
  double NoiseAt(Point place) const;
  // Of a point source that would make such a peak.
  double FluxOf(const SourcePeak& peak) const;

 private:
  struct Pass {
    int step;
    float side;
  };

  void Look(const Plane<float>& light);
  void MeasureNoise();

  const SkyFree& image_;
  const PsfFit& fit_;
  std::vector<Pass> passes_;
  double kernel_squares_ = 1;  // the sum of the squares of the smoothing's weights
  Plane<float> whole_, smooth_, weight_, contrast_;
  Image<float> noise_;  // of the contrast, by cells
};

}  // namespace nightjar::census
