#include <fmt/core.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>

#include "pipeline/backend/backend.h"
#include "pipeline/backend/block_pool.h"
#include "pipeline/cpu/loops.h"

namespace nightjar {

void cpu::ForEachBand(int count, int cost, const std::function<void(int, int)>& band) {
  constexpr int kPixelsPerBand = 1 << 15;
  const int grain = std::max(kPixelsPerBand / std::max(cost, 1), 1);
  tbb::parallel_for(tbb::blocked_range<int>(0, count, grain),
                    [&](const tbb::blocked_range<int>& range) { band(range.begin(), range.end()); });
}

namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Huge pages make first use several times cheaper. Blocks start at different offsets within them, or the
// same pixel of every plane would compete for one cache set.
std::byte* AcquireBlock(std::size_t bytes) {
  static std::atomic<std::size_t> serial;
  const bool huge = bytes >= kHugePage;
  const std::size_t offset = huge ? serial++ % 16 * (4096 + 256) : 0;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePage : 64, bytes + offset) != 0) throw std::bad_alloc();
  if (huge) madvise(block, bytes + offset, MADV_HUGEPAGE);
  return static_cast<std::byte*>(block) + offset;
}

void ReleaseBlock(std::byte* block, std::size_t bytes) {
  std::free(bytes >= kHugePage ? block - reinterpret_cast<std::uintptr_t>(block) % kHugePage : block);
}

std::size_t PhysicalMemory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads)
      : arena_(threads > 0 ? threads : tbb::task_arena::automatic),
        threads_(arena_.max_concurrency()),
        pool_(std::make_shared<BlockPool>(BlockPool::Source{AcquireBlock, ReleaseBlock},
                                          PhysicalMemory() / 8)) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    const std::int64_t targets = hwy::SupportedTargets();
    const char* set = (targets & HWY_AVX3) != 0 ? ", AVX-512" : (targets & HWY_AVX2) != 0 ? ", AVX2" : "";
    return fmt::format("CPU, {} thread{}{}", threads_, threads_ == 1 ? "" : "s", set);
  }
  MemoryUse memory() const override {
    return {pool_->bytes_in_use(), pool_->bytes_reserved(), PhysicalMemory()};
  }

  std::shared_ptr<std::byte> AllocateHost(std::size_t bytes) override { return pool_->Allocate(bytes); }
  std::shared_ptr<void> Pin(std::span<const std::byte>) override { return nullptr; }
  void Prefetch(const SharedBytes&) override {}

  void Run(const FrameOperation& operation) override { Execute(operation); }
  void Run(const StackOperation& operation) override { Execute(operation); }
  void Run(const CombineOperation& operation) override { Execute(operation); }
  void Run(const CurveOperation& operation) override { Execute(operation); }
  void Run(const DifferenceOperation& operation) override { Execute(operation); }
  void Run(const SeriesOperation& operation) override { Execute(operation); }
  void Run(const SpectrumOperation& operation) override { Execute(operation); }
  void Run(const CensusOperation& operation) override { Execute(operation); }
  void Run(const ColourOperation& operation) override { Execute(operation); }
  void Run(const RampOperation& operation) override { Execute(operation); }
  void Run(const NativeOperation& operation) override {
    std::visit([this](const auto& op) { Execute(op); }, operation);
  }

  std::shared_ptr<const std::byte> Upload(const SharedBytes& pixels) override {
    if (reinterpret_cast<std::uintptr_t>(pixels.bytes.data()) % alignof(double) == 0) {
      return {pixels.owner, pixels.bytes.data()};
    }
    std::shared_ptr<std::byte> aligned = Allocate(pixels.bytes.size());
    CopyToDevice(aligned.get(), pixels.bytes.data(), pixels.bytes.size());
    return aligned;
  }

  // One frame at a time stays in the cache.
  int frames_in_flight() const override { return 1; }

  void BeginStep(Step step) override { step_ = step, step_start_ = Clock::now(); }
  void EndStep() noexcept override {
    seconds_[static_cast<int>(step_)] += std::chrono::duration<double>(Clock::now() - step_start_).count();
  }
  void StartTiming() override { seconds_ = {}; }
  StepSeconds StopTiming() override { return seconds_; }

 private:
  using Clock = std::chrono::steady_clock;

  template <class Operation>
  void Execute(const Operation& operation) {
    arena_.execute([&] { cpu::Execute(operation); });
  }

  void Execute(const Clear& clear) {
    constexpr std::size_t kPiece = 1 << 16;
    arena_.execute([&] {
      cpu::ForEachBand(static_cast<int>((clear.bytes + kPiece - 1) / kPiece), kPiece / 64,
                       [&](int first, int end) {
                         std::memset(static_cast<std::byte*>(clear.data) + first * kPiece, 0,
                                     std::min(end * kPiece, clear.bytes) - first * kPiece);
                       });
    });
  }

  std::shared_ptr<std::byte> Allocate(std::size_t bytes) override { return pool_->Allocate(bytes); }
  void CopyToDevice(void* device, const void* host, std::size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  Transfer CopyToHost(std::shared_ptr<std::byte> device, std::size_t) override {
    return {std::move(device), nullptr};
  }

  tbb::task_arena arena_;
  const int threads_;
  const std::shared_ptr<BlockPool> pool_;
  Step step_ = Step::kUpload;
  Clock::time_point step_start_;
  StepSeconds seconds_ = {};
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace nightjar
