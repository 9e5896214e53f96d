// nightjar-load: sends simulated infrared frames to a daemon through the client library, and times them.
// run.py drives it. It makes its frames once, and then answers each line of its input with a line of JSON.
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include "client/cli/simulator/night.h"
#include "client/library/client.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

using Clock = std::chrono::steady_clock;
using Samples = std::map<std::string, std::vector<double>>;  // seconds, by stage

constexpr int kWarmUp = 20;  // frames that are not timed

struct Case {
  std::string server;
  int daemon_pid = 0;
  int detectors = 1;  // each on its own connection
  double rate = 0;    // frames a second from each; 0 for as fast as they are taken
  int frames = 0;     // from each, unless `seconds` pass first
  double seconds = 0;
  int in_flight = 8;
  bool shared_memory = false;
  std::string subscriber;  // to reduced frames: "none", "whole", "science" or "shared"
};

struct Frames {
  std::vector<simulator::Frame> calibrations, science;
};

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << "nightjar-load: " << status << '\n';
  std::_Exit(1);
}

double Seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

Frames Simulate(int width, int height, int count) {
  const simulator::Night night =
      simulator::MakeNight({.width = width, .height = height, .frames = count, .calibration_frames = 3});
  const auto take = [&](const std::vector<simulator::Exposure>& exposures) {
    std::vector<std::future<simulator::Frame>> taking;
    for (const auto& exposure : exposures) {
      taking.push_back(std::async(std::launch::async, [&] { return night.Take(exposure); }));
    }
    std::vector<simulator::Frame> frames;
    for (auto& frame : taking) frames.push_back(frame.get());
    return frames;
  };
  return {take(night.calibrations), take(night.science)};
}

// One detector, on its own connection.
class Camera {
 public:
  Camera(const Case& run, const Frames& frames, const std::string& workspace, int number)
      : run_(run),
        frames_(frames),
        name_(fmt::format("chip{}", number)),
        client_({.address = run.server, .detector = name_}),
        submitter_(client_, Options(workspace)) {}

  void WarmUp() {
    for (const simulator::Frame& frame : frames_.calibrations) {
      Send(frame, frame.cards, {std::as_writable_bytes(frame.pixels.pixels()), frame.pixels.storage});
    }
    // A camera reads out into the library's memory, so no copy is timed.
    for (const simulator::Frame& frame : frames_.science) {
      const absl::StatusOr<client::Buffer> buffer = submitter_.Allocate(frame.pixels.pixels().size_bytes());
      Require(buffer.status());
      std::memcpy(buffer->bytes.data(), frame.pixels.pixels().data(), buffer->bytes.size());
      buffers_.push_back(*buffer);
    }
    while (exposures_ < kWarmUp) SendScience();
    Require(submitter_.Flush());
    std::lock_guard lock(mutex_);
    samples_.clear();
    stacked_ = 0;
  }

  void Run(Clock::time_point start) {
    for (int i = 0; i < run_.frames && Seconds(Clock::now() - start) < run_.seconds; ++i) {
      if (run_.rate > 0) std::this_thread::sleep_until(start + std::chrono::duration<double>(i / run_.rate));
      SendScience();
    }
    Require(submitter_.Flush());
    if (run_.shared_memory && submitter_.statistics().chunked > 0) {
      Require(absl::FailedPreconditionError("frames went in chunks, and not through shared memory"));
    }
  }

  const Samples& samples() const { return samples_; }
  int stacked() const { return stacked_; }

 private:
  client::SubmitOptions Options(const std::string& workspace) {
    client::SubmitOptions options;
    options.settings.set_workspace(workspace);
    options.settings.set_recipe("nir");
    options.frames_in_flight = run_.in_flight;
    options.shared_memory = run_.shared_memory;
    options.on_answer = [this](const v1::FrameAnswer& answer) { Note(answer); };
    options.on_settled = [this](const v1::FrameAnswer& answer) {
      std::lock_guard lock(mutex_);
      samples_["settled"].push_back(Seconds(Clock::now() - sent_.at(answer.sequence())));
    };
    return options;
  }

  void SendScience() {
    const std::size_t index = exposures_ % frames_.science.size();
    const simulator::Frame& frame = frames_.science[index];
    const absl::Time start = *frames_.science.front().info.start + exposures_++ * absl::Seconds(12);
    std::vector<std::string> cards = frame.cards;
    for (std::string& card : cards) {
      if (card.starts_with("DATE-OBS")) card = simulator::Card({"DATE-OBS", IsoTime(start)});
      if (card.starts_with("MJD-OBS")) card = simulator::Card({"MJD-OBS", ModifiedJulianDate(start)});
    }
    Send(frame, cards, buffers_[index]);
  }

  void Send(const simulator::Frame& frame, const std::vector<std::string>& cards,
            const client::Buffer& pixels) {
    client::Frame message =
        client::PixelFrame(std::to_string(sent_.size()), v1::PIXEL_TYPE_UINT16, frame.pixels.width,
                           frame.pixels.height, cards, pixels.bytes, pixels.owner);
    message.header.set_detector(name_);
    {
      std::lock_guard lock(mutex_);
      sent_.push_back(Clock::now());
    }
    Require(submitter_.Submit(std::move(message)));
  }

