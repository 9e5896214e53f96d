// An observation as the daemon's other threads see it.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/engine/engine.h"
#include "pipeline/products/writer.h"
#include "pipeline/results/alerts.h"
#include "server/storage/shown_records.h"
#include "server/views/views.h"

namespace nightjar {

// Asked about ten times a second during a wait. True gives the wait up, with Cancelled.
using Abandoned = std::function<bool()>;

// An encoded product, and the state that it shows.
struct ProductFile {
  SharedBytes bytes;
  std::string file_name;
  std::string frame_id;  // for a frame
  std::uint64_t revision = 0;
  int stacked_frames = 0;
  std::string name, collection;  // for one of a kind's products, as in ProductType
  // Where it is set, it takes the place of `bytes`, so that the sender chooses the thread and the memory. All
  // who give no allocator share one encoding.
  std::function<SharedBytes(const ProductAllocator&)> encode;
};

// The product's first table. FailedPrecondition when it has none.
absl::StatusOr<ProductFile> AsCsv(ProductFile file);
// A FITS product as .fits.fz.
absl::StatusOr<ProductFile> Compressed(ProductFile file);

struct FinishReport {
  ObservationView observation;    // with the finished stack's summary
  std::vector<FrameView> frames;  // by start time and then id
};

// Called on the thread that calls Finish. An error cancels the finishing.
struct FinishSinks {
  std::function<absl::Status(const ProductFile&)> reduced_frame;  // still to be encoded
  std::function<absl::Status(const ProductFile&)> product;
  bool all_products = false;  // otherwise only the main one
  Abandoned abandoned;
  bool allow_less_calibrated = false;  // see CheckNoWorse
  std::optional<GridRequest> grid;
};

// Any thread may call any of these, except that those which wait for the worker must not be called from
// one. They fail with Unavailable once the daemon stops, and with NotFound once the observation is removed.
class ObservationHost {
 public:
  virtual ~ObservationHost() = default;

  virtual const std::string& id() const = 0;
  virtual ObservationView View() const = 0;
  virtual std::uint64_t revision() const = 0;  // the view's, without the copy
  // In order of arrival.
  virtual std::vector<FrameView> Frames(std::size_t first = 0,
                                        std::size_t most = std::numeric_limits<std::size_t>::max()) const = 0;
  // Absent before the first frame.
  virtual std::optional<Recipe> recipe() const = 0;

  // Null until there has been a template. It waits until new ids are on the disk, so that no crash can give
  // one that was told to another candidate.
  virtual std::shared_ptr<const Alerts> AwaitAlerts() const = 0;

  // Says that somebody is looking. For the next minute the live stack stays on the device, and is rebuilt
  // there if it was released, deferred or lost in a restart; `stack_revision` tells when it is back.
  virtual void NoteWatched() = 0;

  // The observer's own notes, such as marks and zero points. They survive restarts. Keys have at most 200
  // bytes and values 64 KiB. Setting them grows `revision`. No reader or crash sees only some of the changes.
  virtual Notes notes() const = 0;
  virtual absl::Status SetNotes(NoteChanges changes) = 0;
  absl::Status SetNote(const std::string& key, std::optional<std::string> value) {
    return SetNotes({{key, std::move(value)}});
  }
  // What was last measured of the marked targets; never null. That survives restarts too, but setting it
  // neither waits for the disk nor grows `revision`.
  virtual std::shared_ptr<const TrackRecords> tracks() const = 0;
  virtual void SetTracks(TrackRecords tracks) = 0;

  // The rest wait for the worker.

  // Until the live stack is on the device with the frames that it should have.
  virtual absl::Status AwaitLiveStack(const Abandoned& abandoned = {}) = 0;
  // Runs `work` on the worker, between frames, which go first. FailedPrecondition before the first frame.
  virtual absl::Status Run(const std::function<absl::Status(Engine&)>& work) = 0;
  // Makes a job there and gives it idle slices until it is done.
  virtual absl::Status RunJob(const std::function<std::unique_ptr<Job>(Engine&)>& make,
                              const Abandoned& abandoned = {}) = 0;

  virtual absl::Status Exclude(const std::string& frame_id, bool excluded) = 0;
  virtual absl::StatusOr<FinishReport> Finish(const FinishSinks& sinks = {}) = 0;

  // FITS, by the product's name; an empty one means the main product. NotFound for a name that the kind does
  // not have, and FailedPrecondition while there is no such product.
  virtual absl::StatusOr<ProductFile> LiveProduct(const std::string& name,
                                                  const Abandoned& abandoned = {}) = 0;
  virtual absl::StatusOr<ProductFile> FinishedProduct(const std::string& name) = 0;
  // An empty id means the latest frame.
  virtual absl::StatusOr<ProductFile> ReducedFrame(const std::string& frame_id,
                                                   const Abandoned& abandoned = {}) = 0;
  // Still to be encoded. FailedPrecondition when the device does not have it.
  virtual absl::StatusOr<ProductFile> LatestReducedFrame(bool science_only) = 0;
  // The bytes that were submitted.
  virtual absl::StatusOr<ProductFile> SubmittedFrame(const std::string& frame_id) = 0;
  // PNG of the stack, of at most `side` pixels a side.
  virtual absl::StatusOr<ProductFile> Preview(int side, const Abandoned& abandoned = {}) = 0;
};

}  // namespace nightjar
