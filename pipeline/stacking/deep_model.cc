#include "pipeline/stacking/deep_model.h"

#include <algorithm>

namespace nightjar {
namespace {

// How far a star's pixel can honestly lie from the stack's: resampling twice lowers a sharp star's peak,
// and seeing moves light between core and wings.
void AllowForSeeing(double frame_fwhm, double stack_fwhm, Reduction& frame) {
  const double ratio = frame_fwhm / stack_fwhm;
  const double tolerance = 0.2 + 2.8 / (frame_fwhm * frame_fwhm) + 4 * std::abs(std::log(ratio));
  frame.tolerance = std::isnan(tolerance) ? 1.5f : static_cast<float>(tolerance);
  // One pixel can hold most of a sharp star, whose measured width says little of that.
  if (frame.sharp_stars) frame.tolerance = std::max(frame.tolerance, 3.f);
  // Up to this width, noise can make a faint star's core as sharp as a hit.
  frame.undersampled = frame.has_peers && (frame.sharp_stars || !(frame_fwhm > 3));
  constexpr double kFwhm2PerVariance = 5.545;
  frame.blur = ratio > 1.15 ? (frame_fwhm * frame_fwhm - stack_fwhm * stack_fwhm) / kFwhm2PerVariance : 0;
}

MapPixels MappingInto(const Reduction& frame, const Affine& transform, Rect grid) {
  return MappingOf(frame.info.distortion.get(), Affine::Shift(-grid.x, -grid.y).After(transform));
}

}  // namespace

DeepModelMaker::DeepModelMaker(Backend& backend, Rect bounds, int frames) : backend_(backend) {
  constexpr std::size_t kPixelsInAllLayers = 256 << 20;
  const auto layers = std::clamp<std::size_t>(kPixelsInAllLayers / bounds.area(), 3, MedianOfLayers::kLayers);
  while (layers_.size() < std::min<std::size_t>(layers, frames))
    layers_.emplace_back(backend, DropShape{}, false).Cover(bounds);
  heaviest_.resize(layers_.size());
}

void DeepModelMaker::Add(const DrizzleInput& frame) {
  AddAsOne({&frame, 1});
}

void DeepModelMaker::AddAsOne(std::span<const DrizzleInput> parts) {
  const std::size_t layer = added_++ % layers_.size();
  double weight = 0;
  for (const DrizzleInput& part : parts) layers_[layer].Add({&part, 1}), weight += part.weight;
  heaviest_[layer] = std::max(heaviest_[layer], weight);
}

DeepModel DeepModelMaker::Median(double fwhm, Plane<float>& significance) {
  DeepModel model{backend_.New<float>(layers_[0].light().size), layers_[0].grid(), fwhm, layers_.size() >= 3};
  model.frames = static_cast<int>(added_), model.depth = backend_.New<float>(model.image.size);
  significance = backend_.New<float>(model.image.size);
  {
    const StepScope step(backend_, Step::kReject);
    MedianOfLayers op{.median = model.image, .significance = significance};
    CountFrames count{.frames = model.depth};
    for (std::size_t k = 0; k < MedianOfLayers::kLayers; ++k) {
      const Accumulator& layer = layers_[k < layers_.size() ? k : 0];
      op.light[k] = layer.light().data(), op.weight[k] = layer.weight().data(),
      op.used[k] = k < layers_.size() ? 1 : 0;
      count.weight[k] = op.weight[k];
      if (k < layers_.size() && heaviest_[k] > 0) count.per_weight[k] = static_cast<float>(1 / heaviest_[k]);
    }
    backend_.Run(op);
    backend_.Run(count);
  }
  layers_.clear();
  return model;
}

DeepModel DeepModelMaker::Finish(const Recipe& recipe, double fwhm) {
  Plane<float> significance;
  DeepModel model = Median(fwhm, significance);
  model.largest = MarkObjectsIn(backend_, recipe, model.image, significance,
                                {static_cast<double>(model.grid.x), static_cast<double>(model.grid.y)});
  return model;
}

MapPixels MappingOf(const Distortion* distortion, const Affine& transform) {
  Distortion all = distortion ? *distortion : Distortion{};
  // The pixel itself and the transform join the polynomial.
  all.x[0] += all.origin.x, all.x[Distortion::Term(1, 0)] += all.unit;
  all.y[0] += all.origin.y, all.y[Distortion::Term(0, 1)] += all.unit;
  MapPixels op{static_cast<float>(all.origin.x), static_cast<float>(all.origin.y),
               static_cast<float>(1 / all.unit)};
  for (int k = 0; k < Distortion::kMaxTerms; ++k) {
    op.x_terms[k] =
        static_cast<float>(transform.xx * all.x[k] + transform.xy * all.y[k] + (k == 0 ? transform.dx : 0));
    op.y_terms[k] =
        static_cast<float>(transform.yx * all.x[k] + transform.yy * all.y[k] + (k == 0 ? transform.dy : 0));
  }
  return op;
}

PixelMap MapOf(Backend& backend, Size frame, const Distortion* distortion, const Affine& transform) {
  PixelMap map{backend.New<float>(frame), backend.New<float>(frame)};
  MapPixels op = MappingOf(distortion, transform);
  op.to_x = map.x, op.to_y = map.y;
  backend.Run(op);
  return map;
}

void Expect(Backend& backend, const DeepModel& model, const Affine& to_model, double transparency,
            double fwhm, Reduction& frame) {
  const StepScope step(backend, Step::kReject);
  frame.expected = backend.New<float>(frame.size());
  backend.Run(
      MapAndProject<false>{MappingInto(frame, to_model, model.grid),
                           {{}, {}, model.image, {}, 0, static_cast<float>(transparency), frame.expected}});
  frame.has_peers = model.is_robust || model.frames > 1;
  AllowForSeeing(fwhm, model.fwhm, frame);
}

void Expect(Backend& backend, const Accumulator& stack, const Affine& to_stack, double transparency,
            double least_weight, double stack_fwhm, Reduction& frame) {
  const StepScope step(backend, Step::kReject);
  frame.expected = backend.New<float>(frame.size());
  backend.Run(MapAndProject<true>{MappingInto(frame, to_stack, stack.grid()),
                                  {{},
                                   {},
                                   stack.light(),
                                   stack.weight(),
                                   static_cast<float>(least_weight),
                                   static_cast<float>(transparency),
                                   frame.expected}});
  frame.has_peers = true;
  AllowForSeeing(frame.catalogue.fwhm, stack_fwhm, frame);
}

}  // namespace nightjar
