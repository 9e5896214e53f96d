#include "pipeline/registration/reference.h"

#include <algorithm>
#include <complex>
#include <numeric>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr int kStrip = 4;  // pixels

// A similarity is z -> a z + b in the complex plane.
using Z = std::complex<double>;

double SquaredDistance(Point a, Point b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

struct Link {
  Z from, to;
  double weight;  // 1 / variance on each axis
};

// Weighted least squares. A rotation or scale that the stars cannot tell from none, or from a meridian
// flip, is left out, since with few stars it would only magnify their errors.
void Fit(const std::vector<Link>& links, Z start, double fwhm, StarMatch& match) {
  double total = 0, lever = 0;
  Z from, to, cross;
  for (const Link& link : links)
    total += link.weight, from += link.weight * link.from, to += link.weight * link.to;
  from /= total, to /= total;
  for (const Link& link : links) {
    lever += link.weight * std::norm(link.from - from);
    cross += link.weight * (link.to - to) * std::conj(link.from - from);
  }
  Z a = links.size() >= 2 && lever > 0 ? cross / lever : start;
  double chi2 = 0;
  for (const Link& link : links) chi2 += link.weight * std::norm(a * (link.from - from) - (link.to - to));
  const double freedom = 2.0 * static_cast<double>(links.size()) - 4;
  const double excess = freedom > 0 ? std::max(chi2 / freedom, 1.0) : 4;
  const Z plain = a.real() < 0 ? -1 : 1;
  if (links.size() >= 2 && std::norm(a - plain) * lever < (links.size() < 8 ? 25 : 9) * excess) a = plain;
  const Z b = to - a * from;
  match.transform = {a.real(), -a.imag(), b.real(), a.imag(), a.real(), b.imag()};
  match.shift_error = std::sqrt(excess / total);
  match.rotation_error = links.size() >= 2 ? std::sqrt(excess / lever) : NAN;
  match.residual = links.size() >= 3 ? std::sqrt(chi2 / total) : NAN;
  // Pixels that are nearly as wide as a star pull its centre towards their own.
  const double least_residual = std::max(fwhm < 2 ? 0.35 : 0.15, 0.06 * fwhm);
  match.distorted = links.size() >= 8 && excess > 9 && match.residual > least_residual;
}

}  // namespace

StarReference::StarReference(StarList catalogue, Size frame)
    : catalogue_(std::move(catalogue)),
      frame_(frame),
      by_strip_(catalogue_.stars.size()),
      starts_(frame.width / kStrip + 2) {
  for (const Star& star : catalogue_.stars) ++starts_[StripOf(star.position.x)];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (int k = 0; k < std::ssize(by_strip_); ++k)
    by_strip_[--starts_[StripOf(catalogue_.stars[k].position.x)]] = k;
}

// Distortion can put a star outside the frame: the outermost strips take those.
int StarReference::StripOf(double x) const {
  return x > 0 ? static_cast<int>(std::min<double>(x, frame_.width)) / kStrip : 0;
}

bool StarReference::Covers(Point position, double margin) const {
  return position.x >= margin && position.y >= margin && position.x < frame_.width - margin &&
         position.y < frame_.height - margin;
}

const Star* StarReference::Nearest(Point position, double radius) const {
  const Star* nearest = nullptr;
  double best = radius * radius;
  const int end = starts_[StripOf(position.x + radius) + 1];
  for (int k = starts_[StripOf(position.x - radius)]; k < end; ++k) {
    const Star& star = catalogue_.stars[by_strip_[k]];
    if (const double distance2 = SquaredDistance(star.position, position); distance2 < best)
      best = distance2, nearest = &star;
  }
  return nearest;
}

std::vector<const Star*> StarReference::Within(Point position, double radius) const {
  std::vector<const Star*> near;
  const int end = starts_[StripOf(position.x + radius) + 1];
  for (int k = starts_[StripOf(position.x - radius)]; k < end; ++k) {
    const Star& star = catalogue_.stars[by_strip_[k]];
    if (SquaredDistance(star.position, position) < radius * radius) near.push_back(&star);
  }
  return near;
}

double StarReference::Tolerance(const StarList& subject) const {
  return std::max({2.5, 0.6 * subject.typical_fwhm(), 0.6 * catalogue_.typical_fwhm()});
}

