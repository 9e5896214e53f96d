#include "pipeline/census/psf.h"

#include <algorithm>
#include <numbers>

#include "pipeline/census/psf_fit.h"

namespace nightjar::census {

std::array<double, 6> PsfTermsAt(Point place, Point span) {
  const double u = std::clamp(2 * place.x / span.x - 1, -1.0, 1.0),
               v = std::clamp(2 * place.y / span.y - 1, -1.0, 1.0);
  return {1, u, v, u * u, u * v, v * v};
}

double FluxOfProfile(std::span<const float> profile, int sigmas) {
  double flux = 0;
  for (int step = 0; step < sigmas * RadialLight::kStepsInSigma; ++step)
    flux += profile[step] * (step + 1 / 3.0) + profile[step + 1] * (step + 2 / 3.0);
  return flux * std::numbers::pi / std::pow(RadialLight::kStepsInSigma, 2);
}

double Psf::CoreShare() const {
  return FluxOfProfile(profile, 6);
}

Moments Psf::MomentsAt(Point place) const {
  const std::array<double, 6> powers = PsfTermsAt(place, span);
  Moments sum{0, 0, 0};
  for (std::size_t k = 0; k < terms.size(); ++k)
    sum.xx += powers[k] * terms[k].xx, sum.xy += powers[k] * terms[k].xy, sum.yy += powers[k] * terms[k].yy;
  const double xx = std::clamp(sum.xx, least.xx, most.xx), yy = std::clamp(sum.yy, least.yy, most.yy);
  const double most_xy = 0.97 * std::sqrt(xx * yy);
  return {xx, std::clamp(std::clamp(sum.xy, least.xy, most.xy), -most_xy, most_xy), yy};
}

double Psf::LightAt(Point place, Point offset) const {
  return PointLightOf({-offset.x, -offset.y}, 1, MomentsAt(place)).Share({profile.data()}, 0, 0);
}

std::pair<double, double> AxesOf(const Moments& moments) {
  const double mean = 0.5 * (moments.xx + moments.yy), skew = 0.5 * (moments.xx - moments.yy);
  const double half = std::sqrt(skew * skew + moments.xy * moments.xy);
  return {std::sqrt(mean - half), std::sqrt(mean + half)};
}

PointLight PointLightOf(Point position, double flux, const Moments& moments) {
  const double area = moments.area(), form = std::pow(RadialLight::kStepsInSigma / area, 2);
  const auto f = [](double value) { return static_cast<float>(value); };
  return {f(position.x),
          f(position.y),
          f(flux),
          f(form * moments.yy),
          f(-form * moments.xy),
          f(form * moments.xx),
          f(1 / area),
          f(AxesOf(moments).second),
          -1};
}

}  // namespace nightjar::census
