// Where each stacked frame looks, by the catalogue. One frame has too few stars to pin its corners down to a
// hundredth of a pixel, so all of them share one distortion.
#pragma once

#include <span>

#include "pipeline/imaging/pass.h"

namespace nightjar {

class FramePlates {
 public:
  // The records have been admitted to a layout. `max_order` is of the distortion.
  FramePlates(std::span<const SweptFrame> records, Size size, int max_order);

  // Whether any stacked frame was solved. Otherwise nothing below may be called.
  bool solved() const { return best_ != nullptr; }
  // From the frame's distortion-free pixels.
  std::function<SkyPosition(Point)> Of(const SweptFrame& record) const;

 private:
  Point Ideal(Point pixel) const;
  Wcs FitFrame(const SweptFrame& record) const;  // of the ideal pixels
  void FitCommonDistortion(std::span<const SweptFrame* const> frames, int max_order);

  astrometry::Field field_;
  const SweptFrame* best_ = nullptr;  // with the most matches
  Wcs best_wcs_;
  // A frame that `plane_` alone would describe, as it is seen through the distortion.
  astrometry::Solution common_;
  Wcs plane_;
};

}  // namespace nightjar
