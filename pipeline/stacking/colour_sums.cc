#include "pipeline/stacking/colour_sums.h"

#include <algorithm>

#include "pipeline/backend/colour_operation.h"
#include "pipeline/detector/channels.h"
#include "pipeline/stacking/stack.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

// One colour of a mosaic is the whole of it with the other colours flagged. Its pixels then keep their true
// size.
FramePlanes OneColourOf(Backend& backend, FramePlanes mosaic, const Reduction& frame, int colour) {
  int places = 0;
  for (const Reduction& part : frame.channels)
    places |= part.channel.colour == colour ? 1 << (part.channel.x + 2 * part.channel.y) : 0;
  const Plane<Flags> all = std::exchange(mosaic.flags, backend.New<Flags>(frame.size()));
  backend.Run(KeepColour{all, places, mosaic.flags});
  return mosaic;
}

template <class T, class Owner>
Image<T> DownloadCube(Backend& backend, const ResolvedColours& colours, Plane<T> Owner::*plane) {
  const Size size = (colours[0].*plane).size;
  const auto cube = backend.New<T>({size.width, kColours * size.height});
  for (int k = 0; k < kColours; ++k) backend.Run(Paste<T>{colours[k].*plane, 0, k * size.height, cube});
  return backend.Download(cube).Get();
}

}  // namespace

ColourSums::ColourSums(Backend& backend, DropShape drop, ColourForm form)
    : backend_(&backend), drop_(drop), form_(form), sums_(kColours, Accumulator(backend, drop, true)) {}

void ColourSums::Split(const Reduction& frame, double undithered, DrizzleInput& whole) const {
  const StepScope step(*backend_, Step::kDrizzle);
  const FramePlanes mosaic = frame.info.rgb ? FramePlanes{} : JoinChannels(*backend_, frame);
  for (int colour = 0; colour < kColours; ++colour) {
    double variance = 0, master_variance = 0, count = 0;
    for (const Reduction& part : frame.channels) {
      if (part.channel.colour == colour)
        variance += part.noise * part.noise, master_variance += MasterVarianceOf(part), ++count;
    }
    const double weight = count / (variance * whole.scale * whole.scale);
    whole.colours.push_back(
        {frame.info.rgb ? frame.channels[colour].planes : OneColourOf(*backend_, mosaic, frame, colour),
         whole.distortion, whole.to_stack, weight, whole.scale, (undithered - 1) * master_variance / count});
  }
  whole.planes = {};
}

void ColourSums::Add(Rect bounds, std::span<const DrizzleInput> frames) {
  for (Accumulator& sums : sums_) sums.Cover(bounds);
  const StepScope step(*backend_, Step::kDrizzle);
  std::array<std::vector<DrizzleInput>, kColours> own;
  std::array<std::vector<Accumulator::Mapped>, kColours> maps;
  for (int colour = 0; colour < kColours; ++colour) {
    for (const DrizzleInput& frame : frames) own[colour].push_back(frame.colours[colour]);
    maps[colour] = sums_[colour].Map(own[colour]);
  }
  for (int colour = 0; colour < kColours; ++colour) {
    for (const Accumulator::Mapped& mapped : maps[colour]) sums_[colour].AddMapped(mapped);
  }
}

void ColourSums::Count(const DrizzleInput& whole) {
  for (int colour = 0; colour < kColours; ++colour) {
    const double weight = whole.colours[colour].weight;
    weights_[colour] += weight, least_weight_ = std::min(least_weight_, weight);
  }
  grey_weight_ += whole.weight;
}

ResolvedPlanes ColourSums::Resolve(int colour, Rect region) const {
  const Accumulator& sums = sums_[colour];
  const double least = LeastPixelWeight(drop_, least_weight_);
  const auto [planes, weight] = sums.Resolve(region, least);
  if (form_ == ColourForm::kMosaic) {
    const StepScope step(*backend_, Step::kDrizzle);
    const double scale = drop_.output_scale;
    backend_->Run(FillColour{sums.light(), sums.weight(), sums.variance(), sums.flags(),
                             region.x - sums.grid().x, region.y - sums.grid().y,
                             std::max(static_cast<int>(std::lround(1 / scale)), 1),
                             static_cast<float>(scale * scale), static_cast<float>(least), planes.science,
                             planes.variance, planes.flags});
  }
  return {planes, weight};
}

ResolvedColours ColourSums::Resolve(Rect region) const {
  return {Resolve(0, region), Resolve(1, region), Resolve(2, region)};
}

ResolvedPlanes ColourSums::Grey(const ResolvedColours& colours) const {
  const StepScope step(*backend_, Step::kDrizzle);
  const auto& [red, green, blue] = colours;
  // A mosaic's planes have their shares of the weight already.
  std::array<double, kColours> shares = {};
  for (int k = 0; k < kColours; ++k)
    shares[k] = grey_weight_ / weights_[k] * (form_ == ColourForm::kRgb ? kGreyShares[k] : 1);
  return {GreyOf(*backend_, std::array<FramePlanes, kColours>{red, green, blue}),
          GreyOf(*backend_, {red.weight, green.weight, blue.weight}, shares)};
}

ColourCubes DownloadColours(Backend& backend, const ResolvedColours& colours) {
  const StepScope step(backend, Step::kDownload);
  return {DownloadCube(backend, colours, &FramePlanes::science),
          DownloadCube(backend, colours, &FramePlanes::variance),
          DownloadCube(backend, colours, &FramePlanes::flags),
          DownloadCube(backend, colours, &ResolvedPlanes::weight)};
}

double FilledShare(const Product& stack) {
  const int step = stack.weight.height / 100 | 1;  // odd, so that both rows of the cells are seen
  double filled = 0, all = 0;
  for (int y = 0; y < stack.colours.flags.height; y += step) {
    for (int x = 0; x < stack.weight.width; ++x) {
      const double weight = stack.weight(x, y % stack.weight.height);
      all += weight, filled += (stack.colours.flags(x, y) & flag::kFilled) != 0 ? weight : 0;
    }
  }
  return all > 0 ? filled / all : 0;
}

}  // namespace nightjar
