#include "pipeline/registration/dither.h"

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/registration/headers.h"
#include "pipeline/sources/star_list.h"

namespace nightjar {
namespace {

constexpr double kLeastDither = 5;         // pixels
constexpr double kLeastHeaderDither = 10;  // pixels; a header's pointing wanders

const std::vector<Point>& Brightest(Backend& backend, SkyFrame& frame) {
  if (frame.brightest) return *frame.brightest;
  Plane<CellPeak> found;
  {
    const StepScope step(backend, Step::kSky);
    found = FindCellPeaks(backend, frame.pixels, frame.level.mean, 8 * frame.level.noise);
  }
  const Image<CellPeak> cells = backend.Download(found).Get();
  std::vector<CellPeak> peaks(cells.pixels().begin(), cells.pixels().end());
  const auto end = peaks.begin() + std::min<std::ptrdiff_t>(12, std::ssize(peaks));
  std::partial_sort(peaks.begin(), end, peaks.end(),
                    [](const CellPeak& a, const CellPeak& b) { return a.key > b.key; });
  frame.brightest.emplace();
  for (auto peak = peaks.begin(); peak != end && peak->key != 0; ++peak) {
    frame.brightest->push_back(
        {static_cast<double>(peak->x(frame.info.width)), static_cast<double>(peak->y(frame.info.width))});
  }
  return *frame.brightest;
}

}  // namespace

bool AreDithered(Backend& backend, SkyFrame& a, SkyFrame& b) {
  return AreDithered(backend, a, b, kLeastDither);
}

bool AreDithered(Backend& backend, SkyFrame& a, SkyFrame& b, double least) {
  if (a.position && b.position) return Distance(*a.position, *b.position) >= least;
  // Equal pointings prove nothing: many headers give the target's position, whatever the offset.
  if (HeaderSeparation(a.info, b.info) >= std::max(least, kLeastHeaderDither)) return true;
  const std::vector<Point>&ours = Brightest(backend, a), &theirs = Brightest(backend, b);
  const auto unmoved = std::count_if(ours.begin(), ours.end(), [&](Point peak) {
    return std::any_of(theirs.begin(), theirs.end(),
                       [&](Point other) { return Distance(peak, other) < least; });
  });
  // Many of the peaks are cosmic rays, which never repeat.
  return unmoved < std::max<std::ptrdiff_t>(std::min(std::ssize(ours), std::ssize(theirs)) / 4, 1);
}

}  // namespace nightjar
