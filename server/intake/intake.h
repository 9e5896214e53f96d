#pragma once

#include <memory>
#include <vector>

#include "pipeline/instrument/recording.h"
#include "server/intake/receipt.h"
#include "server/intake/site_profiles.h"
#include "server/registry/registry.h"
#include "server/scheduling/staging.h"

namespace nightjar {

// A whole frame, as it came from a client.
struct Submission {
  FrameRecord record;  // with what the client said, including any detector and observation that it named
  Payload payload;
  bool deferred = false;
  bool borrowed = false;  // the bytes are the client's, and may change once the frame is answered
  Clock::time_point began, received;
  std::string routed_as;  // the detector for which a proxy chose this daemon, percent-encoded; or empty
};

// Checks a client's texts once, for all the frames that follow.
absl::StatusOr<std::shared_ptr<const Settings>> MakeSettings(std::string recipe, std::string instrument);

// Reads submitted frames on the caller's thread, and sends each on to its worker and to the disk. Any thread.
class Intake {
 public:
  // `profiles` may be null.
  Intake(Context& context, Registry& registry, std::shared_ptr<Staging> staging,
         std::shared_ptr<SiteProfiles> profiles, std::size_t queue_bytes);

  // For frames that are being received, reduced or stored.
  Budget& queue() { return queue_; }
  const Budget& queue() const { return queue_; }
  std::size_t queue_bytes() const { return queue_bytes_; }
  // Memory from which uploads are fastest. Null when the host has none left.
  std::shared_ptr<std::byte> Allocate(std::size_t bytes) const;
  // Whether bare pixels may be submitted as `borrowed`, and are then worth pinning.
  bool borrows() const { return context_.storage->mode() == SpoolMode::kOff; }
  std::shared_ptr<void> Pin(std::span<const std::byte> memory) const { return staging_->Pin(memory); }

  void Submit(Submission submission, const std::shared_ptr<Receipt>& receipt);
  // Answers a frame that could not be received. `cause` names it.
  void Refuse(const FrameRecord& record, const absl::Status& cause, Receipt& receipt);

 private:
  struct Part {
    FrameRecord record;
    Payload payload;
    std::shared_ptr<const RawFrame> raw;

    // Sets `raw`, and what the record takes from its header.
    void Hold(RawFrame frame);
  };

  absl::StatusOr<std::vector<Part>> Split(Submission& submission) const;
  // Each part is stored alone, and is reduced from what is stored.
  absl::StatusOr<std::vector<Part>> SplitRecording(const FrameRecord& sent, const Recording& recording) const;
  void Dispatch(const FrameRoute& route, Part part, Arrival arrival, std::size_t index,
                const std::shared_ptr<Receipt>& receipt);
  void Conclude(Outcome outcome, bool duplicate, std::size_t index, Receipt& receipt,
                std::string_view device = {});

  Context& context_;
  Registry& registry_;
  const std::shared_ptr<Staging> staging_;
  const std::shared_ptr<SiteProfiles> profiles_;
  const std::size_t queue_bytes_;
  Budget queue_;
};

}  // namespace nightjar