StarMatch StarReference::Refine(const StarList& subject, const Affine& start) const {
  StarMatch match{start};
  const double tolerance = Tolerance(subject);
  std::vector<Pair> pairs;
  std::vector<Link> links;
  std::vector<double> misses;
  pairs.reserve(subject.stars.size()), links.reserve(subject.stars.size());
  misses.reserve(subject.stars.size());
  // Each fit reaches stars further from those that proposed it.
  for (int round = 0; round < 8; ++round) {
    const std::size_t before = pairs.size();
    pairs.clear(), links.clear(), misses.clear();
    for (const Star& own : subject.stars) {
      const Point moved = match.transform(own.position);
      const Star* partner = Nearest(moved, tolerance);
      if (!partner) continue;
      const double weight = 1 / (own.error * own.error + partner->error * partner->error);
      pairs.push_back({&own, partner});
      links.push_back({{own.position.x, own.position.y}, {partner->position.x, partner->position.y}, weight});
      misses.push_back(SquaredDistance(moved, partner->position) * weight);
    }
    if (pairs.empty()) return {start};
    if (round > 0 && links.size() >= 5) {
      const double limit = 9 * std::max(Median(misses), 1.4);
      std::size_t k = 0;
      std::erase_if(links, [&](const Link&) { return misses[k++] > limit; });
    }
    Fit(links, {match.transform.xx, match.transform.yx}, subject.typical_fwhm(), match);
    match.matched = static_cast<int>(links.size());
    if (round >= 2 && pairs.size() <= before) break;
  }
  CompareFluxes(pairs, subject.has_halo || catalogue_.has_halo, match);
  CountOverlap(subject, match);
  return match;
}

void StarReference::CompareFluxes(const std::vector<Pair>& pairs, bool have_halos, StarMatch& match) {
  const auto ratio_of = [](Pair pair) { return pair.subject->flux / pair.reference->flux; };
  if (pairs.size() >= 2) match.flux_mismatch = std::abs(std::log(ratio_of(pairs[0]) / ratio_of(pairs[1])));
  std::vector<double> ratios;
  double precision = 0;
  for (const auto [own, partner] : pairs) {
    const double error2 =
        std::pow(own->flux_error / own->flux, 2) + std::pow(partner->flux_error / partner->flux, 2);
    if (!own->photometric || !partner->photometric || (error2 > 0.005 && ratios.size() >= 5)) continue;
    ratios.push_back(ratio_of({own, partner})), precision += 1 / error2;
    if (ratios.size() == 40) break;
  }
  if (ratios.empty()) return;
  const double ratio = Median(ratios);
  // A few stars give no scatter to tell by, and may be the variable ones. Halos move light in and out of
  // every aperture together.
  constexpr double kRough = 0.1;
  const auto count = static_cast<double>(ratios.size());
  const double scatter =
      count >= 4 ? 1.25 * RobustSigma(ratios, ratio) / ratio / std::sqrt(count - 3) : kRough;
  // Drizzle keeps surface brightness, so a frame that it enlarges gains flux.
  match.flux_ratio = ratio * match.transform.determinant();
  match.flux_ratio_error = std::max({scatter, 1 / std::sqrt(precision), have_halos ? kRough : 0});
}

// The frame with fewer stars decides, since the other may simply be deeper.
void StarReference::CountOverlap(const StarList& subject, StarMatch& match) const {
  const Affine back = match.transform.Inverse();
  const auto theirs = std::count_if(catalogue_.stars.begin(), catalogue_.stars.end(),
                                    [&](const Star& star) { return Covers(back(star.position)); });
  for (const Star& star : subject.stars) {
    const Point moved = match.transform(star.position);
    if (!Covers(moved)) continue;
    if (match.overlapping < theirs) ++match.overlapping;
    match.confirmed += Nearest(moved, Tolerance(subject)) ? 1 : 0;
    if (++match.examined == kVoters) break;
  }
}

int StarReference::CountMissing(const StarReference& other, const Affine& to_other, double flux_ratio) const {
  constexpr double kWidest = 100;  // px^2; a wider object is measured in one frame and not in the next
  int missing = 0;
  for (const Star& star : catalogue_.stars) {
    const Point moved = to_other(star.position);
    const bool due = catalogue_.IsClear(star.height) && other.catalogue_.IsClear(star.height * flux_ratio) &&
                     star.variance < kWidest && other.Covers(moved, 4 * std::sqrt(star.variance) + 2);
    missing += due && !other.Nearest(moved, Tolerance(other.catalogue_)) ? 1 : 0;
  }
  return missing;
}

bool StarReference::Contradicts(const StarList& subject, const StarMatch& match) const {
  const StarReference other(subject, frame_);
  const double ratio = std::isnan(match.flux_ratio) ? 1 : match.flux_ratio;
  const int missing = std::max(CountMissing(other, match.transform.Inverse(), ratio),
                               other.CountMissing(*this, match.transform, 1 / ratio));
  return missing >= std::max(match.confirmed, 1);
}

}  // namespace nightjar
