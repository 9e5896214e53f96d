#include "pipeline/difference/template.h"

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/base/status.h"
#include "pipeline/difference/planes.h"
#include "pipeline/difference/star_shifts.h"
#include "pipeline/difference/template_part.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/sources/shape.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::difference {
namespace {

// How many of the template's pixels span one of tonight's.
double PixelRatio(const SkyGrid& tonight, const SkyGrid& reference) {
  return std::sqrt(std::abs(tonight.wcs.to_plane.determinant() / reference.wcs.to_plane.determinant()));
}

// The template's pixels under tonight's image and a margin, which is a share of that image's size.
Rect FootprintIn(const SkyGrid& reference, const SkyGrid& tonight, double margin) {
  Point low{INFINITY, INFINITY}, high{-INFINITY, -INFINITY};
  for (const double u : {-margin, 0.5, 1 + margin}) {
    for (const double v : {-margin, 0.5, 1 + margin}) {
      const Point at = reference.ToPixel(tonight.ToSky({u * tonight.size.width, v * tonight.size.height}));
      low = {std::fmin(low.x, at.x), std::fmin(low.y, at.y)};
      high = {std::fmax(high.x, at.x), std::fmax(high.y, at.y)};
    }
  }
  const auto within = [](double at, int size) { return static_cast<int>(std::clamp<double>(at, 0, size)); };
  const int x = within(low.x, reference.size.width), y = within(low.y, reference.size.height);
  return {x, y, within(high.x, reference.size.width) - x, within(high.y, reference.size.height) - y};
}

Plane<MeasuredStar> MeasureAtPeaks(Backend& backend, const FramePlanes& planes,
                                   const Plane<CellPeak>& peaks) {
  auto stars = backend.New<MeasuredStar>(peaks.size);
  backend.Run(MeasureStars{planes.science, planes.flags, peaks.data(), static_cast<int>(peaks.size.area()),
                           stars.data()});
  return stars;
}

StarList StarsOnGrid(const TemplatePart& part, const SkyGrid& own, const SkyGrid& tonight, double ratio) {
  constexpr std::size_t kMost = 600;
  StarList moved{.fwhm = part.stars.fwhm / ratio};
  for (Star star : part.stars.stars) {
    star.position = tonight.ToPixel(own.ToSky(part.to_template()(star.position)));
    star.error /= ratio, star.variance /= ratio * ratio;
    const auto [x, y] = star.position;
    if (x >= 0 && y >= 0 && x < tonight.size.width && y < tonight.size.height) moved.stars.push_back(star);
    if (moved.stars.size() == kMost) break;
  }
  moved.count = static_cast<int>(moved.stars.size());
  return moved;
}

template <int kTaps>
void Warp(Backend& backend, const AlignedTemplate& aligned, double widening) {
  const TemplatePart& part = *aligned.part;
  const Plane<Node> nodes =
      backend.Table(aligned.nodes.pixels().data(), {aligned.nodes.width, aligned.nodes.height});
  backend.Run(WarpTemplate<kTaps>{part.planes.science,
                                  part.planes.variance,
                                  static_cast<float>(part.sky_variance),
                                  static_cast<float>(part.shot_variance),
                                  part.planes.flags,
                                  {nodes},
                                  static_cast<float>(1 / std::clamp(widening, 1.0, kTaps / 6.0)),
                                  static_cast<float>(aligned.area),
                                  aligned.planes.science,
                                  aligned.planes.variance,
                                  aligned.planes.flags});
}

std::vector<StarPair> PairsOf(const Image<MeasuredStar>& science, const Image<MeasuredStar>& reference) {
  std::vector<StarPair> pairs;
  for (std::size_t k = 0; k < science.size(); ++k) {
    const MeasuredStar &ours = science.pixels()[k], &theirs = reference.pixels()[k];
    if (ours.flux > 0 && theirs.flux > 0 && !ours.saturated && !theirs.saturated &&
        std::hypot(ours.x - theirs.x, ours.y - theirs.y) < 0.5 * std::sqrt(VarianceOf(ours)))
      pairs.push_back({ours, theirs});
  }
  std::ranges::stable_sort(pairs, std::greater(), [](const StarPair& pair) { return pair.science.core; });
  return pairs;
}

}  // namespace

