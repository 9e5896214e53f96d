// The part of a template that lies near a field, made ready once for every subtraction.
#pragma once

#include "pipeline/detector/detector.h"
#include "pipeline/frame/frame.h"
#include "pipeline/sources/star_list.h"

namespace nightjar::difference {

struct TemplatePart {
  Rect region;  // of the template's pixels
  int bin = 1;  // each of the part's pixels is the mean of so many a side

  FramePlanes planes;   // without the sky, and in a unit of their own; the variance may be null
  Image<float> pixels;  // planes.science, on the host
  // For a template without a variance. The second is 0 when the header has no true gain.
  double sky_variance = 0, shot_variance = 0;
  StarList stars;  // in the part's pixels

  Affine to_template() const {
    const double step = bin, middle = 0.5 * (bin - 1);
    return {step, 0, region.x + middle, 0, step, region.y + middle};
  }

  // The most by which a pixel within `radius` stands out as no star of this template can, or else 0.
  double HitNear(Point place, double radius) const;
};

// `region` lies within the template, and holds at least one bin. Waits for the device.
TemplatePart PrepareTemplatePart(Backend& backend, const RawFrame& raw, Rect region, int bin);

}  // namespace nightjar::difference
