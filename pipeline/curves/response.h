// How the sensitivity changes over the detector, as stars show it when the field drifts or turns. It is the
// vignetting where there is no flat, and a flat's own large errors where there is one.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "pipeline/curves/photometry.h"

namespace nightjar::curves {

// The exponential of a polynomial. The default is 1 everywhere.
class Response {
 public:
  Response() = default;
  Response(Size detector, std::vector<double> coefficients)
      : detector_(detector), coefficients_(std::move(coefficients)) {}

  double operator()(float x, float y) const;
  bool even() const { return coefficients_.empty(); }

 private:
  Size detector_;
  std::vector<double> coefficients_;  // of u, v, u^2, uv, v^2 and so on
};

struct FittedResponse {
  Response all;
  // For each star that was in the fit, the same without it, so that none of its own variation is taken out.
  std::map<std::size_t, Response> without;
};

struct SteadyStar {
  std::size_t star;  // in the photometry
  double variance;   // relative, of one point
};

// The order is the one that best predicts each star from the others. Even, unless one clearly helps.
FittedResponse FitResponse(const Photometry& photometry, int aperture, std::span<const SteadyStar> stars);

}  // namespace nightjar::curves
