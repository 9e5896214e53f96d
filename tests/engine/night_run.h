// Simulated nights through the engine, and measurements of what comes out.
#pragma once

#include <vector>

#include "client/cli/simulator/night.h"
#include "pipeline/imaging/observation.h"

namespace nightjar {

// The `nir` or `ccd` recipe, with the camera's linearity.
Recipe RecipeFor(const simulator::Night& night);

// One detector and one observation. The night's calibration frames are added at once.
class NightRun {
 public:
  NightRun(Device& device, const simulator::Night& night, const Recipe& recipe);
  NightRun(Device& device, const simulator::Night& night) : NightRun(device, night, RecipeFor(night)) {}

  FrameResult AddCalibration(const StoredFrame& frame, bool preferred = false);
  FrameResult AddLive(const StoredFrame& frame);
  // Without live work.
  void EnlistScience();
  void RefineFully();
  // With `reduced`, that gets the reduced frames in order of time.
  FinishedStack Finish(std::vector<Product>* reduced = nullptr);

  // Where a position of the scene lies in a finished stack's product, if science frame `first` anchors it.
  Point InProduct(Point in_scene, const StackSummary& summary, int first = 0) const;

  const simulator::Night night;
  CalibrationLibrary library;
  Observation observation;
};

// Of the pixels whose centres lie within the circle.
double SumWithin(const Image<float>& image, Point centre, double radius);
// Under a Gaussian window.
Point Centroid(const Image<float>& image, Point near, double sigma = 2);
// Of the defined pixels.
std::vector<double> ValuesIn(const Image<float>& image, Rect region);

}  // namespace nightjar
