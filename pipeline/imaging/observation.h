// The frames of one field, their live stack, and their finished stack.
//
// Errors: ResourceExhausted when device memory ran out, and Internal when the device failed and can no
// longer be trusted. A frame that cannot be reduced is no error: its result says so, and the rest go on.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/backend/device.h"
#include "pipeline/calibration/library.h"
#include "pipeline/engine/job.h"
#include "pipeline/frame/frame.h"
#include "pipeline/products/product.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/results/results.h"

namespace nightjar {

enum class Layer {
  kStack,  // these four are in stack coordinates
  kStackVariance,
  kStackWeight,
  kStackFlags,
  kFrame,  // these are the latest frame, in its own trimmed pixels
  kFrameFlags,
  kRaw,
  kSky,
};

struct FinishedStack {
  Product product;  // empty when no frame could be stacked
  StackSummary summary;
  std::vector<FrameResult> frames;  // by start time and then id
};

struct FinishOptions {
  // When set, gets each reduced frame, rejected ones too. An error ends the job.
  std::function<absl::Status(const FrameResult&, Product)> on_reduced_frame;
  std::function<void(FinishedStack)> on_stack;
};

// Gives a part of one reduced frame, resampled to stack coordinates and not scaled for transparency.
using FrameCutter = std::function<Image<float>(Rect region)>;
using FrameVisitor = std::function<void(const FrameResult&, const FrameCutter&)>;

class Observation {
 public:
  Observation(Device& device, CalibrationLibrary& library, Recipe recipe);
  ~Observation();

  // Reduces a science frame from what is known so far and adds it to the live stack. `raw` is what
  // `frame.load` gives.
  absl::StatusOr<FrameResult> Add(StoredFrame frame, std::shared_ptr<const RawFrame> raw);
  // Takes a frame without live work, for a batch or after a restart. Refinement and finishing reduce it.
  void Enlist(StoredFrame frame);
  // The live stack follows at the next refinement.
  absl::Status Exclude(const std::string& id, bool excluded);

  // Idle work: rebuilds the live stack as finishing would, and swaps it in when done. kDue means that the
  // stack is known to be wrong (provisional, excluded or enlisted frames, or a late master), so a busy
  // worker should still give it slices; kUseful that it would merely improve.
  enum class Refinement { kNone, kUseful, kDue };
  Refinement refinement() const;
  absl::Status Refine();  // one slice

  // Computes the stack anew from the raw frames taken so far; when some were not kept, gives the live
  // stack with a warning. Frames may still be added afterwards.
  std::unique_ptr<Job> Finish(FinishOptions options);

  // Grows whenever the live stack changes.
  std::uint64_t revision() const;
  // Grows whenever refinement has rewritten the results of earlier frames.
  std::uint64_t generation() const;
  StackSummary summary() const;
  const std::vector<FrameResult>& frames() const;  // in order of arrival
  const Recipe& recipe() const;

  // FailedPrecondition while there is none.
  absl::StatusOr<Product> DownloadStack();
  absl::StatusOr<Product> DownloadLatestFrame();

  // Empty while the layer has no pixels.
  Rect Bounds(Layer layer) const;
  // Binned on the device: each pixel is the mean (for flags, the union) of `bin` x `bin` pixels of
  // `region`, and NaN without data. `region` may reach past the bounds.
  absl::StatusOr<Image<float>> Sample(Layer layer, Rect region, int bin);

  // Shows `visitor` the stacked frames from number `first` in order of arrival. The latest is at hand;
  // the others are reduced again.
  std::unique_ptr<Job> VisitFrames(std::size_t first, FrameVisitor visitor);

  // Frees the device memory of an observation that has gone quiet. Refinement brings the stack back.
  void Release();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace nightjar
