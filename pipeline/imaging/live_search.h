// Compares an imaging engine's live stack, and its latest frame, with the template in idle time.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "pipeline/calibration/templates.h"
#include "pipeline/engine/engine.h"
#include "pipeline/engine/search.h"
#include "pipeline/imaging/alert_ledger.h"
#include "pipeline/imaging/differencing.h"
#include "pipeline/imaging/sighting_log.h"

namespace nightjar {

class ImagingEngine;

inline bool IsSearchLayer(std::string_view layer) {
  return layer == layer_name::kDifference || layer == layer_name::kTemplate || layer == layer_name::kScore;
}

// A live frame's running sky leaves ghosts of its neighbours' stars. What fades must have been there.
inline bool IsGhost(const difference::Candidate& peak) {
  return peak.flux.value < 0 && peak.template_flux < -peak.flux.value / 2;
}

// `pixel` is one of the planes of `stack`, which lie on `grid`.
DifferenceFlux DifferenceFluxOf(Point pixel, Flux flux, const StackSummary& stack,
                                const difference::SkyGrid& grid);

class LiveSearch final : public Search {
 public:
  explicit LiveSearch(ImagingEngine& engine) : engine_(engine) {}

  bool due() override;
  absl::Status Advance(bool settled) override;
  std::shared_ptr<const Alerts> alerts() const override { return alerts_; }
  void Restore(std::shared_ptr<const Alerts> alerts) override { alerts_ = std::move(alerts); }
  std::vector<CurvePoint> CurveOf(const Subject& subject) const override;
  std::optional<Cutouts> CutoutsOf(const Subject& subject) const override;

  // Of the layers; empty until a comparison has ended.
  Rect bounds() const { return last_ ? last_->summary.bounds : Rect{}; }
  Image<float> Sample(std::string_view layer, Rect region, int bin) const;

  // Makes the candidates those of the finished stack. Both give the product's table its ids, but in a
  // live stack, which stands in for frames that were not kept, one that no comparison has told of gets 0.
  void Settle(const Changes& changes, Finished& finished);
  void Label(const Changes& changes, Finished& live) const;

  // Frames that merely cannot be read refute nothing.
  void WithdrawIfAllExcluded();

  // Frees the device's memory. The alerts stay.
  void Clear();

 private:
  // What a comparison rests on.
  struct Inputs {
    std::uint64_t stack = 0, library = 0;  // revisions
    Notes notes;
  };

  struct Comparison {
    StackSummary summary;  // with a WCS
    std::string template_name;
    std::vector<std::string> warnings;
    difference::Subtraction subtraction;

    DifferenceFlux FluxAt(Point pixel, Flux flux) const {
      return DifferenceFluxOf(pixel, flux, summary, subtraction.science.grid);
    }
    Point PixelOf(Point in_stack) const {
      return {in_stack.x - summary.bounds.x, in_stack.y - summary.bounds.y};
    }
  };

  // Better templates than the one in use, which could not be subtracted.
  struct Unfit {
    std::vector<std::string> ids, warnings;
    int frames = 0;  // in the stack at the time
  };

  // A copy shares the engine's planes.
  struct LatestFrame {
    Reduction frame;
    FrameResult result;
    std::size_t number = 0;
  };

  // What a frame showed when it was subtracted alone.
  struct SearchedFrame {
    std::size_t number = 0;
    int stacked = 0;  // frames in the stack at the time
    std::vector<Finding> findings;
    std::vector<std::pair<Point, Point>> peaks;  // on the detector and in the stack, blemishes too

    // Whether it had a peak at that place on the detector, while another part of the sky was there.
    bool HasBlemish(Point on_detector, Point in_stack, double fwhm) const;
  };

  bool IsOutdated();
  bool AreAllExcluded() const;
  bool MustWithdrawAll() const { return alerts_ && alerts_->frames > 0 && AreAllExcluded(); }
  CoroutineJob Compare();
  TemplateChoice Choose(const StackSummary& stack) const;
  absl::Status OpenTemplate(const StoredFrame& chosen);
  CoroutineJob SubtractFrom(const difference::Science& science, difference::Subtraction& subtraction);
  std::optional<LatestFrame> Latest() const;
  CoroutineJob SearchFrame(const LatestFrame& latest, const Comparison& comparison);
  // Reduces again the frames that have not been looked at in some place.
  CoroutineJob LookBack();

  Alerts Revised(const Comparison& comparison, const difference::Search& found);
  void KeepOrWithdraw(const Comparison& comparison, std::span<Alert* const> unmatched);
  void MeasureTargets(const Comparison& comparison, Alerts& alerts) const;
  void Follow(const Alerts& alerts);
  void JudgeStackCandidates(Alerts& alerts) const;
  void JudgeFrameCandidate(Alert& alert) const;
  void Tell(Alerts alerts);
  void TellOnly(std::vector<std::string> warnings);

  ImagingEngine& engine_;
  std::shared_ptr<const Alerts> alerts_;
  bool settled_ = false;

  std::optional<std::uint64_t> library_seen_;  // the revision at which the next was told
  bool has_templates_ = false;
  std::optional<Inputs> compared_;
  std::string template_id_;
  Unfit unfit_;
  std::optional<difference::Template> template_;

  std::shared_ptr<const Comparison> last_;
  std::map<int, difference::Candidate> in_stack_;  // by id, in stack coordinates
  std::optional<SearchedFrame> searched_;          // the last
  SightingLog log_;
  bool lacks_frames_ = false;  // the log does

  std::optional<CoroutineJob> comparing_, looking_back_;  // the first goes first
};

}  // namespace nightjar
