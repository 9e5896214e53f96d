// Computes a stack from raw frames alone:
//
//   1. reduce and register every frame, look for faults that the masters left in them, and review the sky;
//   2. make the deep model, and improve it while a large object is still growing in it;
//   3. reduce every frame again with the model's mask, reject what differs from it, and drizzle.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/engine/coroutine_job.h"
#include "pipeline/imaging/coordinates.h"
#include "pipeline/imaging/gridding.h"
#include "pipeline/imaging/sky_review.h"
#include "pipeline/imaging/solving.h"
#include "pipeline/imaging/survey.h"
#include "pipeline/imaging/sweep.h"
#include "pipeline/stacking/consistency.h"
#include "pipeline/stacking/expectation.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// Whether finishing makes one, between its first pass and its last.
inline bool NeedsDeepModel(const Recipe& recipe) {
  return recipe.reject_outliers || recipe.sky_passes == 2;
}

class Finisher {
 public:
  struct Options {
    // Short slices, for work beside a live stack. The stack is the same.
    bool in_background = false;
    // Where a frame lies in the observation's coordinates. The stack is drawn in those.
    std::function<std::optional<Affine>(const std::string& id)> known_place;
    std::function<absl::Status(const FrameResult&, Product)> on_reduced_frame;
    // Draws it on its first frame's pixels instead, so that it depends on nothing but the frames.
    bool on_own_pixels = false;
    // The frames of further fields go to another Finisher, and not to `on_reduced_frame`.
    bool hands_on = false;
    // With `on_own_pixels`: draws it on these instead, if it can.
    std::optional<GridRequest> grid;
  };

  // The records need only `stored`, and `excluded` in their results.
  Finisher(ChainContext context, std::vector<SweptFrame> records, Options options);

  CoroutineJob Run();
  // In place of Run: only registers the frames, and says where they are if they solve.
  CoroutineJob Locate(std::optional<Grid>& found);

  // Once Run has ended: gives `sink` one record's frame as `on_reduced_frame` had it, bit for bit, and
  // nothing if it cannot be read. Needs `can_reduce_again`.
  CoroutineJob ReduceAgain(std::size_t index, ReducedFrameSink sink);
  bool can_reduce_again() const { return last_pass_.swept; }

  // The outcome, once Run has ended. The records are in order of time.
  std::vector<SweptFrame>& records() { return records_; }
  Stack& stack() { return stack_; }
  Registrar& registrar() { return registrar_; }
  astrometry::Locator& locator() { return locator_; }
  const ConsistencyCheck& consistency() const { return consistency_; }
  const ChainContext& context() const { return context_; }
  checks::Evidence evidence() { return survey_.evidence(); }
  // From the stack's coordinates to the observation's.
  const Affine& to_observation() const { return to_observation_; }
  // Some read of a frame, or of one of the library's, has failed, in Run or in a later sweep of the records.
  bool has_missed_frames() const;
  // The stack is as `on_own_pixels` draws it, whether that was asked for or not.
  bool is_on_own_pixels() const { return is_on_own_pixels_; }
  // For the header of a stack on a grid.
  const std::vector<Keyword>& grid_keywords() const { return gridding_.keywords; }
  // With `hands_on`: the places among the records of those frames.
  const std::vector<std::size_t>& handed_on() const { return handed_on_; }

 private:
  // What a frame of the last pass owed to the frames before it.
  struct LastPass {
    bool swept = false;                     // otherwise it had the frames of the first
    std::size_t first_drifting = SIZE_MAX;  // from this record on, the sky was known to drift
    Plane<int> contested;                   // for each record, as in RejectionQuota
  };

  void MakeNightSkyFlat();
  void FitFlatsToSky();
  CoroutineJob PlaceFrames();
  CoroutineJob Register();
  void AlignFrames(const std::vector<Subject>& subjects, std::vector<Placement>& placements);
  std::optional<Tie> TieToObservation(const std::vector<Subject>& subjects,
                                      const std::vector<Placement>& placements,
                                      std::span<const std::size_t> sound);
  // For a stack on its own pixels.
  void LieAgainst(const Tie& tie);
  void MoveToGrid(std::span<const Subject> subjects);
  CoroutineJob MakeModels();
  CoroutineJob MakeModel(std::span<SweptFrame> frames);  // some of the records
  std::span<SweptFrame> SampleOfNight();
  double TypicalDither() const;  // pixels
  bool NeedsAnotherModel(int models, double flux_before) const;
  void WarnOfSelfSubtraction();
  CoroutineJob Combine();
  // Readies a frame for the rejection of outliers. False when there is nothing to compare it with.
  bool ExpectOthers(RejectionTallies& tallies, Reduction& frame, const SweptFrame& record);
  Product ProductOf(const Reduction& frame, const SweptFrame& record) const;
  std::optional<Persistence> PersistenceBefore(std::size_t index) const;
  double UnditheredWith(const SweptFrame& record) const;
  Sweep::Options SweepOptions();

  ChainContext context_;
  std::vector<SweptFrame> records_;
  const Options options_;
  Size size_;
  Registrar registrar_;
  astrometry::Locator locator_;
  Stack stack_;
  ConsistencyCheck consistency_;
  FrameSurvey survey_;
  Affine to_observation_;
  Gridding gridding_;
  int stacked_ = 0;
  std::vector<std::size_t> handed_on_;
  bool sky_drifts_ = false;
  std::vector<Sweep::Reduced> kept_;  // the first pass, when it is small enough to keep
  std::optional<DeepModel> model_;
  SkyReview sky_review_;
  LastPass last_pass_;
  const std::shared_ptr<std::atomic<bool>> read_failed_ =
      std::make_shared<std::atomic<bool>>();  // on any thread
  const std::uint64_t failed_reads_before_ = context_.masters.failed_reads();
  bool is_on_own_pixels_ = true;
};

}  // namespace nightjar
