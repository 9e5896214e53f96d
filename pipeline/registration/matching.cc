#include "pipeline/registration/matching.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "pipeline/geometry/measures.h"
#include "pipeline/registration/chance.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// Only the brightest stars propose and vote, which bounds the search however rich the field.
constexpr int kProposers = 14, kPartners = 24;

int Leading(const StarList& catalogue, int most) {
  return std::min(static_cast<int>(catalogue.stars.size()), most);
}

Point Between(Point from, Point to) {
  return {to.x - from.x, to.y - from.y};
}

// Takes `from` to `to`. `turn` is the cosine and sine of the rotation, times the scale.
Affine Similarity(Point turn, Point from, Point to) {
  return {turn.x, -turn.y, to.x - turn.x * from.x + turn.y * from.y,
          turn.y, turn.x,  to.y - turn.y * from.x - turn.x * from.y};
}

// The guess's own rotation, and that after a meridian flip.
std::array<Point, 2> TurnsOf(const Affine& guess) {
  const double cos = std::cos(guess.radians()), sin = std::sin(guess.radians());
  return {{{cos, sin}, {-cos, -sin}}};
}

// Keeps the proposal on which most of the subject's stars find a partner.
class Ballot {
 public:
  Ballot(const StarReference& reference, const StarList& subject)
      : reference_(reference),
        subject_(subject),
        voters_(Leading(subject, kVoters)),
        tolerance_(reference.Tolerance(subject)) {}

  // True when this one is good enough to stop looking.
  bool Consider(const Affine& transform) {
    int votes = 0;
    for (int k = 0; k < voters_; ++k)
      votes += reference_.Nearest(transform(subject_.stars[k].position), tolerance_) ? 1 : 0;
    if (votes > votes_) best_ = transform, votes_ = votes;
    return votes >= std::max(6, 2 * voters_ / 5);
  }

  // `free_stars` match by construction.
  std::optional<StarMatch> Winner(int free_stars, const Affine& guess) const {
    if (votes_ <= free_stars) return std::nullopt;
    const StarMatch match = reference_.Refine(subject_, best_);
    return IsProven(reference_, subject_, match, guess) ? std::optional(match) : std::nullopt;
  }

 private:
  const StarReference& reference_;
  const StarList& subject_;
  const int voters_;
  const double tolerance_;
  Affine best_;
  int votes_ = 0;
};

std::optional<StarMatch> SearchShifts(const StarReference& reference, const StarList& subject,
                                      const Affine& guess) {
  const int proposers = Leading(subject, kProposers), partners = Leading(reference.catalogue(), kPartners);
  const std::array<Point, 2> turns = TurnsOf(guess);
  Ballot ballot(reference, subject);
  bool done = false;
  // By the sum of the ranks, since a bright star's partner is most likely bright too.
  for (int ranks = 0; ranks < proposers + partners && !done; ++ranks) {
    for (int i = std::max(ranks - partners + 1, 0); i < std::min(ranks + 1, proposers) && !done; ++i) {
      const Point from = subject.stars[i].position, to = reference.catalogue().stars[ranks - i].position;
      done =
          ballot.Consider(Similarity(turns[0], from, to)) || ballot.Consider(Similarity(turns[1], from, to));
    }
  }
  return ballot.Winner(1, guess);
}

// Two stars of each frame propose a similarity, and the others vote on it.
std::optional<StarMatch> SearchRotations(const StarReference& reference, const StarList& subject,
                                         const Affine& guess) {
  const int proposers = Leading(subject, kProposers), partners = Leading(reference.catalogue(), kPartners);
  const std::vector<Star>& theirs = reference.catalogue().stars;
  Ballot ballot(reference, subject);
  bool done = false;
  for (int second = 1; second < proposers && !done; ++second) {
    for (int first = 0; first < second && !done; ++first) {
      const Point from = subject.stars[first].position, span = Between(from, subject.stars[second].position);
      const double length2 = span.x * span.x + span.y * span.y;
      if (std::sqrt(length2) < 8 * reference.Tolerance(subject)) continue;
      for (int k = 0; k < partners * partners && !done; ++k) {
        const Point to = theirs[k / partners].position, other = Between(to, theirs[k % partners].position);
        const double scale2 = (other.x * other.x + other.y * other.y) / length2;
        if (scale2 < 0.64 || scale2 > 1.5625) continue;  // scales from 0.8 to 1.25
        const Point turn{(other.x * span.x + other.y * span.y) / length2,
                         (other.y * span.x - other.x * span.y) / length2};
        done = ballot.Consider(Similarity(turn, from, to));
      }
    }
  }
  return ballot.Winner(2, guess);
}

double TypicalVariance(const StarList& catalogue) {
  std::vector<double> variances;
  variances.reserve(catalogue.stars.size());
  for (const Star& star : catalogue.stars) variances.push_back(star.variance);
  return Median(std::move(variances));
}

