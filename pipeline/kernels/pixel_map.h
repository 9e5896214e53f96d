// From a frame's pixels to a stack's.
#pragma once

#include "pipeline/geometry/transform.h"
#include "pipeline/kernels/kernel.h"

namespace nightjar {

// Where each pixel of a frame falls: a polynomial in (pixel - origin) / unit, as in Distortion.
struct MapPixels {
  float origin_x, origin_y, inverse_unit;
  float x_terms[Distortion::kMaxTerms], y_terms[Distortion::kMaxTerms];
  Out<float> to_x, to_y;

  struct Place {
    float x, y;
  };

  NIGHTJAR_HD Size extent() const { return to_x.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    Place place = At(x, y);
    to_x(x, y) = place.x, to_y(x, y) = place.y;
  }

  NIGHTJAR_HD Place At(int x, int y) const {
    const float u = (static_cast<float>(x) - origin_x) * inverse_unit,
                v = (static_cast<float>(y) - origin_y) * inverse_unit;
    float sum_x = 0, sum_y = 0;
    // The inner sums depend on the row alone, so the compiler shares them along it.
    NIGHTJAR_UNROLL
    for (int p = Distortion::kMaxOrder; p >= 0; --p) {
      float row_x = 0, row_y = 0;
      NIGHTJAR_UNROLL
      for (int q = Distortion::kMaxOrder; q >= 0; --q) {
        if (p + q > Distortion::kMaxOrder) continue;
        row_x = row_x * v + x_terms[Distortion::Term(p, q)],
        row_y = row_y * v + y_terms[Distortion::Term(p, q)];
      }
      sum_x = sum_x * u + row_x, sum_y = sum_y * u + row_y;
    }
    return {sum_x, sum_y};
  }
};

}  // namespace nightjar
