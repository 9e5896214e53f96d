#include "pipeline/geometry/polynomial_fit.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <vector>

namespace nightjar {
namespace {

constexpr int kDegrees = Distortion::kMaxOrder + 1;
using Series = std::array<double, kDegrees>;
using Square = std::array<Series, kDegrees>;

// Chebyshev polynomials are orthogonal over their own nodes, so the fit needs no system of equations.
struct Basis {
  std::vector<double> nodes;
  std::vector<Series> analysis;  // [node][degree]: from values to a Chebyshev series
  Square monomials = {};         // [power][degree]: from that to a power series

  explicit Basis(int count) : nodes(count), analysis(count) {
    for (int node = 0; node < count; ++node) {
      const double angle = std::numbers::pi * (node + 0.5) / count;
      nodes[node] = std::cos(angle);
      for (int degree = 0; degree < kDegrees; ++degree)
        analysis[node][degree] = std::cos(degree * angle) * (degree == 0 ? 1 : 2) / count;
    }
    monomials[0][0] = monomials[1][1] = 1;
    for (int degree = 2; degree < kDegrees; ++degree) {
      for (int power = 0; power <= degree; ++power) {
        monomials[power][degree] =
            (power > 0 ? 2 * monomials[power - 1][degree - 1] : 0) - monomials[power][degree - 2];
      }
    }
  }
};

// Applies `matrix` along both axes.
Square Transform(const Square& matrix, Square values) {
  for (int pass = 0; pass < 2; ++pass) {
    Square turned = {};
    for (int i = 0; i < kDegrees; ++i) {
      for (int j = 0; j < kDegrees; ++j) {
        for (int k = 0; k < kDegrees; ++k) turned[j][i] += matrix[i][k] * values[k][j];
      }
    }
    values = turned;
  }
  return values;
}

// Over the pixels within `reach` of `centre` in x and y. The misfit is sought at `checks` points a side.
DistortionFit FitOver(const std::function<Point(Point)>& ideal, Point centre, Point reach, const Basis& basis,
                      int checks) {
  DistortionFit fit;
  Distortion& distortion = fit.distortion;
  distortion.origin = centre;
  const auto pixel_at = [&](double u, double v) {
    return Point{centre.x + u * reach.x, centre.y + v * reach.y};
  };
  Square x = {}, y = {};
  for (std::size_t i = 0; i < basis.nodes.size(); ++i) {
    Series column_x = {}, column_y = {};
    for (std::size_t j = 0; j < basis.nodes.size(); ++j) {
      const Point pixel = pixel_at(basis.nodes[i], basis.nodes[j]), moved = ideal(pixel);
      for (int q = 0; q < kDegrees; ++q) {
        column_x[q] += basis.analysis[j][q] * (moved.x - pixel.x);
        column_y[q] += basis.analysis[j][q] * (moved.y - pixel.y);
      }
    }
    for (int p = 0; p < kDegrees; ++p) {
      for (int q = 0; q < kDegrees; ++q) {
        x[p][q] += basis.analysis[i][p] * column_x[q];
        y[p][q] += basis.analysis[i][p] * column_y[q];
      }
    }
  }

  for (int p = 0; p < kDegrees; ++p) {
    for (int q = 0; p + q < kDegrees; ++q) {
      if (std::hypot(x[p][q], y[p][q]) > 1e-5) distortion.order = std::max(distortion.order, p + q);
    }
  }
  for (int p = 0; p < kDegrees; ++p) {
    for (int q = std::max(distortion.order + 1 - p, 0); q < kDegrees; ++q) x[p][q] = y[p][q] = 0;
  }
  x = Transform(basis.monomials, x);
  y = Transform(basis.monomials, y);
  for (int p = 0; p <= distortion.order; ++p) {
    for (int q = 0; p + q <= distortion.order; ++q) {
      const double scale = std::pow(distortion.unit / reach.x, p) * std::pow(distortion.unit / reach.y, q);
      distortion.x[Distortion::Term(p, q)] = x[p][q] * scale;
      distortion.y[Distortion::Term(p, q)] = y[p][q] * scale;
    }
  }
  for (int i = 0; i < checks; ++i) {
    for (int j = 0; j < checks; ++j) {
      const Point pixel = pixel_at(2.0 * i / (checks - 1) - 1, 2.0 * j / (checks - 1) - 1);
      const Point wanted = ideal(pixel), got = distortion(pixel);
      const double miss = std::hypot(wanted.x - got.x, wanted.y - got.y);
      if (std::isnan(miss) || miss > fit.misfit) fit.misfit = miss;
    }
  }
  return fit;
}

double Binomial(int n, int k) {
  double value = 1;
  for (int i = 1; i <= k; ++i) value = value * (n - k + i) / i;
  return value;
}

}  // namespace

DistortionFit FitDistortion(const std::function<Point(Point)>& ideal, int width, int height) {
  static const Basis basis(kDegrees);
  return FitOver(ideal, {(width - 1) / 2.0, (height - 1) / 2.0}, {width / 2.0, height / 2.0}, basis, 3);
}

DistortionFit FitTabulatedDistortion(const std::function<Point(Point)>& ideal, int width, int height,
                                     int nodes) {
  const Point centre{(width - 1) / 2.0, (height - 1) / 2.0};
  nodes = std::max(nodes, kDegrees);
  return FitOver(ideal, centre, {std::max(centre.x, 0.5), std::max(centre.y, 0.5)}, Basis(nodes), nodes);
}

Distortion Recentred(const Distortion& distortion, Point origin) {
  const double du = (origin.x - distortion.origin.x) / distortion.unit;
  const double dv = (origin.y - distortion.origin.y) / distortion.unit;
  Distortion moved{.order = distortion.order, .origin = origin, .unit = distortion.unit};
  for (int p = 0; p <= moved.order; ++p) {
    for (int q = 0; p + q <= moved.order; ++q) {
      for (int i = 0; i <= p; ++i) {
        for (int j = 0; j <= q; ++j) {
          const double share = Binomial(p, i) * Binomial(q, j) * std::pow(du, p - i) * std::pow(dv, q - j);
          moved.x[Distortion::Term(i, j)] += share * distortion.x[Distortion::Term(p, q)];
          moved.y[Distortion::Term(i, j)] += share * distortion.y[Distortion::Term(p, q)];
        }
      }
    }
  }
  return moved;
}

}  // namespace nightjar
