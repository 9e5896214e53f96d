#pragma once

#include <deque>
#include <functional>
#include <future>
#include <string>

#include "server/rpc/product_stream.h"

namespace nightjar {

// Writes a subscription's messages in order. Each reduced frame is encoded on a thread of its own, so one is
// downloaded while others are encoded and sent. For one thread; an error may be an earlier message's.
class Outbox {
 public:
  using Write = std::function<bool(const v1::SubscribeResponse&)>;

  Outbox(const ProductStream& stream, const Write& write) : stream_(stream), write_(write) {}
  ~Outbox() { Flush().IgnoreError(); }

  absl::Status Send(v1::SubscribeResponse response);
  // Call it before a frame is downloaded, so that a slow watcher gets a recent one.
  absl::Status AwaitRoomForFrame();
  void SendFrame(std::string observation_id, ProductFile frame);
  // Gives the error of a message that has failed by now, without waiting.
  absl::Status Collect();
  // After it, the caller may write to the stream itself.
  absl::Status Flush();

 private:
  using Outcome = std::shared_future<absl::Status>;
  struct Entry {
    Outcome sent;
    bool is_frame = false;
  };

  Outcome Last() const { return underway_.empty() ? Outcome() : underway_.back().sent; }
  absl::Status AwaitOldest();

  const ProductStream& stream_;
  const Write& write_;
  std::deque<Entry> underway_;
  std::shared_future<void> last_has_memory_;
};

}  // namespace nightjar
