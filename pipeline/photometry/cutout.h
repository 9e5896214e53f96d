// A piece of a stack or a frame that knows where it lies, and sums over circles in it.
#pragma once

#include <cmath>
#include <vector>

#include "pipeline/base/image.h"
#include "pipeline/geometry/transform.h"

namespace nightjar::photometry {

struct Cutout {
  Rect region;
  Image<float> pixels;  // of the region's size, or empty

  // NaN outside.
  float At(int x, int y) const {
    x -= region.x, y -= region.y;
    return x < 0 || y < 0 || x >= pixels.width || y >= pixels.height ? NAN : pixels(x, y);
  }
  // The same, but an isolated undefined pixel gets the mean of its four neighbours.
  float Patched(int x, int y) const;
};

// The smallest square of whole pixels that holds the circle.
Rect SquareAround(Point centre, double radius);

// A circle whose edge pixels count in part. Moved by whole pixels, it keeps exactly its shape.
class Aperture {
 public:
  Aperture(Point centre, double radius);

  // NaN when the circle, moved by (dx, dy), touches a hole that cannot be patched.
  double Sum(const Cutout& cutout, int dx = 0, int dy = 0) const;
  double Mean(const Cutout& cutout, int dx = 0, int dy = 0) const { return Sum(cutout, dx, dy) / area_; }
  double area() const { return area_; }

 private:
  struct Share {
    int x, y;
    float fraction;
  };
  std::vector<Share> shares_;
  double area_ = 0;
};

// Reorders `values`. NaN for none.
double MedianOf(std::vector<float>& values);

struct Background {
  double level = NAN, scatter = NAN;  // of one pixel
};

// The sky between two radii, unmoved by the stars in it.
Background RingBackground(const Cutout& cutout, Point centre, double inner, double outer);

}  // namespace nightjar::photometry
