// The running sums of a drizzled stack.
#pragma once

#include <span>
#include <vector>

#include "pipeline/detector/detector.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar {

struct DrizzleInput {
  FramePlanes planes;
  std::shared_ptr<const Distortion> distortion;  // null for none
  Affine to_stack;
  double weight = 1, scale = 1, shared_variance = 0;  // as in DrizzleFrame
  std::vector<DrizzleInput> colours;                  // of a colour frame, in place of `planes`
};

struct DropShape {
  DrizzleKernel kernel = DrizzleKernel::kTurbo;
  double pixfrac = 1;
  double output_scale = 1;  // input pixels in an output pixel

  float size() const { return static_cast<float>(pixfrac / output_scale); }  // output pixels
};

// The weight below which an output pixel has no value, where the lightest frame has `frame_weight`. Lanczos
// weights cancel at a frame's edge, and dividing by what is left would only magnify noise.
inline double LeastPixelWeight(DropShape drop, double frame_weight) {
  return frame_weight * std::pow(drop.output_scale, 2) *
         (drop.kernel == DrizzleKernel::kLanczos3 ? 0.2 : 1e-4);
}

// The output pixels that a frame touches.
Rect Footprint(Size frame, const Distortion* distortion, const Affine& to_stack);
// The smallest rectangle around both; an empty one counts for nothing.
Rect Union(Rect a, Rect b);

// Positions are stack coordinates. Copies share their planes until one of them is added to.
class Accumulator {
 public:
  // Without `full` it keeps no variance and no flags, and has only the point and turbo kernels.
  Accumulator(Backend& backend, DropShape drop, bool full) : backend_(&backend), drop_(drop), full_(full) {}

  // Grows the planes, by whole tiles, to hold `region`.
  void Cover(Rect region);
  // What falls outside the planes is lost. The frames have one size.
  void Add(std::span<const DrizzleInput> frames);

  // The same in two halves, after Cover and within the caller's step. Only the first needs memory, and only
  // the second changes the sums. The frames must outlive both.
  struct Mapped {
    std::span<const DrizzleInput> frames;  // as many as one kernel takes, with one distortion
    Rect area;                             // of the planes
    Plane<TileMap> tiles;
  };
  std::vector<Mapped> Map(std::span<const DrizzleInput> frames) const;
  void AddMapped(const Mapped& mapped);

  // Science, variance and flags in output units, and the weight. Needs `full`.
  std::pair<FramePlanes, Plane<float>> Resolve(Rect region, double least_weight) const;

  Rect grid() const { return grid_; }  // what the planes hold
  const Plane<float>& light() const { return light_; }
  const Plane<float>& weight() const { return weight_; }
  const Plane<float>& variance() const { return variance_; }
  // With the reasons for which pixels were left out, which Resolve keeps only where none was used.
  const Plane<Flags>& flags() const { return flags_; }

 private:
  void MoveTo(Rect grid);  // new planes
  Mapped MapAlike(std::span<const DrizzleInput> frames) const;
  template <class Drop, bool kFull>
  void Run(Drop drop, const Mapped& mapped);

  Backend* backend_;
  DropShape drop_;
  bool full_;
  Rect grid_;
  Plane<float> light_, weight_, variance_;
  Plane<Flags> flags_;
};

}  // namespace nightjar
