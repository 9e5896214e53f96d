// One pass of the chain over stored frames. Only a window of them is on the device at a time.
#pragma once

#include <map>
#include <vector>

#include "pipeline/engine/read_ahead.h"
#include "pipeline/imaging/chain.h"
#include "pipeline/sky/neighbours.h"
#include "pipeline/stacking/deep_model.h"

namespace nightjar {

class Sweep {
 public:
  struct Options {
    int batch_size = 1;
    bool find_stars = false;           // even on a pass that places no frame
    const DeepModel* model = nullptr;  // gives each aligned frame its `expected`
    bool mask_objects = false;
    // With `mask_objects`. Set once a frame shows a drift: it then holds for the night, and later passes
    // must not lose sight of it as their masks grow.
    bool* sky_drifts = nullptr;
    std::size_t first = 0;       // earlier records serve only as sky
    Pass pass;                   // the sweep adds the sky, and a persistence if it has none
    std::size_t end = SIZE_MAX;  // and so do this and later ones
    // A larger frame that waits for its turn is calibrated again then, since its planes would take gigabytes.
    std::size_t most_pixels_to_wait = 32 << 20;
  };

  struct Reduced {
    std::vector<Reduction> frames;
    std::vector<SweptFrame*> records;
  };

  // The records, which are in order of time, must stay in place. One that cannot be read is marked failed.
  Sweep(const ChainContext& context, std::span<SweptFrame> records, Size size, Options options);

  // Unless there are none, Next gives these batches of an earlier sweep, and at most combines them.
  void Replay(std::vector<Reduced> batches);

  bool done() const { return replay_ ? replay_->empty() : next_ == std::min(options_.end, records_.size()); }
  Reduced Next();

 private:
  struct Loaded {
    // Until its own turn, one of these.
    std::optional<Reduction> frame;
    std::shared_ptr<const RawFrame> raw;
    std::shared_ptr<SkyFrame> sky;
    std::optional<Pending<CellLevel>> level;
  };

  Reduced NextReplayed();
  // Null for a frame that is not usable. Without `settle`, its level may still be under way.
  Loaded* Load(std::size_t index, bool settle);
  // Calibrates a frame, and gives it what the pass knows of it.
  absl::StatusOr<Reduction> Prepare(const RawFrame& raw, const SweptFrame& record) const;
  std::shared_ptr<SkyFrame> SkyOf(const Reduction& frame, const SweptFrame& record) const;
  std::size_t EndOfBatch() const;  // the next one
  // The end of the frames that those before `end` will probably want for their sky.
  std::size_t ReachOf(std::size_t end) const;
  void ReadAheadFrom(std::size_t first);
  void UploadBatch();
  void LoadBatch();
  bool IsSky(std::size_t index) const;
  // Gives the lowest index used.
  std::size_t ChooseNeighbours(std::size_t index, Reduction& frame);

  const ChainContext& context_;
  std::span<SweptFrame> records_;
  const Size size_;
  const Options options_;
  bool only_stacked_sky_;
  std::size_t next_;
  std::map<std::size_t, Loaded> loaded_;
  ReadAhead read_ahead_;
  std::map<std::size_t, ReadAhead::Loaded> uploading_;  // read, but not yet loaded
  OffSourceSky off_source_;
  Persistence persistence_;
  std::optional<std::vector<Reduced>> replay_;  // the next one last
};

}  // namespace nightjar
