// nightjard with GPUs that are really the CPU. After POST /spoil?full=N the next N uploads run out of memory,
// and after POST /spoil?sticky the next frame meets a sticky CUDA error; sticky=cuda:1 spares the other
// devices. Single faults wait for a live frame, so that idle work cannot use them up. After
// POST /spoil?pinned, the devices give no host memory, as a card does that failed while it was idle, or with
// pinned=full, as when no more can be pinned.
#include <atomic>

#include "pipeline/backend/backend.h"
#include "pipeline/backend/errors.h"
#include "server/daemon/daemon.h"
#include "server/web/page.h"
#include "tests/engine/forwarding_backend.h"

namespace nightjar {
namespace {

std::atomic<int> uploads_without_room = 0;
constexpr int kNoDevice = -1, kEveryDevice = -2;
std::atomic<int> sticky = kNoDevice;  // otherwise the N of cuda:N
std::atomic<bool> pinning_fails = false, pinning_is_full = false;

int IndexOf(const std::string& device) {
  return std::stoi(device.substr(device.find(':') + 1));
}

class PretendGpu : public ForwardingBackend {
 public:
  explicit PretendGpu(std::string_view name) : name_(name) {}

  std::shared_ptr<const std::byte> Upload(const SharedBytes& pixels) override {
    if (live_ && (sticky == kEveryDevice || (sticky != kNoDevice && sticky == IndexOf(name_))))
      throw DeviceError("an illegal memory access was encountered");
    if (uploads_without_room > (live_ ? 0 : 1)) {
      --uploads_without_room;
      throw OutOfDeviceMemory(name_ + " is out of memory");
    }
    return ForwardingBackend::Upload(pixels);
  }
  void StartTiming() override {
    live_ = true;
    ForwardingBackend::StartTiming();
  }
  StepSeconds StopTiming() override {
    live_ = false;
    return ForwardingBackend::StopTiming();
  }

  std::string name() const override { return name_; }
  std::string description() const override { return "a pretend GPU"; }
  std::shared_ptr<std::byte> AllocateHost(std::size_t bytes) override {
    if (pinning_is_full) throw OutOfDeviceMemory("no more memory can be pinned");
    if (pinning_fails) throw DeviceError("an uncorrectable memory error was encountered");
    return ForwardingBackend::AllocateHost(bytes);
  }
  void Prefetch(const SharedBytes&) override { throw OutOfDeviceMemory("no room to prefetch"); }

 private:
  const std::string name_;
  bool live_ = false;  // only live frames are timed
};

void AddPageAndFaults(Extensions& extensions) {
  const auto spoil = [](const HttpRequest& request) {
    for (const auto& [fault, value] : request.query) {
      if (fault == "sticky") sticky = value.starts_with("cuda:") ? IndexOf(value) : kEveryDevice;
      if (fault == "full") uploads_without_room = std::stoi(value);
      if (fault == "pinned") (value == "full" ? pinning_is_full : pinning_fails) = true;
    }
    return HttpResponse::Text(200, "spoiled\n");
  };
  extensions.routes.push_back({"POST", "/spoil", Role::kAdmin, spoil});
  web::AddPage(extensions);
}

absl::StatusOr<OpenedDevice> OpenPretendGpu(std::string_view name, int) {
  return OpenedDevice{std::make_unique<PretendGpu>(name)};
}

}  // namespace
}  // namespace nightjar

int main(int argc, char** argv) {
  nightjar::RunDaemon(argc, argv,
                      {nightjar::OpenPretendGpu, nightjar::AddPageAndFaults, nightjar::OpenGpuMonitor});
}
