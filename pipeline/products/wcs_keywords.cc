#include "pipeline/products/wcs_keywords.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/geometry/polynomial_fit.h"

namespace nightjar {
namespace {

// SIP's polynomials are in whole pixels.
void AddSip(char axis, const double* coefficients, const Distortion& distortion,
            std::vector<Keyword>& keywords) {
  const int order = distortion.order;
  // Readers ignore a polynomial whose order is below 2.
  keywords.push_back({fmt::format("{}_ORDER", axis), std::int64_t{std::max(order, 2)}, ""});
  for (int i = 0; i <= order; ++i) {
    for (int j = 0; i + j <= order; ++j) {
      const double pixels = coefficients[Distortion::Term(i, j)];
      // Less is what rounding leaves of zero.
      if (std::abs(pixels) > 1e-11)
        keywords.push_back(
            {fmt::format("{}_{}_{}", axis, i, j), pixels / std::pow(distortion.unit, i + j), ""});
    }
  }
}

}  // namespace

std::vector<Keyword> WcsKeywords(const Wcs& wcs, const Distortion* distortion) {
  const Affine& matrix = wcs.to_plane;
  const Point reference = matrix.Inverse()({0, 0});
  if (!std::isfinite(reference.x + reference.y)) return {};
  const std::string suffix = distortion ? "-SIP" : "";
  std::vector<Keyword> keywords = {
      {"CTYPE1", "RA---TAN" + suffix, ""},
      {"CTYPE2", "DEC--TAN" + suffix, ""},
      {"CUNIT1", "deg", ""},
      {"CUNIT2", "deg", ""},
      {"CRPIX1", reference.x + 1, ""},
      {"CRPIX2", reference.y + 1, ""},
      {"CRVAL1", wcs.tangent_point.ra, ""},
      {"CRVAL2", wcs.tangent_point.dec, ""},
      {"CD1_1", matrix.xx, ""},
      {"CD1_2", matrix.xy, ""},
      {"CD2_1", matrix.yx, ""},
      {"CD2_2", matrix.yy, ""},
      {"LONPOLE", 180.0, ""},  // the default, except at the north pole itself
      {"RADESYS", wcs.system, ""},
  };
  if (wcs.system.starts_with("FK")) keywords.push_back({"EQUINOX", wcs.equinox, ""});
  if (distortion) {
    const Distortion sip = Recentred(*distortion, reference);
    AddSip('A', sip.x, sip, keywords);
    AddSip('B', sip.y, sip, keywords);
  }
  return keywords;
}

}  // namespace nightjar
