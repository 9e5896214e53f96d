// Tests a guess at where a field is against the stars that had no part in making it.
//
// The catalogue's stars are taken in turn, outwards from the guess. A Kalman filter over the terms of a
// distortion predicts where each should be, and how surely. The odds are then multiplied by how much likelier
// the image is if a star is there than if its stars are strewn at random, and a star that is found teaches
// the filter. Each prediction comes before the look, so a wrong guess reaches odds of N less than once in N
// times.
#pragma once

#include <array>

#include "pipeline/astrometry/references.h"
#include "pipeline/registration/reference.h"

namespace nightjar::astrometry {

struct Guess {
  std::array<Sighting, 4> sightings;
  // Pixels, for sightings that were predicted. Without it, they are four of the image's stars.
  std::optional<double> error;
};

struct Proof {
  double log_odds = 0;  // natural
  std::vector<MatchedStar> matches;
};

class Prover {
 public:
  // Both must outlive it.
  Prover(const StarCatalog& catalog, const Field& field);

  Proof Test(const Guess& guess) const;
  // The image's stars that take part.
  const StarReference& bright() const { return bright_; }

 private:
  struct Expected {
    const Reference* reference;
    Complex pixel;    // without distortion
    double distance;  // squared, from the guess
  };

  Proof Follow(const Guess& guess, const PlainCamera& camera, std::span<const Expected> expected,
               double distortion) const;
  double VarianceOf(bool has_motion, const PlainCamera& camera) const;
  double DensityLike(const Star& star, std::size_t expected) const;

  const StarCatalog& catalog_;
  const Field& field_;
  const StarReference bright_;
};

}  // namespace nightjar::astrometry
