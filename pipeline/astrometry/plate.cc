#include "pipeline/astrometry/plate.h"

#include <vector>

namespace nightjar::astrometry {
namespace {

constexpr int kHighestPlateOrder = 7;

}  // namespace

std::span<const PlateTerm> PlateTerms() {
  static const std::vector<PlateTerm> terms = [] {
    std::vector<PlateTerm> all = {{0, 0}, {1, 0}, {0, 1}, {2, 1}, {2, 0}, {1, 1},
                                  {0, 2}, {3, 0}, {1, 2}, {0, 3}, {3, 2}};
    for (int order = 4; order <= kHighestPlateOrder; ++order) {
      for (int p = order; p >= 0; --p) {
        if (order != 5 || p != 3) all.push_back({p, order - p});
      }
    }
    return all;
  }();
  return terms;
}

void EvaluateTerms(std::span<const PlateTerm> terms, Complex z, Complex* values) {
  Complex powers[kHighestPlateOrder + 1] = {1};
  for (int power = 1; power <= kHighestPlateOrder; ++power) powers[power] = powers[power - 1] * z;
  for (const PlateTerm term : terms) *values++ = powers[term.p] * std::conj(powers[term.q]);
}

PlainCamera FitPlainCamera(std::span<const Sighting> sightings, const UnitVector& tangent_point) {
  const TangentPlane plane(tangent_point);
  const auto count = static_cast<double>(sightings.size());
  Complex sky, pixel, direct, mirrored;
  double lever = 0;
  for (const Sighting& sighting : sightings) {
    const Complex from = AsComplex(plane.Project(sighting.direction)), to = AsComplex(sighting.pixel);
    sky += from, pixel += to, direct += to * std::conj(from), mirrored += to * from, lever += std::norm(from);
  }
  sky /= count, pixel /= count, lever -= count * std::norm(sky);
  direct -= count * pixel * std::conj(sky), mirrored -= count * pixel * sky;
  const double hand = std::norm(mirrored) > std::norm(direct) ? -1 : 1;
  const Complex a = (hand < 0 ? mirrored : direct) / lever,
                b = pixel - a * Complex(sky.real(), hand * sky.imag());
  return {plane, {a.real(), -hand * a.imag(), b.real(), a.imag(), hand * a.real(), b.imag()}};
}

PlainCamera FitPlainCamera(std::span<const Sighting> sightings, Point axis) {
  PlainCamera camera = FitPlainCamera(sightings, sightings.front().direction);
  for (int round = 0; round < 2; ++round) camera = FitPlainCamera(sightings, camera.DirectionOf(axis));
  return camera;
}

}  // namespace nightjar::astrometry
