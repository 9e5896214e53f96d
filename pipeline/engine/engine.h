// One observation of some kind, on one device, for one thread at a time. This class keeps the frames and
// decides when to refine; a kind derives from it and supplies the reduction.
//
// Errors: ResourceExhausted when device memory ran out, and Internal when the device failed and can no
// longer be trusted. A frame that cannot be reduced is no error: its result says so, and the rest go on.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/engine/coroutine_job.h"
#include "pipeline/engine/kind.h"
#include "pipeline/geometry/grid.h"
#include "pipeline/products/product.h"

namespace nightjar {

namespace curves {
class Tracker;
}
class Search;  // in search.h

struct Finished {
  std::vector<Product> products;  // in their kind's order; none when no frame could be used
  StackSummary summary;
  std::vector<FrameResult> frames;              // by start time and then id
  std::map<std::string, StackSummary> further;  // of the further products, by name
  std::string template_id;                      // of the library's frame that was subtracted; empty for none

  // In the summary, and at the top of the first product's history.
  void Warn(const std::string& warning) {
    summary.warnings.push_back(warning);
    products.front().history.insert(products.front().history.begin(), "warning: " + warning);
  }
};

// Gets each reduced frame, rejected ones too. An error ends the job.
using ReducedFrameSink = std::function<absl::Status(const FrameResult&, Product)>;

struct FinishCallbacks {
  ReducedFrameSink on_reduced_frame;  // without it, no frame is downloaded
  std::function<void(Finished)> on_finished;
  std::optional<GridRequest> grid;  // a kind that makes no images of the sky passes over it
};

// Gives a part of one reduced frame, resampled to stack coordinates and not scaled for transparency.
using FrameCutter = std::function<Image<float>(Rect region)>;
using FrameVisitor = std::function<void(const FrameResult&, const FrameCutter&)>;

// Where frames lie in the observation's stack coordinates, by id. These define the coordinates.
using Places = std::map<std::string, Affine>;

class Engine {
 public:
  explicit Engine(EngineSetup setup);
  Engine(const Engine&) = delete;
  virtual ~Engine() = default;

  // Reduces a science frame from what is known so far, and adds it to the live products. `raw` is what
  // `frame.load` gives.
  absl::StatusOr<FrameResult> Add(StoredFrame frame, const RawFrame& raw);
  // Takes a frame without live work, for a batch or after a restart. Refinement and finishing reduce it.
  void Enlist(StoredFrame frame);
  // The live products follow at the next refinement.
  absl::Status Exclude(const std::string& id, bool excluded);
  void SetNotes(Notes notes);

  // Whoever keeps an observation for longer than its engine stores the new places, and restores them all.
  Places TakeNewPlaces() { return std::exchange(new_places_, {}); }
  void RestorePlaces(Places places) { places_ = std::move(places); }

  // Idle work: rebuilds the live products as finishing would, and swaps them in when done. kDue means that
  // they are known to be wrong (provisional, excluded or enlisted frames, or a late master), so a busy
  // worker should still give it slices; kUseful that they would merely improve.
  enum class Refinement { kNone, kUseful, kDue };
  Refinement refinement();
  absl::Status Refine();  // one slice
  // Says that no frame has come for so long. If refinement is short beside that, one more becomes useful,
  // after which finishing finds the frames settled.
  void NoteQuiet(double seconds);
  // Other idle work, which goes first. Null for a kind that compares nothing with a template.
  virtual Search* search() { return nullptr; }

  // Computes the products anew from the raw frames taken so far; when some were not kept, gives the live
  // ones with a warning. Frames may still be added afterwards.
  std::unique_ptr<Job> Finish(FinishCallbacks callbacks);
  // Says where the catalogue puts the stack, without making it: by a frame or two, or by all, which takes
  // about a third as long as finishing. `found` must outlive the job, and stays empty for want of a solution.
  std::unique_ptr<Job> Locate(bool all_frames, std::optional<Grid>& found);

  // One frame as finishing reduces it. `found` must outlive the job, and stays empty if it cannot be reduced.
  std::unique_ptr<Job> ReduceAgain(std::string id, std::optional<Product>& found);

  // A finishing, or a refinement that has caught up, leaves the frames settled until they or their masters
  // change. Finishing then only measures the stack, and ReduceAgain reduces only the one frame.
  enum class Settlement { kNever, kNotYet, kSettled };
  virtual Settlement settlement() { return Settlement::kNever; }

  // Frees the device memory of an observation that has gone quiet. Refinement brings the products back.
  void Release();
  // The same, but the frames stay settled.
  void ReleaseLiveProducts();

  // Grows whenever the live products change.
  std::uint64_t revision() const { return revision_; }
  // Grows whenever the results of earlier frames have been rewritten.
  std::uint64_t generation() const { return generation_; }
  const Kind& kind() const { return setup_.kind; }
  const Recipe& recipe() const { return setup_.recipe; }
  const StarCatalog* catalog() const { return setup_.catalog.get(); }  // null for none
  const Notes& notes() const { return notes_; }
  MasterStore& masters() const { return setup_.library.masters(); }
  const std::vector<StoredFrame>& stored() const { return stored_; }   // in order of arrival
  const std::vector<FrameResult>& frames() const { return results_; }  // in the same order
  virtual StackSummary summary() const = 0;
  // Whether the live products have anything that is fit to be shown.
  virtual bool ready() const { return summary().frames > 0; }

