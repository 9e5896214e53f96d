// Looks for an image's quads in a catalogue's, until one of them is proven.
#pragma once

#include "pipeline/astrometry/proof.h"

namespace nightjar::astrometry {

enum class Effort {
  kQuick,     // enough where the image's brightest stars are the catalogue's
  kThorough,  // for another band, a patchy catalogue or a nebula's knots; about twenty times the work
};

// Whether the odds leave less than one chance in a million that any of so many guesses was as lucky.
bool IsProven(const Proof& proof, std::size_t guesses);

// Its limits count work and not time, so that its result does not depend on the machine.
class Search {
 public:
  // Both must outlive it.
  Search(const StarCatalog& catalog, const Field& field)
      : catalog_(catalog), field_(field), prover_(catalog, field) {}

  // Among the `stars` brightest of the catalogue within `radius` degrees.
  std::optional<Proof> Near(SkyPosition centre, double radius, std::size_t stars, Effort effort);
  std::optional<Proof> Anywhere(Effort effort);

 private:
  std::optional<Proof> Among(const QuadIndex& index, Effort effort);
  std::optional<Proof> TryQuad(const QuadIndex& index, const std::array<Point, 4>& stars);
  bool IsPromising(const QuadIndex& index, const QuadIndex::Match& match, const Guess& guess) const;

  const StarCatalog& catalog_;
  const Field& field_;
  const Prover prover_;
  std::size_t guesses_ = 0;
  int guesses_left_ = 0, proofs_left_ = 0;  // for the present index
};

}  // namespace nightjar::astrometry
