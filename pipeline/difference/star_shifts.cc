#include "pipeline/difference/star_shifts.h"

#include <algorithm>

#include "pipeline/registration/matching.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

struct Miss {
  Point at, by;
};

// Of each of our stars that has a partner, against `shifts.rigid` alone.
std::vector<Miss> MissesOf(const StarList& ours, const StarReference& theirs, const StarShifts& shifts) {
  std::vector<Miss> misses;
  for (const Star& star : ours.stars) {
    const Star* partner = theirs.Nearest(shifts(star.position), theirs.Tolerance(ours));
    if (!partner || (misses.size() >= 10 && star.error > 0.04 * ours.fwhm)) continue;
    const Point expected = shifts.rigid(star.position);
    misses.push_back({star.position, {partner->position.x - expected.x, partner->position.y - expected.y}});
  }
  return misses;
}

// Gives the scatter about it, in pixels.
double FitRest(const std::vector<Miss>& misses, Distortion& rest) {
  const int terms = Distortion::Term(0, rest.order) + 1;
  std::vector<double> basis(misses.size() * terms), xs, ys;
  for (const Miss& miss : misses) {
    double* const row = &basis[xs.size() * terms];
    row[0] = 1;
    for (int degree = 1; degree <= rest.order; ++degree) {
      for (int q = 0; q < degree; ++q)
        row[Distortion::Term(degree - q, q)] =
            row[Distortion::Term(degree - q - 1, q)] * (miss.at.x - rest.origin.x) / rest.unit;
      row[Distortion::Term(0, degree)] =
          row[Distortion::Term(0, degree - 1)] * (miss.at.y - rest.origin.y) / rest.unit;
    }
    xs.push_back(miss.by.x), ys.push_back(miss.by.y);
  }
  const RobustFit x = FitRobustly(basis, terms, xs), y = FitRobustly(basis, terms, ys);
  std::ranges::copy(x.coefficients, rest.x), std::ranges::copy(y.coefficients, rest.y);
  return std::hypot(x.sigma, y.sigma) / std::sqrt(1 - terms / static_cast<double>(misses.size()));
}

// The kernel takes up what is left, so a cubic must earn its place.
void Bend(const std::vector<Miss>& misses, StarShifts& shifts) {
  if (misses.size() < 8) return;
  Point low = misses[0].at, high = low;
  for (const Miss& miss : misses) {
    low = {std::min(low.x, miss.at.x), std::min(low.y, miss.at.y)};
    high = {std::max(high.x, miss.at.x), std::max(high.y, miss.at.y)};
  }
  const double unit = std::max(high.x - low.x, high.y - low.y) / 2 + 1, margin = 0.4 * unit;
  shifts.low = {low.x - margin, low.y - margin}, shifts.high = {high.x + margin, high.y + margin};
  shifts.rest = {.order = 1, .origin = {(low.x + high.x) / 2, (low.y + high.y) / 2}, .unit = unit};
  Distortion cubic = shifts.rest;
  cubic.order = 3;
  const double scatter = FitRest(misses, shifts.rest);
  if (misses.size() >= 30 && FitRest(misses, cubic) < 0.8 * scatter) shifts.rest = cubic;
}

}  // namespace

Point StarShifts::operator()(Point pixel) const {
  const Point near{std::clamp(pixel.x, low.x, high.x), std::clamp(pixel.y, low.y, high.y)};
  const Point moved = rigid(pixel), bent = rest(near);
  return {moved.x + bent.x - near.x, moved.y + bent.y - near.y};
}

std::optional<StarShifts> FitStarShifts(const StarList& ours, const StarList& theirs, Size size) {
  if (ours.stars.empty() || theirs.stars.empty()) return std::nullopt;
  const StarReference reference(ours, size), partners(theirs, size);
  std::optional<StarMatch> match = reference.Refine(theirs, {});
  if (!IsProven(reference, theirs, *match, {})) match = MatchStars(reference, theirs, {});
  if (!match) return std::nullopt;
  StarShifts shifts{match->transform.Inverse()};
  // A cubic reaches stars in the corners that were too far off before.
  for (int round = 0; round < 3 && (round == 0 || shifts.rest.order == 3); ++round)
    Bend(MissesOf(ours, partners, shifts), shifts);
  return shifts;
}

}  // namespace nightjar::difference
