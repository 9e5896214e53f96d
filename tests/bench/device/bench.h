// Timing and checking the cases of nightjar-bench.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/cli/simulator/night.h"
#include "pipeline/backend/backend.h"

namespace nightjar::bench {

inline constexpr int kFrameCounts[] = {9, 23};

struct Case {
  std::string name;
  double bytes_per_pixel = 0;  // the least that the job reads and writes, for each pixel of one frame
  // For work that only queues kernels within steps: timed by the device. Otherwise, by the host's clock
  // from the first call until the device is idle.
  bool device_timed = false;
  std::function<void()> prepare;  // before each run, untimed
  std::function<void()> run;
  std::function<std::string()> check;  // after the last run; says what is wrong
};

class Bench {
 public:
  // Runs only the cases whose names contain `filter`.
  Bench(Backend& backend, int side, int repeats, std::string filter);

  Backend& backend() const { return backend_; }
  Size size() const { return size_; }
  int repeats() const { return repeats_; }
  bool Wants(const std::string& name) const { return name.find(filter_) != std::string::npos; }

  // Prints the median of the runs after the first two.
  void Measure(const Case& test);
  void Record(const std::string& name, double milliseconds, double bytes_per_pixel,
              const std::string& fault = "");

  bool failed() const { return failed_; }
  std::string Json() const;

  template <class T>
  Image<T> Fetch(const Plane<T>& plane) const {
    return backend_.Download(plane).Get();
  }
  // Pixels all over the frame, its corners included, for the checks.
  std::vector<std::pair<int, int>> Probes() const;

 private:
  double Time(const Case& test);

  Backend& backend_;
  const Size size_;
  const int repeats_;
  const std::string filter_;
  double bytes_per_millisecond_ = 0;
  std::vector<std::pair<std::string, double>> results_;
  bool failed_ = false;
};

// Empty when the two agree.
std::string Compare(const char* what, double found, double expected, double tolerance);

// An infrared night with stars, cosmic rays and a non-linear detector, and its frames in pinned memory.
struct BenchNight {
  BenchNight(Backend& backend, Size size, bool distorted);

  simulator::Night night;
  std::vector<simulator::Frame> science;
  std::vector<StoredFrame> calibrations, frames;
};

void MeasurePlainSteps(Bench& bench);
void MeasureNightSteps(Bench& bench);
void MeasureDifferences(Bench& bench);
void MeasureSpectra(Bench& bench);
// Writes its image to `save_as`, unless that is empty.
absl::Status MeasureSourceTable(Bench& bench, const std::string& save_as);
void MeasureSolving(Bench& bench);

}  // namespace nightjar::bench
