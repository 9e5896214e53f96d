#include "pipeline/registration/crowds.h"

#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>
#include <vector>

#include "pipeline/geometry/measures.h"
#include "pipeline/registration/chance.h"

namespace nightjar {
namespace {

constexpr int kLeastCrowd = 20;
constexpr int kCorners = 4;     // the neighbours with which a star makes triangles
constexpr int kWitnesses = 16;  // the neighbours that must bear a pair of triangles out
constexpr int kSeeds = 64, kMostGrown = 24, kMostFitted = 200;

using Vector = std::complex<double>;

// A star and two of its neighbours, whatever their place and rotation.
struct Triangle {
  double length;  // from the star to the further neighbour
  Vector nearer;  // the other one, with the further along +x
  Vector apex, direction;
};

Vector VectorOf(const Star& star) {
  return {star.position.x, star.position.y};
}

// The `count` stars nearest to `star`, the nearest first. The list has more than that.
std::vector<const Star*> NeighboursOf(const StarReference& stars, const Star& star, int count) {
  const double area_each =
      static_cast<double>(stars.frame().area()) / static_cast<double>(stars.catalogue().stars.size());
  std::vector<const Star*> near;
  for (double radius = std::sqrt(2 * count * area_each / std::numbers::pi); std::ssize(near) <= count;
       radius *= 2)
    near = stars.Within(star.position, radius);
  std::erase(near, &star);
  const auto rank = [&](const Star* other) {
    return std::pair(std::norm(VectorOf(*other) - VectorOf(star)), other);
  };
  std::partial_sort(near.begin(), near.begin() + count, near.end(),
                    [&](const Star* a, const Star* b) { return rank(a) < rank(b); });
  near.resize(count);
  return near;
}

void AddTriangles(const Star& star, const std::vector<const Star*>& neighbours, std::vector<Triangle>& all) {
  const Vector apex = VectorOf(star);
  for (int far = 1; far < kCorners; ++far) {
    const Vector side = VectorOf(*neighbours[far]) - apex;
    const double length = std::abs(side);
    for (int near = 0; near < far && length > 0; ++near)
      all.push_back(
          {length, (VectorOf(*neighbours[near]) - apex) * std::conj(side) / length, apex, side / length});
  }
}

Affine Overlay(const Triangle& from, const Triangle& to) {
  const Vector turn = to.direction * std::conj(from.direction), shift = to.apex - turn * from.apex;
  return {turn.real(), -turn.imag(), shift.real(), turn.imag(), turn.real(), shift.imag()};
}

// At most kMostFitted of the first `count`, taken all over that range and in no order. Stars chosen as the
// brightest of a crowd would be so by noise, and would falsify the transparency.
StarList SampleOf(const StarList& list, const std::vector<int>& order, std::size_t count) {
  StarList sample{.least_height = list.least_height, .fwhm = list.fwhm, .has_halo = list.has_halo};
  std::size_t stride = count * 5 / 13 + 1;
  while (std::gcd(stride, count) != 1) ++stride;
  for (std::size_t k = 0; k < std::min<std::size_t>(count, kMostFitted); ++k)
    sample.stars.push_back(list.stars[order[k * stride % count]]);
  return sample;
}

// A small triangle gives the rotation only roughly, so the fit widens from it by steps.
std::optional<StarMatch> GrowFrom(const Star& seed, const StarReference& reference, const StarList& subject,
                                  const Affine& start, double trials) {
  std::vector<int> outwards(subject.stars.size());
  std::iota(outwards.begin(), outwards.end(), 0);
  std::ranges::stable_sort(outwards, {},
                           [&](int k) { return std::norm(VectorOf(subject.stars[k]) - VectorOf(seed)); });
  StarMatch match{start};
  for (std::size_t count = kWitnesses; count < outwards.size(); count *= 4)
    match = reference.Refine(SampleOf(subject, outwards, count), match.transform);
  const StarList sample = SampleOf(subject, outwards, outwards.size());
  match = reference.Refine(sample, match.transform);
  const bool proven = 3 * match.confirmed >= match.overlapping &&
                      IsBeyondChance(reference, sample, match.transform, 3, trials);
  return proven ? std::optional(match) : std::nullopt;
}

}  // namespace

std::optional<StarMatch> MatchCrowd(const StarReference& reference, const StarList& subject) {
  const std::vector<Star>& theirs = reference.catalogue().stars;
  if (std::min(std::ssize(theirs), std::ssize(subject.stars)) < kLeastCrowd) return std::nullopt;
  std::vector<Triangle> known;
  for (const Star& star : theirs) AddTriangles(star, NeighboursOf(reference, star, kCorners), known);
  std::ranges::stable_sort(known, {}, &Triangle::length);

  const StarReference own(subject, reference.frame());
  const std::vector<Star>& stars = own.catalogue().stars;
  const double slack = 0.15 * reference.Tolerance(subject);  // pixels
  // The share of the witnesses that would find a star within twice that in any field.
  const double by_chance = 4 * std::numbers::pi * slack * slack * static_cast<double>(theirs.size()) /
                           static_cast<double>(reference.frame().area());
  const double least_votes = 7 + kWitnesses * by_chance;
  double trials = 0;
  int grown = 0;
  for (std::size_t k = 0; k < stars.size(); k += 1 + stars.size() / kSeeds) {
    const std::vector<const Star*> witnesses = NeighboursOf(own, stars[k], kWitnesses);
    std::vector<Triangle> triangles;
    AddTriangles(stars[k], witnesses, triangles);
    for (const Triangle& triangle : triangles) {
      for (auto other = std::ranges::lower_bound(known, triangle.length - slack, {}, &Triangle::length);
           other != known.end() && other->length < triangle.length + slack; ++other) {
        if (std::norm(other->nearer - triangle.nearer) > slack * slack) continue;
        ++trials;
        const Affine overlay = Overlay(triangle, *other);
        const auto votes = std::ranges::count_if(witnesses, [&](const Star* star) {
          return reference.Nearest(overlay(star->position), 2 * slack) != nullptr;
        });
        if (static_cast<double>(votes) < least_votes) continue;
        if (auto match = GrowFrom(stars[k], reference, subject, overlay, trials)) return match;
        if (++grown == kMostGrown) return std::nullopt;
      }
    }
  }
  return std::nullopt;
}

}  // namespace nightjar
