// Frames that were refused for a cause that may pass: a proxy had no route, or the daemon no room. They wait
// in their files, so that there may be any number of them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "client/cli/sending/survey.h"

namespace nightjar::cli {

// Each detector's oldest frame is tried now and then, and the others follow in order once it is taken. A new
// frame lets that try go first, lest it overtake them, and is then sent whatever came of it.
//
// NoteRefused and NoteSettled may be called on any thread, and the rest on the one that sends.
class Backlog {
 public:
  // Whether to send the frame now. Only those of a file that has `locate` are ever held back or sent again.
  bool Admit(const InputFile& file, const std::string& detector, const std::string& id);
  // Whether the frame is owed, and not on its way.
  bool Holds(const std::string& detector, const std::string& id);

  enum class Refusal { kFinal, kFirst, kRepeated };
  Refusal NoteRefused(const std::string& detector, const std::string& id);
  // The daemon has it, or never will.
  void NoteSettled(const std::string& detector, const std::string& id);

  // Gives `send` each file that has a frame due. Meanwhile, Admit lets only those frames through.
  absl::Status Resend(const std::function<absl::Status(const InputFile&)>& send);
  // Frames that are owed and not on their way, with those whose files have gone.
  std::size_t Count();

 private:
  using Clock = std::chrono::steady_clock;

  enum class State { kSent, kWaiting, kDue, kMissing };
  struct Frame {
    InputFile file;
    std::uint64_t number = 0;  // in order of first admission
    State state = State::kSent;
    bool refused = false;
  };
  enum class Next { kOldest, kUntried, kAll };
  struct Queue {
    std::map<std::string, Frame> frames;  // by id
    const Frame* trial = nullptr;         // the oldest, while its answer is awaited
    bool blocked = false;                 // from a refusal until no frame waits
    Next next = Next::kOldest;
    Clock::time_point next_trial;
    Clock::duration pause{};
  };

  // Under `mutex_`.
  Frame* Find(const std::string& detector, const std::string& id);
  static std::vector<std::string> TakeDue(Queue& queue);

  absl::Status SendIfDue(const std::string& detector, const std::string& id,
                         const std::function<absl::Status(const InputFile&)>& send);
  void LookForMissing();

  std::mutex mutex_;
  std::map<std::string, Queue> queues_;  // by detector
  std::uint64_t admitted_ = 0;
  bool resending_ = false;
  Clock::time_point next_search_;
};

}  // namespace nightjar::cli
