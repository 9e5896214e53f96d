// Which worker has which detector.
//
// A detector goes to the worker with the least load, and stays. Load is the pixels that a worker's detectors
// have lately brought. Seconds would mislead: a mosaic is placed during its first exposure, when a device's
// time goes on loading kernels and making plans.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace nightjar {

// Times are seconds on any one clock. For one thread at a time.
class LoadBalancer {
 public:
  explicit LoadBalancer(std::size_t workers) : workers_(workers) {}

  void CountFrame(const std::string& detector, double pixels, double time);
  // Decides, if that detector has no worker yet.
  std::size_t WorkerOf(const std::string& detector, double now);
  // After a restart, for every detector that has been counted: it keeps its worker in `homes`, and those
  // without one are spread, the heaviest first.
  void PlaceAll(const std::map<std::string, std::size_t>& homes, double now);

  std::vector<std::string> DetectorsOf(std::size_t worker) const;
  void KeepOnly(const std::set<std::string>& detectors);

 private:
  struct Detector {
    std::optional<std::size_t> worker;
    double first = 0, last = 0;  // the times of its frames
    double frames = 0;           // at `last`; each counts for less as it ages
    double pixels = 0;           // of one frame, as a mean with the same weights
  };

  double MostFrames(double now) const;
  static double LoadOf(const Detector& detector, double most_frames, double now);

  const std::size_t workers_;
  std::map<std::string, Detector> detectors_;
};

}  // namespace nightjar
