#include <gtest/gtest.h>

#include <future>
#include <numeric>

#include "server/intake/receipt.h"
#include "server/scheduling/worker.h"
#include "server/storage/checksum.h"

namespace nightjar {
namespace {

using namespace std::chrono_literals;

// Holds a worker up until it is destroyed, so that a test can fill the queues.
class Hold {
 public:
  explicit Hold(Worker& worker) {
    std::promise<void> held;
    worker.PostFrame({.run = [&held, released = release_.get_future().share()] {
      held.set_value();
      released.wait();
    }});
    held.get_future().wait();
  }
  ~Hold() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

struct Chore : Resident {
  Urgency urgency() const override { return slices < 3 ? wanted : Urgency::kNone; }
  absl::Status DoIdleSlice() override {
    ++slices;
    return absl::OkStatus();
  }
  bool Tidy() override { return true; }
  void MakeRoom() override { ++releases; }
  void Evict() override {}

  Urgency wanted = Urgency::kNone;
  std::atomic<int> slices = 0, releases = 0;
};

std::shared_ptr<Chore> EnrolChore(Worker& worker, Resident::Urgency urgency) {
  auto chore = std::make_shared<Chore>();
  chore->wanted = urgency;
  worker.PostFrame({.run = [&worker, chore] { worker.Enrol(chore); }});
  return chore;
}

TEST(Worker, DetectorsTakeTurnsAndEachKeepsItsOrder) {
  Worker worker(MakeCpuDevice(1), {});
  std::string order;
  {
    const Hold hold(worker);
    for (const char frame : std::string("abcdXY")) {
      worker.PostFrame(
          {.detector = frame >= 'a' ? "busy" : "other", .run = [&order, frame] { order += frame; }});
    }
  }
  worker.Stop();
  EXPECT_EQ(order, "aXbYcd");
}

TEST(Worker, UnderEndlessFramesBackgroundTasksAndDueWorkGoOnButUsefulWorkWaits) {
  Worker worker(MakeCpuDevice(1), {});
  std::atomic<bool> flooding = true;
  int frames = 0;
  const std::function<void()> frame = [&] {
    ++frames;
    if (flooding) worker.PostFrame({.run = frame});
  };
  worker.PostFrame({.run = frame});
  const auto due = EnrolChore(worker, Resident::Urgency::kDue);
  const auto useful = EnrolChore(worker, Resident::Urgency::kUseful);
  while (due->slices < 3) std::this_thread::sleep_for(1ms);

  std::vector<int> frames_at_slice;
  const auto slice = [&] {
    frames_at_slice.push_back(frames);
    std::this_thread::sleep_for(1ms);
    return frames_at_slice.size() == 5;
  };
  EXPECT_TRUE(worker.Run({slice}).ok());
  EXPECT_EQ(std::adjacent_find(frames_at_slice.begin(), frames_at_slice.end()), frames_at_slice.end());
  EXPECT_EQ(useful->slices, 0);
  flooding = false;
  while (useful->slices < 3) std::this_thread::sleep_for(10ms);
}

TEST(Worker, AFullDeviceMakesRoomAndAnAbandonedTaskStops) {
  Worker worker(MakeCpuDevice(1), {});
  const auto chore = EnrolChore(worker, Resident::Urgency::kDue);
  while (chore->slices == 0) std::this_thread::sleep_for(1ms);
  EXPECT_TRUE(absl::IsResourceExhausted(worker.Call([] { return absl::ResourceExhaustedError("full"); })));
  EXPECT_EQ(chore->releases, 1);
  EXPECT_TRUE(absl::IsCancelled(worker.Run({[] { return false; }}, [] { return absl::CancelledError(""); })));
  worker.Stop();
  EXPECT_TRUE(absl::IsUnavailable(worker.Call([] { return absl::OkStatus(); })));
}

TEST(Receipt, AFrameIsDurableOnlyWhenEveryDetectorIs) {
  for (const bool disk_first : {true, false}) {
    for (const bool disk_fails : {true, false}) {
      std::string said;
      Receipt receipt(
          [&](const Answer& a) { said += a.durability == Durability::kDurable ? "durable " : "pending "; },
          [&](const absl::Status& stored) { said += stored.ok() ? "stored" : "failed"; });
      receipt.ExpectParts(2);
      for (int part = 0; part < 2; ++part) receipt.ExpectStoring();
      const auto store = [&] {
        receipt.Stored(disk_fails ? absl::UnavailableError("full") : absl::OkStatus());
        receipt.Stored(absl::OkStatus());
      };
      if (disk_first) store();
      for (int part = 0; part < 2; ++part) receipt.Give(part, {});
      if (!disk_first) store();
      EXPECT_EQ(said, disk_fails ? "pending failed" : disk_first ? "durable " : "pending stored");
    }
  }
}

// The stored fixture has only frames of one block.
TEST(Checksum, OfSeveralBlocksIsPartOfTheStoredFormat) {
  std::vector<std::uint32_t> words(1'300'000);
  std::iota(words.begin(), words.end(), 0);
  const std::span bytes = std::as_bytes(std::span(words));
  Checksum in_pieces(bytes);
  for (std::size_t filled = 0; filled < bytes.size(); filled += 700'001) in_pieces.Advance(filled);
  constexpr std::uint64_t kExpected = 0x1d494ac62e17a7bb;  // from the definition, by a separate script
  EXPECT_EQ(std::move(in_pieces).Finish("cards"), kExpected);
  EXPECT_EQ(Checksum(bytes).Finish("cards"), kExpected);
}

}  // namespace
}  // namespace nightjar
