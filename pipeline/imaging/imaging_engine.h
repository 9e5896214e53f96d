// The frames of one field, their live stack, and their finished stack.
#pragma once

#include <optional>

#include "pipeline/engine/engine.h"
#include "pipeline/imaging/live_search.h"
#include "pipeline/imaging/live_stack.h"

namespace nightjar {

class Finisher;

class ImagingEngine final : public Engine {
 public:
  explicit ImagingEngine(EngineSetup setup);

  StackSummary summary() const override;
  bool ready() const override { return live_->stack().frames() > 0 && !adrift_; }
  bool has_latest_frame() const override { return latest_.has_value(); }
  Rect Bounds(std::string_view layer) const override;
  Search* search() override { return &search_; }
  Settlement settlement() override { return Settled() ? Settlement::kSettled : Settlement::kNotYet; }

 private:
  friend class LiveSearch;

  FrameResult Reduce(const StoredFrame& frame, const RawFrame& raw) override;
  CoroutineJob Rebuild() override;
  CoroutineJob FindOnSky(bool all_frames, std::optional<Grid>& found) override;  // in locating.cc
  absl::StatusOr<Product> MakeLiveProduct(std::string_view name) override;
  void Clear() override;
  absl::StatusOr<Product> MakeLatestFrame() override;
  absl::StatusOr<Image<float>> SampleLayer(std::string_view layer, Rect region, int bin) override;
  CoroutineJob Visit(std::size_t first, FrameVisitor visitor) override;

  // These are in light_curves.cc.
  CoroutineJob Prepare(std::string product) override;
  CoroutineJob Track(curves::Tracker& tracker) override;
  absl::StatusOr<Product> MakeLiveCurves();
  std::shared_ptr<curves::Tracker> OwnTracker();  // of the live product
  void TrackUnkeptFrame();                        // the latest, before the next replaces it

  // These are in finishing.cc.
  CoroutineJob Compute(ReducedFrameSink on_reduced_frame, Finished& finished) override;
  CoroutineJob ComputeOnGrid(GridRequest grid, ReducedFrameSink on_reduced_frame,
                             Finished& finished) override;
  CoroutineJob ComputeFrame(std::string id, std::optional<Product>& found) override;
  void Unsettle() override { settled_.reset(); }
  // The main field's finisher, if another would do just the same.
  std::shared_ptr<Finisher> Settled();
  // `masters_revision` is of the time at which it began.
  void Settle(std::shared_ptr<Finisher> finisher, std::uint64_t masters_revision);
  CoroutineJob ComputeFields(std::optional<GridRequest> grid, ReducedFrameSink on_reduced_frame,
                             Finished& finished);
  // Stacks the largest field of `records`. Only the `main` field has the observation's coordinates and notes.
  CoroutineJob StackField(ReducedFrameSink on_reduced_frame, bool main, bool may_hand_on,
                          std::optional<GridRequest> grid, std::vector<SweptFrame> records,
                          std::shared_ptr<Finisher>& finisher);
  CoroutineJob MeasureField(Finisher& finisher, bool main, Finished& finished);

  // Whether earlier frames would now be reduced better.
  bool OutdatesEarlierFrames(const FrameResult& result) const;
  void RejectEarlierFrames();
  std::vector<SweptFrame> UnreducedRecords() const;
  std::vector<SweptFrame> ReducedRecords() const;
  std::vector<KnownFrame> FramesToTieTo() const;
  void Show(const FrameVisitor& visitor, const FrameResult& result, const Reduction& frame) const;

  const ChainContext context_;
  std::optional<LiveStack> live_;  // always set; optional only so that it can be replaced
  std::size_t frames_seen_ = 0;    // by the live stack; fewer than there are until it has been rebuilt
  // The live stack began without the earlier frames and matched none of them, so its coordinates are not yet
  // the observation's.
  bool adrift_ = false;
  std::optional<Reduction> latest_;
  std::size_t latest_index_ = 0;
  std::shared_ptr<curves::Tracker> tracker_;  // null until curves are asked for
  std::optional<Product> prepared_curves_;
  LiveSearch search_{*this};
  std::shared_ptr<Finisher> settled_;  // that has run; may be null, or out of date
  std::uint64_t settled_masters_ = 0;  // their revision
};

}  // namespace nightjar
