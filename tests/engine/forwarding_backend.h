// The CPU back end under another class, for tests that make some of its calls fail.
#pragma once

#include <cstring>

#include "pipeline/backend/backend.h"

namespace nightjar {

class ForwardingBackend : public Backend {
 public:
  std::string name() const override { return cpu_.name(); }
  std::string description() const override { return cpu_.description(); }
  MemoryUse memory() const override { return cpu_.memory(); }
  std::shared_ptr<std::byte> AllocateHost(std::size_t bytes) override { return cpu_.AllocateHost(bytes); }
  std::shared_ptr<void> Pin(std::span<const std::byte> memory) override { return cpu_.Pin(memory); }
  void Prefetch(const SharedBytes& pixels) override { cpu_.Prefetch(pixels); }
  std::shared_ptr<const std::byte> Upload(const SharedBytes& pixels) override { return cpu_.Upload(pixels); }
  void Run(const FrameOperation& operation) override { cpu_.Run(operation); }
  void Run(const StackOperation& operation) override { cpu_.Run(operation); }
  void Run(const CombineOperation& operation) override { cpu_.Run(operation); }
  void Run(const CurveOperation& operation) override { cpu_.Run(operation); }
  void Run(const DifferenceOperation& operation) override { cpu_.Run(operation); }
  void Run(const SeriesOperation& operation) override { cpu_.Run(operation); }
  void Run(const SpectrumOperation& operation) override { cpu_.Run(operation); }
  void Run(const CensusOperation& operation) override { cpu_.Run(operation); }
  void Run(const ColourOperation& operation) override { cpu_.Run(operation); }
  void Run(const RampOperation& operation) override { cpu_.Run(operation); }
  void Run(const NativeOperation& operation) override { cpu_.Run(operation); }
  int frames_in_flight() const override { return cpu_.frames_in_flight(); }
  void BeginStep(Step step) override { cpu_.BeginStep(step); }
  void EndStep() noexcept override { cpu_.EndStep(); }
  void StartTiming() override { cpu_.StartTiming(); }
  StepSeconds StopTiming() override { return cpu_.StopTiming(); }

 protected:
  std::shared_ptr<std::byte> Allocate(std::size_t bytes) override { return cpu_.AllocateHost(bytes); }

 private:
  void CopyToDevice(void* device, const void* host, std::size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  Transfer CopyToHost(std::shared_ptr<std::byte> device, std::size_t) override { return {std::move(device)}; }

  const std::unique_ptr<Device> device_ = MakeCpuDevice(1);
  Backend& cpu_ = device_->backend();
};

}  // namespace nightjar
