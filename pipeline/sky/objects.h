// Finding the objects of the deep stack, which the second sky pass masks.
#pragma once

#include "pipeline/backend/backend.h"
#include "pipeline/geometry/transform.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar {

// The largest extended object.
struct LargestObject {
  double radius = 0;  // pixels
  double flux = 0;    // ADU/s, without its stars
};

// Sets the object marks of `model`. `significance` is the same image in units of its noise.
LargestObject MarkObjectsIn(Backend& backend, const Recipe& recipe, const Plane<float>& model,
                            Plane<float> significance);
// The same, with the regions of sky.mask. `origin` is the model's first pixel in the first frame's.
LargestObject MarkObjectsIn(Backend& backend, const Recipe& recipe, const Plane<float>& model,
                            Plane<float> significance, Point origin);

// The mean of 3 x 3 pixels `step` apart, which adds 2 step^2 / 3 px^2 to the variance of a star's profile.
Plane<float> Smoothed(Backend& backend, const Plane<float>& image, int step);

}  // namespace nightjar