Template::Template(Backend& backend, std::shared_ptr<const RawFrame> raw)
    : backend_(&backend),
      raw_(std::move(raw)),
      grid_(SkyGrid{
          raw_->info.wcs.value(), raw_->info.distortion, {raw_->images[0].width, raw_->images[0].height}}
                .InIcrs()) {}

// The margin is for an error of the WCS, and for a live stack's growth.
absl::Status Template::Cover(const SkyGrid& tonight) {
  constexpr int kLeastSide = 16, kMostBin = 256;
  const double ratio = PixelRatio(tonight, grid_);
  if (!(ratio > 1.0 / kMostBin && ratio < kMostBin)) return BadInput("its pixels are of quite another size");
  const int bin = std::max(static_cast<int>(ratio), 1);
  const Rect needed = FootprintIn(grid_, tonight, 0.05);
  if (std::min(needed.width, needed.height) < kLeastSide * bin)
    return BadInput("it does not overlap the field");
  if (part_ && part_->bin == bin) {
    const Rect held = part_->region;
    if (held.x <= needed.x && held.y <= needed.y && held.right() + bin > needed.right() &&
        held.top() + bin > needed.top())
      return absl::OkStatus();
  }
  part_ = std::make_shared<TemplatePart>(
      PrepareTemplatePart(*backend_, *raw_, FootprintIn(grid_, tonight, 0.2), bin));
  return absl::OkStatus();
}

absl::StatusOr<AlignedTemplate> Template::AlignWith(const Science& science) {
  Backend& backend = *backend_;
  const SkyGrid tonight = science.grid.InIcrs();
  const Size size = science.planes.science.size;
  NIGHTJAR_RETURN_IF_ERROR(Cover(tonight));
  const double ratio = PixelRatio(tonight, grid_) / part_->bin;

  const double noise =
      MedianOf(StartMeasuringLevel(backend, science.planes.science).Get(), &CellLevel::spread);
  const double threshold = 15 * noise;
  const Plane<CellPeak> peaks = FindCellPeaks(backend, science.planes.science, 0, threshold);
  Pending<MeasuredStar> ours = backend.Download(MeasureAtPeaks(backend, science.planes, peaks));
  const StarList theirs = StarsOnGrid(*part_, grid_, tonight, ratio);
  const StarList list = MakeStarList(ours.Get(), nullptr, noise, science.shot_variance, threshold);
  const std::optional<StarShifts> shifts = FitStarShifts(list, theirs, size);
  if (!shifts) {
    return BadInput("the {} stars that it has in the field do not match tonight's {}: is each WCS right?",
                    theirs.stars.size(), list.stars.size());
  }

  const Point centre{0.5 * size.width, 0.5 * size.height};
  const Affine to_part = part_->to_template().Inverse();
  const auto in_part = [&](Point pixel) { return to_part(grid_.ToPixel(tonight.ToSky((*shifts)(pixel)))); };
  AlignedTemplate aligned{
      .planes = {backend.New<float>(size), backend.New<float>(size), backend.New<Flags>(size)},
      .shift = Distance((*shifts)(centre), centre),
      .has_shot_noise = part_->planes.variance || part_->shot_variance > 0,
      .part = part_,
      .nodes = NodesOf(size, in_part),
      .area = 1 / (ratio * ratio)};
  (ratio < 1.45 ? Warp<8> : Warp<12>)(backend, aligned, ratio);
  aligned.stars = PairsOf(ours.Get(), backend.Download(MeasureAtPeaks(backend, aligned.planes, peaks)).Get());
  return aligned;
}

}  // namespace nightjar::difference