  // A live product; an empty name means the main one. FailedPrecondition while there is none.
  absl::StatusOr<Product> Download(std::string_view name = {});
  // Does beforehand, in slices, the work that would make that call a long one.
  std::unique_ptr<Job> PrepareDownload(std::string_view name);
  virtual bool has_latest_frame() const { return false; }
  absl::StatusOr<Product> DownloadLatestFrame();

  // Empty while the layer has no pixels.
  virtual Rect Bounds(std::string_view /*layer*/) const { return {}; }
  // Binned on the device: each pixel is the mean (for flags, the union) of `bin` x `bin` pixels of
  // `region`, and NaN without data. `region` may reach past the bounds.
  absl::StatusOr<Image<float>> Sample(std::string_view layer, Rect region, int bin);
  // Shows `visitor` the stacked frames from number `first` in order of arrival.
  std::unique_ptr<Job> VisitFrames(std::size_t first, FrameVisitor visitor);
  // Has `tracker`, which must outlive the job, measure its stars in the frames that it has not seen.
  std::unique_ptr<Job> TrackStars(curves::Tracker& tracker);

 protected:
  // What every kind supplies. These may throw what a back end throws.

  // The frame becomes the last of stored() and frames() after this, which fills in its id and timings.
  virtual FrameResult Reduce(const StoredFrame& frame, const RawFrame& raw) = 0;
  // Makes the live products anew from stored(), which may grow meanwhile, and calls SetResults.
  virtual CoroutineJob Rebuild() = 0;
  // From stored() alone. `on_reduced_frame` may be empty.
  virtual CoroutineJob Compute(ReducedFrameSink on_reduced_frame, Finished& finished) = 0;
  // Called only while the summary has frames.
  virtual absl::StatusOr<Product> MakeLiveProduct(std::string_view name) = 0;
  // Drops what Rebuild can make again.
  virtual void Clear() = 0;

  // What a kind may supply. By default there is no such thing.
  virtual CoroutineJob ComputeOnGrid(GridRequest grid, ReducedFrameSink on_reduced_frame, Finished& finished);
  virtual CoroutineJob ComputeFrame(std::string id, std::optional<Product>& found);  // by Compute
  virtual void Unsettle() {}
  virtual CoroutineJob FindOnSky(bool all_frames, std::optional<Grid>& found);
  virtual absl::StatusOr<Product> MakeLatestFrame();
  virtual absl::StatusOr<Image<float>> SampleLayer(std::string_view layer, Rect region, int bin);
  virtual CoroutineJob Visit(std::size_t first, FrameVisitor visitor);
  virtual CoroutineJob Prepare(std::string product);
  virtual CoroutineJob Track(curves::Tracker& tracker);

  // Whether the live products, made under the notes `before`, are wrong under the present ones.
  virtual bool OutdatedByNotes(const Notes& /*before*/) const { return false; }

  // What a kind may use.
  Backend& backend() const { return setup_.device.backend(); }
  std::size_t IndexOf(const std::string& id) const { return index_of_.at(id); }
  bool all_kept() const { return all_kept_; }  // every frame can be loaded again
  bool catching_up() const {
    return catching_up_;
  }  // a refinement need not hurry, and should settle the frames
  // The result of a frame before a rebuild or a finishing has reduced it.
  FrameResult Unreduced(std::size_t index) const;
  // One for each of stored(). The live timings are kept.
  void SetResults(std::vector<FrameResult> results);
  // Says that the live products are wrong until they have been rebuilt.
  void RequestRefinement() { ++faults_; }
  std::optional<Affine> PlaceOf(const std::string& id) const;
  void SetPlace(const std::string& id, const Affine& to_stack);

 private:
  void Append(StoredFrame frame, FrameResult result);
  void NoteMasters(const FrameInfo& info);
  CoroutineJob RunRefinement();
  CoroutineJob RunFinishing(FinishCallbacks callbacks);
  absl::StatusOr<Finished> FinishFromLive();

  const EngineSetup setup_;
  Notes notes_;
  Places places_, new_places_;

  std::vector<StoredFrame> stored_;
  std::vector<FrameResult> results_;
  absl::flat_hash_map<std::string, std::size_t> index_of_;
  bool all_kept_ = true;

  std::uint64_t revision_ = 0, generation_ = 0;
  std::uint64_t faults_ = 0, faults_mended_ = 0;  // things that made the live products wrong
  std::size_t refined_ = 0;                       // frames in the last refinement
  std::optional<CoroutineJob> refining_;
  double refining_seconds_ = 0;  // that the latest has taken
  bool catching_up_ = false;
  std::pair<std::size_t, std::uint64_t> caught_up_;  // the frames and faults at the last try

  std::optional<FrameInfo> calibrated_like_;
  std::uint64_t masters_revision_ = 0;
  std::string masters_signature_;
};

}  // namespace nightjar
