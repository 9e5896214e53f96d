#include "server/scheduling/load_balancer.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace nightjar {
namespace {

constexpr double kMemory = 600;  // seconds; a long exposure must not look like idleness
// Of the busiest detector's rate. An idle one still holds device memory, and may wake.
constexpr double kIdleShare = 1.0 / 16;

double Remaining(double age) {
  return std::exp(-std::max(age, 0.0) / kMemory);
}

}  // namespace

void LoadBalancer::CountFrame(const std::string& detector, double pixels, double time) {
  Detector& counted = detectors_[detector];
  if (counted.frames == 0) counted.first = counted.last = time;
  counted.frames = counted.frames * Remaining(time - counted.last) + 1;
  counted.pixels += (pixels - counted.pixels) / counted.frames;
  counted.last = std::max(counted.last, time);
}

double LoadBalancer::MostFrames(double now) const {
  double most = 1;
  for (const auto& [name, detector] : detectors_) {
    most = std::max(most, detector.frames * Remaining(now - detector.last));
  }
  return most;
}

double LoadBalancer::LoadOf(const Detector& detector, double most_frames, double now) {
  // For the time before its first frame, a detector is taken to have been as busy as the busiest. Otherwise
  // a whole new mosaic would weigh less than one old camera, and all go to one worker.
  const double frames =
      detector.frames * Remaining(now - detector.last) + most_frames * Remaining(now - detector.first);
  return std::max(detector.pixels, 1.0) * std::max(frames, kIdleShare * most_frames);
}

std::size_t LoadBalancer::WorkerOf(const std::string& detector, double now) {
  std::optional<std::size_t>& worker = detectors_[detector].worker;
  if (worker) return *worker;
  std::vector<double> loads(workers_);
  if (workers_ > 1) {
    const double most_frames = MostFrames(now);
    for (const auto& [name, other] : detectors_) {
      if (other.worker) loads[*other.worker] += LoadOf(other, most_frames, now);
    }
  }
  return worker.emplace(std::min_element(loads.begin(), loads.end()) - loads.begin());
}

void LoadBalancer::PlaceAll(const std::map<std::string, std::size_t>& homes, double now) {
  const double most_frames = MostFrames(now);
  std::multimap<double, std::string, std::greater<>> homeless;
  for (auto& [name, detector] : detectors_) {
    if (const auto home = homes.find(name); home != homes.end() && home->second < workers_) {
      detector.worker = home->second;
    } else {
      homeless.emplace(LoadOf(detector, most_frames, now), name);
    }
  }
  for (const auto& [load, name] : homeless) WorkerOf(name, now);
}

std::vector<std::string> LoadBalancer::DetectorsOf(std::size_t worker) const {
  std::vector<std::string> names;
  for (const auto& [name, detector] : detectors_) {
    if (detector.worker == worker) names.push_back(name);
  }
  return names;
}

void LoadBalancer::KeepOnly(const std::set<std::string>& detectors) {
  std::erase_if(detectors_, [&](const auto& entry) { return !detectors.contains(entry.first); });
}

}  // namespace nightjar