// Clumps of hot pixels and other blemishes pass for stars, stay on their pixels, and can outvote the stars.
// This looks for a shift among the sources that did not stay.
std::optional<StarMatch> SearchBehindBlemishes(const StarReference& reference, const StarList& subject,
                                               const Affine& guess) {
  const StarList& all = reference.catalogue();
  StarList stayed, moved{.fwhm = subject.fwhm}, left{.fwhm = all.fwhm};
  std::vector<bool> taken(all.stars.size());
  for (const Star& star : subject.stars) {
    if (const Star* same = reference.Nearest(star.position, std::max(5 * star.error, 0.2))) {
      stayed.stars.push_back(star), taken[same - all.stars.data()] = true;
    } else if (subject.IsClear(2 * star.height)) {
      moved.stars.push_back(star);
    }
  }
  if (stayed.stars.size() < 3 || moved.stars.size() < 3) return std::nullopt;
  // A few things do move together against the stars, such as a planet's moons.
  const int least = TypicalVariance(stayed) < 0.6 * TypicalVariance(moved) ? 3 : 6;
  if (std::ssize(moved.stars) < least) return std::nullopt;
  for (std::size_t k = 0; k < taken.size(); ++k) {
    if (!taken[k]) left.stars.push_back(all.stars[k]);
  }
  const std::optional<StarMatch> match = SearchShifts({std::move(left), reference.frame()}, moved, guess);
  if (!match || match->matched < least) return std::nullopt;
  const Point star = moved.stars[0].position;
  return Distance(match->transform(star), star) > 0.4 ? match : std::nullopt;
}

}  // namespace

bool IsProven(const StarReference& reference, const StarList& subject, const StarMatch& match,
              const Affine& guess) {
  if (match.confirmed < 3 || 4 * match.confirmed < match.overlapping) return false;
  // Any of the leading stars may have met any other, with or without a meridian flip.
  const double pairs = Leading(subject, kProposers) * Leading(reference.catalogue(), kPartners);
  const Affine& found = match.transform;
  // A fit that strays can shrink one frame onto a clump of the other's stars.
  if (!(std::abs(std::log(found.determinant())) < 0.5)) return false;
  if (std::abs(found.xx) == 1 && found.yx == 0)
    return IsBeyondChance(reference, subject, found, 1, 2 * pairs);
  // A second pair gave the rotation and scale. The nearer they are to the guess, the fewer pairs could have.
  const Point turn{found.xx, found.yx};
  const std::array<Point, 2> turns = TurnsOf(guess);
  const Size frame = reference.frame();
  const double reach = std::max(std::min(Distance(turn, turns[0]), Distance(turn, turns[1])) * 0.5 *
                                    std::hypot(frame.width, frame.height),
                                reference.Tolerance(subject));
  const double share = std::min(std::numbers::pi * reach * reach / static_cast<double>(frame.area()), 0.125);
  return IsBeyondChance(reference, subject, found, 2, pairs * pairs * share);
}

std::optional<StarMatch> MatchStars(const StarReference& reference, const StarList& subject,
                                    const Affine& guess) {
  std::optional<StarMatch> match = SearchShifts(reference, subject, guess);
  if (!match) match = SearchRotations(reference, subject, guess);
  if (!match) return std::nullopt;
  const Point star = subject.stars[0].position;
  if (Distance(match->transform(star), star) > reference.Tolerance(subject)) return match;
  return SearchBehindBlemishes(reference, subject, guess).value_or(*match);
}

std::optional<StarMatch> MatchFewStars(const StarReference& reference, const StarList& subject,
                                       const Affine& guess, const std::optional<Affine>& header) {
  constexpr int kFew = 3;
  const StarList& theirs = reference.catalogue();
  const int clear = std::max(subject.CountClear(), theirs.CountClear());
  const double reach = std::max(20.0, 0.02 * reference.frame().width);  // of a header's error
  const std::array<Point, 2> turns = TurnsOf(guess);
  std::optional<StarMatch> best;
  double best_score = 0;
  for (int k = 0; k < kFew * kFew; ++k) {
    if (k / kFew >= std::ssize(subject.stars) || k % kFew >= std::ssize(theirs.stars)) continue;
    const Star &own = subject.stars[k / kFew], &partner = theirs.stars[k % kFew];
    const bool expected = header && Distance((*header)(own.position), partner.position) < reach &&
                          subject.IsClear(2 * own.height) && theirs.IsClear(2 * partner.height);
    if (!expected && !(clear <= kFew && subject.IsClear(own.height) && theirs.IsClear(partner.height)))
      continue;
    for (const bool flipped : {false, true}) {
      const StarMatch match =
          reference.Refine(subject, Similarity(turns[flipped ? 1 : 0], own.position, partner.position));
      // Two stars fit as well swapped and flipped, and only their fluxes can tell.
      const double score =
          match.confirmed - std::min(match.flux_mismatch, 0.5) - (flipped ? 0.2 : 0) + (expected ? 0.1 : 0);
      const bool enough = expected || match.confirmed >= std::min(clear, 2);
      if (score > best_score && enough && 4 * match.confirmed >= match.overlapping &&
          !reference.Contradicts(subject, match) &&
          AreSameFewStars(reference, subject, match.transform, expected))
        best = match, best_score = score;
    }
  }
  return best;
}

}  // namespace nightjar
