// From detector pixels to a stack: first the optics' distortion, then the frame's placement.
// All positions are zero-based pixels of the trimmed frame.
#pragma once

#include <cmath>

#include "pipeline/base/host_device.h"

namespace nightjar {

struct Point {
  double x = 0, y = 0;
};

// ideal = pixel + sum of c u^p v^q, with (u, v) = (pixel - origin) / unit. The default is no distortion.
struct Distortion {
  static constexpr int kMaxOrder = 9;
  static constexpr int kMaxTerms = (kMaxOrder + 1) * (kMaxOrder + 2) / 2;

  // Where the coefficient of u^p v^q is. Terms run 1, u, v, u^2, uv, v^2, ...
  static constexpr int Term(int p, int q) { return (p + q) * (p + q + 1) / 2 + q; }

  int order = 0;
  Point origin;
  double unit = 1024;        // pixels; keeps high powers near 1
  double x[kMaxTerms] = {};  // pixels
  double y[kMaxTerms] = {};

  NIGHTJAR_HD Point operator()(Point pixel) const {
    const double u = (pixel.x - origin.x) / unit, v = (pixel.y - origin.y) / unit;
    Point sum;
    for (int p = order; p >= 0; --p) {
      Point row;
      for (int q = order - p; q >= 0; --q) row = {row.x * v + x[Term(p, q)], row.y * v + y[Term(p, q)]};
      sum = {sum.x * u + row.x, sum.y * u + row.y};
    }
    return {pixel.x + sum.x, pixel.y + sum.y};
  }
};

// (x, y) -> (xx x + xy y + dx, yx x + yy y + dy). The default is the identity.
struct Affine {
  double xx = 1, xy = 0, dx = 0;
  double yx = 0, yy = 1, dy = 0;

  static constexpr Affine Shift(double dx, double dy) { return {1, 0, dx, 0, 1, dy}; }

  constexpr Point operator()(Point p) const { return {xx * p.x + xy * p.y + dx, yx * p.x + yy * p.y + dy}; }
  constexpr double determinant() const { return xx * yy - xy * yx; }
  double radians() const { return std::atan2(yx - xy, xx + yy); }

  // First `inner`, then this.
  constexpr Affine After(const Affine& inner) const {
    const Point origin = (*this)({inner.dx, inner.dy});
    return {xx * inner.xx + xy * inner.yx, xx * inner.xy + xy * inner.yy, origin.x,
            yx * inner.xx + yy * inner.yx, yx * inner.xy + yy * inner.yy, origin.y};
  }

  constexpr Affine Inverse() const {
    const double d = determinant();
    return {yy / d, -xy / d, (xy * dy - yy * dx) / d, -yx / d, xx / d, (yx * dx - xx * dy) / d};
  }

  bool operator==(const Affine&) const = default;
};

}  // namespace nightjar
