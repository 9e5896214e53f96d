// The questions that can be asked of an observation of spectra. Any thread but a worker may ask.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/spectra/goals.h"
#include "pipeline/spectra/placed_objects.h"
#include "server/observations/observation_host.h"

namespace nightjar::insight {

// Both are false before the first frame.
bool IsOfSpectra(const ObservationView& view);
bool IsOfAnotherKind(const ObservationView& view);

struct RangeReport {
  spectra::RangeMark mark;
  spectra::RangeOutlook outlook;
  bool rebuilding = false;  // see AwaitsRebuild
};

class SpectrumInspector {
 public:
  explicit SpectrumInspector(ObservationHost& host) : host_(host) {}

  // The live spectra, fetched from the worker once for each change. While they are being rebuilt, it waits.
  absl::StatusOr<std::shared_ptr<const spectra::LiveView>> Spectra();

  absl::Status MarkRange(const spectra::RangeMark& mark);
  absl::Status RemoveRange(const std::string& name);
  absl::StatusOr<std::vector<RangeReport>> Ranges();

  absl::Status PlaceObject(double slit_position);
  absl::Status RemoveObject(double slit_position);
  // Without those of the recipe.
  std::vector<spectra::PlacedObject> Placed() const;

 private:
  absl::StatusOr<std::vector<RangeReport>> MeasureRanges(const std::map<int, spectra::RangeMark>& marks,
                                                         Lineup lineup);
  // Keeps a range that named no object with the one first measured, whichever is the likeliest target later.
  absl::Status Pin(int number, double slit_position);

  ObservationHost& host_;

  std::mutex marking_;   // held from reading the notes to writing one
  std::mutex fetching_;  // held while waiting for the worker, which never takes it
  std::shared_ptr<const spectra::LiveView> spectra_;
  std::uint64_t revision_ = 0;                 // the observation's, before `spectra_` was fetched
  std::vector<spectra::PlacedObject> placed_;  // likewise
};

}  // namespace nightjar::insight
