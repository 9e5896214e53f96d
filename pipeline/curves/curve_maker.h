// From photometry to light curves. docs/light-curves.md describes the method.
#pragma once

#include <string>
#include <vector>

#include "pipeline/curves/references.h"

namespace nightjar::curves {

struct CurvePoint {
  double relative = NAN, error = NAN;
  int flags = 0;  // of point_flag
};

struct Comparison {
  std::size_t star;  // in the photometry
  double weight;     // they sum to 1
};

struct Curve {
  int aperture = 0;
  double radius = NAN;  // input pixels, in the median seeing
  double level = NAN;   // ADU/s in the aperture, in a typical frame: what `relative` is relative to
  std::vector<CurvePoint> points;  // one for each frame
  std::vector<Comparison> comparisons;
  double scatter = NAN;        // of the good points
  double red_noise = NAN;      // the part of an error that changes slowly, and so does not average down
  double contamination = NAN;  // the neighbours' light in the aperture, over the star's
};

class CurveMaker {
 public:
  // Its cost, and that of each curve, is in proportion to the frames. `photometry` must outlive it.
  explicit CurveMaker(const Photometry& photometry);

  Curve CurveOf(std::size_t star) const;
  // What is doubtful about the curves, including the photometry's own warnings.
  std::vector<std::string> Warnings() const;

 private:
  // A star against its comparison stars.
  struct Compared {
    Series light;  // flagged points too
    Scatter scatter;
    std::vector<Comparison> comparisons;
  };

  // Against all the steady stars.
  Scatter ScatterIn(std::size_t star, int aperture) const;
  int ChooseAperture(std::size_t star) const;
  // They are numbered as the references are.
  std::vector<Comparison> ChooseComparisons(std::size_t star, int aperture, double reach) const;
  Compared CompareStar(std::size_t star, int aperture, double reach) const;
  double ChooseReach() const;
  double ContaminationOf(std::size_t star, int aperture, const MeasuredFrame* seeing) const;
  // Relative: how the neighbours' light changes with the seeing.
  double BlendingVariance(std::size_t star, int aperture) const;
  // The same for a frame that is much softer than the rest, as a trailed one is; otherwise 0.
  double BlendingVarianceIn(const MeasuredFrame& frame, std::size_t star, int aperture) const;
  double ExcessOf(std::size_t star, int aperture, const Scatter& scatter) const;

  const Photometry& photometry_;
  References references_;
  bool user_chose_ = false;  // the comparison stars
  // Frames at the median seeing, and a sigma to each side. Null when none was measured.
  const MeasuredFrame *sharp_ = nullptr, *median_ = nullptr, *soft_ = nullptr;
  double reach_ = INFINITY;  // stack pixels beyond which a comparison star loses weight
};

}  // namespace nightjar::curves
