#include "server/rpc/outbox.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostUnderway = 8;  // messages

// It lets go of the outcome, which would otherwise keep all those before it.
absl::Status AwaitOutcome(std::shared_future<absl::Status>& outcome) {
  if (!outcome.valid()) return absl::OkStatus();
  try {
    return CatchingDeviceErrors([&] { return std::exchange(outcome, {}).get(); });
  } catch (const std::exception& error) {  // the destructor waits too
    return absl::InternalError(error.what());
  }
}

}  // namespace

absl::Status Outbox::AwaitOldest() {
  absl::Status sent = AwaitOutcome(underway_.front().sent);
  underway_.pop_front();
  return sent;
}

absl::Status Outbox::Flush() {
  absl::Status sent;
  while (!underway_.empty()) sent.Update(AwaitOldest());
  return sent;
}

absl::Status Outbox::Collect() {
  while (!underway_.empty() &&
         underway_.front().sent.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    NIGHTJAR_RETURN_IF_ERROR(AwaitOldest());
  return absl::OkStatus();
}

absl::Status Outbox::Send(v1::SubscribeResponse response) {
  while (underway_.size() >= kMostUnderway) NIGHTJAR_RETURN_IF_ERROR(AwaitOldest());
  NIGHTJAR_RETURN_IF_ERROR(Collect());
  auto send = [this, before = Last(), response = std::move(response)]() mutable {
    NIGHTJAR_RETURN_IF_ERROR(AwaitOutcome(before));
    return write_(response) ? absl::OkStatus() : ClientGone();
  };
  if (underway_.empty()) return send();
  underway_.push_back({std::async(std::launch::async, std::move(send))});
  return absl::OkStatus();
}

absl::Status Outbox::AwaitRoomForFrame() {
  // Sending is the slow part over a connection, and encoding through shared memory.
  const int most_frames = stream_.shares() ? 3 : 2;
  while (std::ranges::count_if(underway_, &Entry::is_frame) >= most_frames)
    NIGHTJAR_RETURN_IF_ERROR(AwaitOldest());
  return absl::OkStatus();
}

void Outbox::SendFrame(std::string observation_id, ProductFile frame) {
  std::optional<std::promise<void>> has_memory(std::in_place);  // dropping it ends the turn
  const std::shared_future<void> turn = std::exchange(last_has_memory_, has_memory->get_future());
  auto send = [this, before = Last(), turn, has_memory = std::move(has_memory),
               id = std::move(observation_id), frame = std::move(frame)]() mutable {
    std::optional<std::promise<void>> own_turn = std::move(has_memory);
    const auto await_turn = [&] {
      if (turn.valid()) turn.wait();
    };
    const ProductFile encoded =
        EncodedFor(stream_, std::exchange(frame, {}), await_turn, [&] { own_turn.reset(); });
    NIGHTJAR_RETURN_IF_ERROR(AwaitOutcome(before));
    return SendProduct(stream_, v1::PRODUCT_KIND_REDUCED_FRAME, id, encoded);
  };
  underway_.push_back({std::async(std::launch::async, std::move(send)), true});
}

}  // namespace nightjar
