#include "pipeline/sky/patches.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "pipeline/sky/mesh.h"
#include "pipeline/sky/neighbours.h"
#include "pipeline/sky/regions.h"

namespace nightjar {
namespace {

constexpr double kLeastChange = 0.15;  // of one pixel's noise, RMS over the frames

// How each frame differs from the mean of all, apart from the smooth changes that any mesh follows.
std::vector<Image<double>> ChangesOf(std::span<const WatchedFrame> frames) {
  const int width = frames[0].cells.width, height = frames[0].cells.height;
  std::vector<std::vector<double>> levels;
  std::vector<double> mean(frames[0].cells.size());
  for (const WatchedFrame& frame : frames) {
    const SkyNeighbour levelled = Levelled({.level = frame.level}, frames[0].level);
    std::vector<double>& own = levels.emplace_back();
    for (const CellLevel& cell : frame.cells.pixels())
      own.push_back(cell.share > 0.5f ? static_cast<double>(cell.mean) * levelled.scale + levelled.offset
                                      : NAN);
    for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += own[k] / static_cast<double>(frames.size());
  }
  std::vector<Image<double>> changes;
  for (std::vector<double>& own : levels) {
    for (std::size_t k = 0; k < mean.size(); ++k) own[k] -= mean[k];
    const RobustFit trend = FitTrend(own, width, height);
    const Image<double>& change = changes.emplace_back(width, height);
    for (std::size_t k = 0; k < mean.size(); ++k)
      change.pixels()[k] = std::isnan(own[k]) ? 0 : own[k] - trend.model[k];
  }
  return changes;
}

// A median across cells, which stars do not survive.
Image<double> WithoutStars(const Image<double>& change) {
  Image<double> smooth(change.width, change.height);
  for (int y = 0; y < change.height; ++y) {
    for (int x = 0; x < change.width; ++x) {
      float near[9];
      for (int k = 0; k < 9; ++k) {
        near[k] = static_cast<float>(change(std::clamp(x + k % 3 - 1, 0, change.width - 1),
                                            std::clamp(y + k / 3 - 1, 0, change.height - 1)));
      }
      smooth(x, y) = MiddleOf(near).median();
    }
  }
  return smooth;
}

Image<double> RmsOf(const std::vector<Image<double>>& changes) {
  Image<double> rms(changes[0].width, changes[0].height);
  for (std::size_t k = 0; k < rms.size(); ++k) {
    double sum = 0;
    for (const Image<double>& change : changes) sum += std::pow(change.pixels()[k], 2);
    rms.pixels()[k] = std::sqrt(sum / static_cast<double>(changes.size() - 1));
  }
  return rms;
}

// What changes within a region, in ADU/s summed over cells.
struct RegionChange {
  Point centre;          // pixels
  double dither = 0;     // pixels, RMS
  double amount = 0;     // of either sign, in a typical frame
  double net = 0;        // RMS, beyond what cloud would do to an object
  double moving = 0;     // the flux of an object that would give the first moments by following the stars
  double explained = 0;  // the share of those moments' variance that it gives
};

// The share by which an object's light exceeds its mean in each of the levelled frames.
std::vector<double> BrighteningOf(std::span<const WatchedFrame> frames) {
  std::vector<double> shares;
  shares.reserve(frames.size());
  for (const WatchedFrame& frame : frames)
    shares.push_back(frame.transparency * Levelled({.level = frame.level}, frames[0].level).scale);
  const double mean = std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
  for (double& share : shares) share = share / mean - 1;
  return shares;
}

// An object keeps its flux and only moves, so each frame's change is a dipole along its own offset.
RegionChange MeasureChange(std::span<const WatchedFrame> frames, const std::vector<Image<double>>& changes,
                           const Image<double>& rms, const Region& region, Size size) {
  const auto pixel_of = [&](CellIndex cell) {
    return Point{(cell.x + 0.5) * size.width / rms.width, (cell.y + 0.5) * size.height / rms.height};
  };
  RegionChange found;
  double total = 0;
  for (const CellIndex cell : region) {
    const double weight = rms(cell.x, cell.y);
    total += weight, found.centre.x += weight * pixel_of(cell).x, found.centre.y += weight * pixel_of(cell).y;
  }
  found.centre = {found.centre.x / total, found.centre.y / total};

  const auto count = static_cast<double>(frames.size());
  std::vector<Point> places;
  Point mean;
  for (const WatchedFrame& frame : frames) {
    places.push_back(frame.to_stack.Inverse()(frames[0].to_stack(found.centre)));
    mean.x += places.back().x / count, mean.y += places.back().y / count;
  }
  std::vector<double> nets;
  double offsets = 0, moments = 0, products = 0;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    double net = 0;
    Point moment;
    for (const CellIndex cell : region) {
      const double change = changes[k](cell.x, cell.y);
      net += change, found.amount += std::abs(change) / count;
      moment.x += change * (pixel_of(cell).x - found.centre.x);
      moment.y += change * (pixel_of(cell).y - found.centre.y);
    }
    const Point offset{places[k].x - mean.x, places[k].y - mean.y};
    offsets += offset.x * offset.x + offset.y * offset.y;
    moments += moment.x * moment.x + moment.y * moment.y;
    products += offset.x * moment.x + offset.y * moment.y;
    nets.push_back(net);
  }
  found.dither = std::sqrt(offsets / count);
  found.moving = products / offsets, found.explained = products * products / (offsets * moments);
  // Few stars give a poor transparency, so the object may be steady after all.
  const std::vector<double> brightening = BrighteningOf(frames);
  // The median across cells takes the same share of an object out of every frame.
  const double mean_net = std::accumulate(nets.begin(), nets.end(), 0.0) / count;
  for (double& net : nets) net -= mean_net;
  double steady = 0, clouded = 0;
  for (std::size_t k = 0; k < nets.size(); ++k)
    steady += nets[k] * nets[k], clouded += std::pow(nets[k] - found.moving * brightening[k], 2);
  found.net = std::sqrt(std::fmin(steady, clouded) / count);
  return found;
}

}  // namespace

