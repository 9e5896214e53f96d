#include "pipeline/imaging/views.h"

#include "pipeline/base/status.h"
#include "pipeline/detector/channels.h"
#include "pipeline/instrument/amplifiers.h"
#include "pipeline/statistics/binning.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

absl::StatusOr<Image<float>> SampleRaw(const ChainContext& context, const StoredFrame& stored, Rect region,
                                       int bin) {
  Backend& backend = context.backend;
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<const RawFrame> raw, stored.load());
  const Rect bounds = UntrimmedBounds(*raw);
  const RawFrame whole = Untrimmed(*raw);
  Recipe recipe = context.recipe;
  recipe.amplifier_linearity.clear();  // it would not fit the whole array's one amplifier
  NIGHTJAR_ASSIGN_OR_RETURN(const UploadedFrame uploaded, UploadedFrame::Make(backend, whole, recipe));
  const Plane<float> values = whole.info.rgb ? GreenOf(backend, uploaded.Raw(), whole.info) : uploaded.Raw();
  return Fetch(backend, RunBin(backend, {.values = values, .scale = 1}, {bounds.width, bounds.height},
                               {region.x - bounds.x, region.y - bounds.y, region.width, region.height}, bin));
}

}  // namespace

Plane<float> BinStack(Backend& backend, const Accumulator& stack, double output_scale, Layer layer,
                      Rect region, int bin) {
  const float area = static_cast<float>(output_scale * output_scale);
  Bin op{.weights = stack.weight(), .scale = 1};
  if (layer == Layer::kStack) op.values = stack.light(), op.weight_power = 1, op.scale = area;
  if (layer == Layer::kStackVariance)
    op.values = stack.variance(), op.weight_power = 2, op.scale = area * area;
  if (layer == Layer::kStackWeight) op.values = stack.weight();
  if (layer == Layer::kStackFlags) op.flags = stack.flags(), op.hidden_flags = flag::kMended;
  const Rect grid = stack.grid();
  return RunBin(backend, op, stack.weight().size,
                {region.x - grid.x, region.y - grid.y, region.width, region.height}, bin);
}

Image<float> SampleStack(Backend& backend, const Accumulator& stack, double output_scale, Layer layer,
                         Rect region, int bin) {
  return Fetch(backend, BinStack(backend, stack, output_scale, layer, region, bin));
}

// A mosaic's sums have gaps, so the part that is wanted is resolved first.
Image<float> SampleColours(Backend& backend, const ColourSums& sums, Rect bounds, std::optional<int> colour,
                           Layer layer, Rect region, int bin) {
  Rect part = Intersection(region, bounds);
  if (part.empty()) part = {bounds.x, bounds.y, 1, 1};
  const ResolvedPlanes planes = colour ? sums.Resolve(*colour, part) : sums.Grey(sums.Resolve(part));
  Bin op{.scale = 1};
  if (layer == Layer::kStack) op.values = planes.science;
  if (layer == Layer::kStackVariance) op.values = planes.variance;
  if (layer == Layer::kStackWeight) op.values = op.weights = planes.weight;
  if (layer == Layer::kStackFlags)
    op.flags = planes.flags, op.weights = planes.weight, op.hidden_flags = flag::kMended;
  return Fetch(backend, RunBin(backend, op, planes.science.size,
                               {region.x - part.x, region.y - part.y, region.width, region.height}, bin));
}

absl::StatusOr<Image<float>> SampleFrame(const ChainContext& context, const Reduction& frame,
                                         const StoredFrame& stored, Layer layer, Rect region, int bin) {
  if (layer == Layer::kRaw) return SampleRaw(context, stored, region, bin);
  Backend& backend = context.backend;
  Plane<float> values = layer == Layer::kFrame ? frame.planes.science : Plane<float>{};
  Bin op{.scale = 1};
  if (layer == Layer::kFrameFlags || layer == Layer::kSky) op.flags = frame.planes.flags;
  if (layer == Layer::kSky) {
    values = backend.New<float>(frame.size());
    const Plane<float> with_sky =
        frame.channels.empty() ? frame.calibrated : GreyOfChannels(backend, frame, &Reduction::calibrated);
    backend.Run(AddScaled{with_sky, 1, frame.sky_free, -1, 0, values});
  }
  op.values = values;
  return Fetch(backend, RunBin(backend, op, frame.size(), region, bin));
}

Image<float> CutOut(Backend& backend, const Recipe& recipe, const Reduction& frame, const Affine& to_stack,
                    Rect region) {
  Accumulator part(backend, {DrizzleKernel::kTurbo, 1, recipe.output_scale}, false);
  part.Cover(region);
  const DrizzleInput input{
      {frame.sky_free, frame.planes.variance, frame.planes.flags}, frame.info.distortion, to_stack};
  part.Add({&input, 1});
  return SampleStack(backend, part, recipe.output_scale, Layer::kStack, region, 1);
}

}  // namespace nightjar
