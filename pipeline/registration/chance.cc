#include "pipeline/registration/chance.h"

#include <algorithm>
#include <numbers>
#include <vector>

#include "pipeline/geometry/measures.h"

namespace nightjar {
namespace {

constexpr double kGreatestChance = 1e-4;

// Stars in a square pixel, over the part of the frame that they fill.
double MeanDensity(const StarReference& reference) {
  const std::vector<Star>& stars = reference.catalogue().stars;
  const auto count = static_cast<double>(stars.size());
  Point centre;
  for (const Star& star : stars) centre.x += star.position.x / count, centre.y += star.position.y / count;
  double spread = 0;
  for (const Star& star : stars)
    spread += std::pow(star.position.x - centre.x, 2) + std::pow(star.position.y - centre.y, 2);
  // Within a square, the mean of r^2 is a sixth of the area.
  return count / std::min(6 * spread / (count - 1), static_cast<double>(reference.frame().area()));
}

// The same about `place`, apart from its partner. In a cluster that is far above the mean.
double DensityAbout(const StarReference& reference, Point place, const Star* partner) {
  const std::vector<Star>& stars = reference.catalogue().stars;
  const double near_area = static_cast<double>(reference.frame().area()) / 50,
               radius2 = near_area / std::numbers::pi;
  const auto near = std::count_if(stars.begin(), stars.end(), [&](const Star& star) {
    const double dx = star.position.x - place.x, dy = star.position.y - place.y;
    return dx * dx + dy * dy < radius2 && &star != partner;
  });
  return static_cast<double>(near) / near_area;
}

// An upper bound on the chance of `hits` or more in `throws`.
double ChanceOfHits(int hits, int throws, double each) {
  double chance = 1;
  for (int k = 0; k < hits; ++k) chance *= each * (throws - k) / (k + 1);
  return chance;
}

bool IsWithinFactor(double ratio, double factor) {
  return ratio < factor && ratio * factor > 1;
}

}  // namespace

bool IsBeyondChance(const StarReference& reference, const StarList& subject, const Affine& transform,
                    int free_stars, double trials) {
  const double tolerance = reference.Tolerance(subject);
  if (reference.catalogue().stars.size() < 2) return false;
  const double least_density = 2 * MeanDensity(reference);  // twice, since stars crowd on every scale
  std::vector<const Star*> partners;
  std::vector<double> misses;
  double density = 0;
  int voters = 0;
  for (const Star& star : subject.stars) {
    const Point moved = transform(star.position);
    const Star* partner = reference.Nearest(moved, tolerance);
    if (!partner && !reference.Covers(moved)) continue;
    if (partner && std::ranges::count(partners, partner) == 0)
      partners.push_back(partner), misses.push_back(Distance(moved, partner->position));
    density += std::max(least_density, DensityAbout(reference, moved, partner));
    if (++voters == kVoters) break;
  }
  const auto matched = static_cast<double>(misses.size());
  if (matched <= free_stars) return false;
  // The fit has brought them nearer than they were.
  const double shrinkage = std::sqrt((matched - free_stars) / matched);
  // A few stars that meet exactly prove as much as many that meet roughly, so several radii are tried.
  constexpr int kRadii = 5;
  for (int k = 0; k < kRadii; ++k) {
    const double radius = std::ldexp(tolerance, -k);
    const auto hits = std::count_if(misses.begin(), misses.end(),
                                    [&](double miss) { return k == 0 || miss < radius * shrinkage; });
    const double each = std::numbers::pi * radius * radius * density / voters;
    if (hits > free_stars &&
        kRadii * trials * ChanceOfHits(static_cast<int>(hits) - free_stars, voters - free_stars, each) <
            kGreatestChance)
      return true;
  }
  return false;
}

bool AreSameFewStars(const StarReference& reference, const StarList& subject, const Affine& transform,
                     bool expected) {
  std::vector<std::pair<const Star*, const Star*>> pairs;
  for (const Star& star : subject.stars) {
    if (const Star* partner = reference.Nearest(transform(star.position), reference.Tolerance(subject)))
      pairs.emplace_back(&star, partner);
  }
  if (pairs.empty()) return false;
  const auto [own, partner] = pairs.front();
  if (pairs.size() == 1) {
    return IsWithinFactor(own->variance / partner->variance, expected ? 9 : 4) &&
           (expected || IsWithinFactor(own->flux / partner->flux, 3));
  }
  // The fit could stretch any two stars onto any other two, but a camera keeps its scale.
  return std::any_of(pairs.begin() + 1, pairs.end(), [&, own = own, partner = partner](const auto& other) {
    const double span = Distance(own->position, other.first->position);
    const double error =
        std::hypot(std::hypot(own->error, partner->error), other.first->error, other.second->error);
    return std::abs(span - Distance(partner->position, other.second->position)) <
               0.3 + 0.002 * span + 4 * error &&
           IsWithinFactor(own->flux / partner->flux * other.second->flux / other.first->flux, 2);
  });
}

}  // namespace nightjar
