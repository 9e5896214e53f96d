#include "pipeline/astrometry/search.h"

#include <algorithm>

namespace nightjar::astrometry {
namespace {

// Each of the image's brightest stars makes quads with any three of its nearest brighter ones, as in a
// QuadIndex. It takes more of them, since the catalogue may lack some or rank them otherwise.
struct SearchRound {
  std::size_t stars, neighbours;
};
constexpr SearchRound kQuickRound = {60, 6}, kThoroughRound = {120, 12};

std::vector<Point> NearestBrighter(std::span<const Star> stars, std::size_t star, std::size_t most) {
  std::vector<Point> places;
  for (const Star& other : stars.first(star)) places.push_back(other.position);
  std::ranges::stable_sort(
      places, {}, [&](Point place) { return std::norm(AsComplex(place) - AsComplex(stars[star].position)); });
  places.resize(std::min(most, places.size()));
  return places;
}

// Gives `visit` the quads of a round that an `earlier` one had not, until it returns true.
template <class Visitor>
bool VisitImageQuads(std::span<const Star> stars, SearchRound round, SearchRound earlier, Visitor visit) {
  for (std::size_t star = 3; star < std::min(stars.size(), round.stars); ++star) {
    const std::vector<Point> near = NearestBrighter(stars, star, round.neighbours);
    for (std::size_t k = star < earlier.stars ? earlier.neighbours : 0; k < near.size(); ++k) {
      for (std::size_t j = 0; j < k; ++j) {
        for (std::size_t i = 0; i < j; ++i) {
          if (visit(std::array{stars[star].position, near[i], near[j], near[k]})) return true;
        }
      }
    }
  }
  return false;
}

}  // namespace

bool IsProven(const Proof& proof, std::size_t guesses) {
  constexpr double kLeastOdds = 1e6;
  constexpr std::size_t kLeastMatches = 5;
  return proof.matches.size() >= kLeastMatches &&
         proof.log_odds > std::log(kLeastOdds * static_cast<double>(guesses));
}

// Whether the guess is of a camera that can exist, and puts a fifth star of the index on one of the image's.
bool Search::IsPromising(const QuadIndex& index, const QuadIndex::Match& match, const Guess& guess) const {
  constexpr double kWidestRadius = 2;  // on the tangent plane: 127 degrees across
  const PlainCamera camera = FitPlainCamera(guess.sightings, guess.sightings[0].direction);
  if (!(camera.radians_per_pixel() * field_.radius() < kWidestRadius)) return false;
  const Complex middle = 0.5 * (AsComplex(guess.sightings[0].pixel) + AsComplex(guess.sightings[1].pixel));
  for (const std::uint32_t member : match) {
    for (const std::uint32_t other : index.stars()[member].brighter) {
      if (other >= index.stars().size() || std::ranges::count(match, other) > 0) continue;
      const Point pixel = camera.PixelOf(index.stars()[other].direction());
      if (!prover_.bright().Covers(pixel)) continue;
      if (prover_.bright().Nearest(pixel, 2 + 0.015 * std::sqrt(std::norm(AsComplex(pixel) - middle))))
        return true;
    }
  }
  return false;
}

std::optional<Proof> Search::TryQuad(const QuadIndex& index, const std::array<Point, 4>& stars) {
  constexpr double kLeastSpan = 20;  // pixels
  const std::optional<Quad> quad = QuadOf(stars);
  if (!quad || quad->span < kLeastSpan) return std::nullopt;
  // For distortion, and for the centroids. Chance matches grow as its fourth power, and with the index.
  const double tolerance = (0.004 + 1.2 / quad->span) * (index.stars().size() < 200'000 ? 2 : 1);
  for (const QuadIndex::Match& match : index.Find(*quad, tolerance)) {
    Guess guess;
    for (int k = 0; k < 4; ++k)
      guess.sightings[k] = {stars[quad->order[k]], index.stars()[match[k]].direction()};
    ++guesses_, --guesses_left_;
    if (!IsPromising(index, match, guess)) continue;
    --proofs_left_;
    if (Proof proof = prover_.Test(guess); IsProven(proof, guesses_)) return proof;
  }
  return std::nullopt;
}

std::optional<Proof> Search::Among(const QuadIndex& index, Effort effort) {
  const bool thorough = effort == Effort::kThorough;
  guesses_left_ = thorough ? 200'000 : 20'000, proofs_left_ = thorough ? 3000 : 300;
  std::optional<Proof> proof;
  const auto ends = [&](const std::array<Point, 4>& stars) {
    proof = TryQuad(index, stars);
    return proof || guesses_left_ <= 0 || proofs_left_ <= 0;
  };
  if (!VisitImageQuads(field_.stars.stars, kQuickRound, {}, ends) && thorough)
    VisitImageQuads(field_.stars.stars, kThoroughRound, kQuickRound, ends);
  return proof;
}

std::optional<Proof> Search::Near(SkyPosition centre, double radius, std::size_t stars, Effort effort) {
  QuadStars chosen;
  for (const CatalogStar& star : catalog_.Brightest(centre, radius, stars))
    chosen.Add(DirectionAt(star, field_.year), star.magnitude);
  return Among(QuadIndex(std::move(chosen)), effort);
}

std::optional<Proof> Search::Anywhere(Effort effort) {
  return Among(catalog_.quads(), effort);
}

}  // namespace nightjar::astrometry
