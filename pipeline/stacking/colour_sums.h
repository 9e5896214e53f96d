// The running sums of a colour stack. Each pixel of a frame is drizzled into the plane of its own colour.
#pragma once

#include <array>
#include <vector>

#include "pipeline/products/product.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/steps/reduction.h"

namespace nightjar {

// A stack's planes in output units.
struct ResolvedPlanes : FramePlanes {
  Plane<float> weight;
};
using ResolvedColours = std::array<ResolvedPlanes, kColours>;

class ColourSums {
 public:
  ColourSums(Backend& backend, DropShape drop, ColourForm form);

  // Gives `whole`, which has the frame's place and scale, an input for each colour. `undithered` is as in
  // Stack.
  void Split(const Reduction& frame, double undithered, DrizzleInput& whole) const;
  // These take what Split has made. If memory runs out, no colour is added to.
  void Add(Rect bounds, std::span<const DrizzleInput> frames);
  void Count(const DrizzleInput& whole);

  // `region` lies within the planes. What a mosaic's dither leaves empty is filled, and flagged.
  ResolvedPlanes Resolve(int colour, Rect region) const;
  ResolvedColours Resolve(Rect region) const;
  // The weight is that of a monochrome stack with the same noise.
  ResolvedPlanes Grey(const ResolvedColours& colours) const;

  ColourForm form() const { return form_; }
  const Accumulator& of(int colour) const { return sums_[colour]; }

 private:
  Backend* backend_;
  DropShape drop_;
  ColourForm form_;
  std::vector<Accumulator> sums_;
  std::array<double, kColours> weights_ = {};  // of all frames
  double grey_weight_ = 0, least_weight_ = INFINITY;
};

ColourCubes DownloadColours(Backend& backend, const ResolvedColours& colours);

// The share of a colour stack's values that are filled in, counting the deep parts most.
double FilledShare(const Product& stack);

}  // namespace nightjar