bool SkyChangesInPlaces(std::span<const WatchedFrame> frames) {
  if (frames.size() < 2) return false;
  const Image<double> rms = RmsOf(ChangesOf(frames));
  // A coarse cell dilutes a patch.
  return *std::max_element(rms.pixels().begin(), rms.pixels().end()) >
         0.5 * kLeastChange * frames[0].level.noise;
}

SkyPatches FindPatches(std::span<const WatchedFrame> frames, Size size) {
  SkyPatches patches;
  if (frames.size() < 2) return patches;
  std::vector<Image<double>> changes = ChangesOf(frames);
  for (Image<double>& change : changes) change = WithoutStars(change);
  const Image<double> rms = RmsOf(changes);
  const double noise = frames[0].level.noise;
  const double threshold =
      std::max(3 * Median({rms.pixels().begin(), rms.pixels().end()}), kLeastChange * noise / 3);
  // Growing them joins the two lobes of an object's dipole.
  const Image<std::uint8_t> changing(rms.width, rms.height), joined(rms.width, rms.height);
  for (std::size_t k = 0; k < rms.size(); ++k) changing.pixels()[k] = rms.pixels()[k] > threshold ? 1 : 0;
  for (const Region& region : FindRegions(changing)) {
    if (region.size() < 4) continue;
    for (const CellIndex cell : Grown(region, 1, rms.width, rms.height)) joined(cell.x, cell.y) = 1;
  }

  std::vector<std::string> subtracted, doubtful;
  for (const Region& region : FindRegions(joined)) {
    const CellIndex peak = BrightestOf(region, rms);
    if (rms(peak.x, peak.y) < std::max(kLeastChange * noise, 1.5 * threshold)) continue;
    const RegionChange change = MeasureChange(frames, changes, rms, region, size);
    // A narrower region may be one of several places at which the dither has put an object.
    if (change.dither < 3 || kPatchCell * (RadiusOf(region) - 1) < std::max(change.dither, 1.5 * kPatchCell))
      continue;
    const std::string place = fmt::format("({:.0f}, {:.0f})", change.centre.x, change.centre.y);

    const double unexplained = change.net / change.amount;
    // With few frames a patch can follow the dither by chance, but it does not keep its flux as well.
    const bool moves =
        change.explained > 0.3 && change.moving > (unexplained < 0.3 ? 0.15 : 0.35) * change.amount;
    if (moves && unexplained < 0.7) {
      if (unexplained > 0.4) doubtful.push_back(place);
      continue;
    }
    subtracted.push_back(place);
    if (patches.weights.empty()) patches.weights = {rms.width, rms.height};
    // Its faint rim goes on past the threshold, and a taper leaves no step.
    for (int ring = 1; ring <= 3; ++ring) {
      for (const CellIndex cell : Grown(region, 0.2 * RadiusOf(region) + ring - 1, rms.width, rms.height)) {
        float& weight = patches.weights(cell.x, cell.y);
        weight = std::max(weight, static_cast<float>(4 - ring) / 3);
      }
    }
  }
  if (!subtracted.empty()) {
    patches.warnings.push_back(fmt::format(
        "the sky changes with time near detector pixel {}: a fine mesh removes that, and with it any faint "
        "light there that is wider than {} px. To keep an object there, give it to sky.mask",
        fmt::join(subtracted, " and "), kPatchCell));
  }
  patches.some_remain = !doubtful.empty();
  if (!doubtful.empty()) {
    patches.warnings.push_back(
        fmt::format("the sky changes with time under an object near detector pixel {}, so extended light "
                    "there is doubtful: a wider dither or off-source frames would tell them apart",
                    fmt::join(doubtful, " and ")));
  }
  return patches;
}

void SubtractPatches(Backend& backend, const Reduction& frame) {
  const Image<float>& weights = frame.findings.patches;
  const Plane<float>& science = frame.planes.science;
  // A cell's mean blunts a peak, and the second round takes what that leaves.
  for (int round = 0; round < 2; ++round) {
    const Image<CellLevel> cells =
        StartMeasuringCells(backend, science, {weights.width, weights.height}, 1, frame.objects()).Get();
    std::vector<double> outside(cells.size());
    for (std::size_t k = 0; k < cells.size(); ++k)
      outside[k] = weights.pixels()[k] < 1 ? cells.pixels()[k].mean : NAN;
    const RobustFit trend = FitTrend(outside, cells.width, cells.height);
    const Image<float> mesh = FitMesh(cells, false);
    for (std::size_t k = 0; k < mesh.size(); ++k)
      mesh.pixels()[k] =
          weights.pixels()[k] * (mesh.pixels()[k] - Or(static_cast<float>(trend.model[k]), 0.f));
    SubtractMeshFrom(backend, mesh, science);
  }
}

}  // namespace nightjar