  void Note(const v1::FrameAnswer& answer) {
    const Clock::time_point now = Clock::now();
    if (answer.result().status() == v1::FRAME_STATUS_FAILED)
      Require(absl::InternalError(answer.result().reason()));
    const v1::Timings& timings = answer.result().timings();
    std::lock_guard lock(mutex_);
    stacked_ += answer.result().status() == v1::FRAME_STATUS_STACKED;
    samples_["latency"].push_back(Seconds(now - sent_.at(answer.sequence())));
    samples_["receive"].push_back(timings.receive_seconds());
    samples_["decode"].push_back(timings.decode_seconds());
    samples_["queue"].push_back(timings.queue_seconds());
    samples_["upload"].push_back(timings.upload_seconds());
    samples_["download"].push_back(timings.download_seconds());
    samples_["reduce"].push_back(timings.reduce_seconds());
    samples_["daemon"].push_back(timings.total_seconds());
    for (const v1::StepTime& step : timings.steps())
      samples_["step " + step.name()].push_back(step.seconds());
  }

  const Case& run_;
  const Frames& frames_;
  const std::string name_;
  std::mutex mutex_;
  std::vector<Clock::time_point> sent_;
  Samples samples_;
  int stacked_ = 0, exposures_ = 0;
  std::vector<client::Buffer> buffers_;
  client::Client client_;
  client::Submitter submitter_;
};

std::string MemoryOf(const client::Client& client, int pid) {
  const absl::StatusOr<v1::GetStatusResponse> status = client.GetStatus();
  Require(status.status());
  long size = 0, resident = 0;  // pages
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> size >> resident;
  const v1::DeviceStatus& device = status->devices(0);
  return fmt::format(R"({{"device":{},"reserved":{},"host":{}}})", device.memory_in_use(),
                     device.memory_reserved(), resident * sysconf(_SC_PAGESIZE));
}

std::jthread Subscribe(const Case& run, const std::string& workspace, std::atomic<int>* received) {
  return std::jthread([=](const std::stop_token& stop) {
    v1::SubscribeRequest request;
    request.set_workspace(workspace);
    request.set_reduced_frames(true);
    request.set_science_only(run.subscriber == "science");
    std::string latest;
    const auto count = [&](const client::ProductPart& part) {
      if (!part.last() || (run.subscriber == "shared" && !part.owner)) return absl::OkStatus();
      *received += std::exchange(latest, part.info.frame_id()) != part.info.frame_id();
      return absl::OkStatus();
    };
    const client::Watcher watcher{
        .on_product = count, .stop = stop, .shared_pieces = run.subscriber == "shared" ? 4 : 0};
    Require(client::Client({.address = run.server}).Watch(request, watcher));
  });
}

std::string Measure(const Case& run, const Frames& frames) {
  const std::string workspace = client::UniqueName("load");
  const client::Client client({.address = run.server});
  std::atomic<int> received = 0;
  std::jthread subscriber;
  if (run.subscriber != "none") subscriber = Subscribe(run, workspace, &received);

  std::vector<std::unique_ptr<Camera>> cameras;
  for (int i = 0; i < run.detectors; ++i)
    cameras.push_back(std::make_unique<Camera>(run, frames, workspace, i));
  const auto on_each = [&](const auto& work) {
    std::vector<std::jthread> threads;
    for (const auto& camera : cameras) threads.emplace_back([&] { work(*camera); });
  };
  on_each([](Camera& camera) { camera.WarmUp(); });
  const std::string early = MemoryOf(client, run.daemon_pid);
  received = 0;
  const Clock::time_point start = Clock::now();
  on_each([&](Camera& camera) { camera.Run(start); });
  const double seconds = Seconds(Clock::now() - start);
  const int delivered = received;
  const std::string late = MemoryOf(client, run.daemon_pid);
  subscriber = {};
  Require(client.DeleteWorkspace(workspace));

  Samples samples;
  int stacked = 0;
  for (const auto& camera : cameras) {
    stacked += camera->stacked();
    for (const auto& [stage, values] : camera->samples()) {
      samples[stage].insert(samples[stage].end(), values.begin(), values.end());
    }
  }
  std::vector<std::string> lists;
  for (const auto& [stage, values] : samples)
    lists.push_back(fmt::format(R"("{}":[{}])", stage, fmt::join(values, ",")));
  return fmt::format(R"({{"seconds":{},"stacked":{},"delivered":{},"early":{},"late":{},"samples":{{{}}}}})",
                     seconds, stacked, delivered, early, late, fmt::join(lists, ","));
}

}  // namespace
}  // namespace nightjar

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: nightjar-load WIDTH HEIGHT DISTINCT_FRAMES, driven by tests/bench/service/run.py\n";
    return 2;
  }
  const nightjar::Frames frames =
      nightjar::Simulate(std::atoi(argv[1]), std::atoi(argv[2]), std::atoi(argv[3]));
  for (nightjar::Case run; std::cin >> run.server >> run.daemon_pid >> run.detectors >> run.rate >>
                           run.frames >> run.seconds >> run.in_flight >> run.shared_memory >>
                           run.subscriber;) {
    std::cout << nightjar::Measure(run, frames) << std::endl;
  }
}
