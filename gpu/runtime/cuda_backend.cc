#include "gpu/runtime/cuda_backend.h"

#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>

#include "gpu/kernels/launch.h"
#include "gpu/runtime/check.h"
#include "gpu/runtime/fft.h"
#include "gpu/runtime/stream.h"
#include "pipeline/backend/backend.h"
#include "pipeline/backend/block_pool.h"
#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"

namespace nightjar::gpu {
namespace {

constexpr std::size_t kMostIdlePinnedBytes = std::size_t{2} << 30;
constexpr std::size_t kMostIdleDeviceBytes = std::size_t{2} << 30;
constexpr std::size_t kMostPrefetched = 64;

// For releasing, which happens on any thread and cannot fail. A thread that has chosen no device would make
// a context on the first, and an error left behind would be blamed on the thread's next launch, which may be
// on a sound card. Like allocating pinned memory, it changes the thread's current device.
template <class Call>
void Quietly(int device, const Call& call) {
  if (cudaSetDevice(device) != cudaSuccess || call() != cudaSuccess) cudaGetLastError();
}

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// On huge pages, this takes under half the time of cudaHostAlloc, and holds the driver for a tenth of it.
// `bytes` is whole pages.
std::byte* PinHugePages(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, kHugePage, bytes) != 0) throw std::bad_alloc();
  std::unique_ptr<std::byte, decltype(&std::free)> block(static_cast<std::byte*>(memory), std::free);
  madvise(memory, bytes, MADV_HUGEPAGE);
  for (std::size_t at = 0; at < bytes; at += kHugePage) block.get()[at] = {};
  Check(cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
  return block.release();
}

BlockPool::Source PinnedMemory(int device) {
  return {[device](std::size_t bytes) {
            Check(cudaSetDevice(device));
            if (bytes >= kHugePage) return PinHugePages(bytes);
            void* block = nullptr;
            Check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable));
            return static_cast<std::byte*>(block);
          },
          [device](std::byte* block, std::size_t bytes) {
            Quietly(device,
                    [&] { return bytes >= kHugePage ? cudaHostUnregister(block) : cudaFreeHost(block); });
            if (bytes >= kHugePage) std::free(block);
          }};
}

// Freed memory stays in the pool, up to a quarter of the card, so that no frame waits for the driver.
std::shared_ptr<CUmemPoolHandle_st> MakeMemoryPool(int device, std::size_t total_bytes) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t pool = nullptr;
  Check(cudaMemPoolCreate(&pool, &properties));
  std::shared_ptr<CUmemPoolHandle_st> owned(pool, cudaMemPoolDestroy);
  std::uint64_t kept = total_bytes / 4;
  Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
  return owned;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, const cudaDeviceProp& properties)
      : index_(index),
        description_(properties.name),
        total_bytes_(properties.totalGlobalMem),
        pinned_(std::make_shared<BlockPool>(PinnedMemory(index), kMostIdlePinnedBytes)),
        pool_(MakeMemoryPool(index, total_bytes_)) {}

  ~CudaBackend() override {
    Quietly(index_, cudaDeviceSynchronize);
    // These may hold another card's pinned memory, and the other members must go with this card current.
    prefetched_.clear();
    borrowed_.clear();
    cudaSetDevice(index_);
  }

  std::string name() const override { return fmt::format("cuda:{}", index_); }
  std::string description() const override { return description_; }
  MemoryUse memory() const override {
    std::uint64_t reserved = 0;
    Quietly(index_, [&] {
      return cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &reserved);
    });
    return {unpooled_bytes_ + blocks_->bytes_in_use(), reserved, total_bytes_};
  }

  std::shared_ptr<std::byte> AllocateHost(std::size_t bytes) override { return pinned_->Allocate(bytes); }

  std::shared_ptr<void> Pin(std::span<const std::byte> memory) override {
    void* start = const_cast<std::byte*>(memory.data());
    cudaSetDevice(index_);
    for (const unsigned access : {cudaHostRegisterDefault, cudaHostRegisterReadOnly}) {
      if (cudaHostRegister(start, memory.size(), cudaHostRegisterPortable | access) == cudaSuccess) {
        return {start, [device = index_](void* pinned) {
                  Quietly(device, [&] { return cudaHostUnregister(pinned); });
                }};
      }
      cudaGetLastError();
    }
    return nullptr;  // it still uploads, through the driver's own buffer
  }

  void Prefetch(const SharedBytes& pixels) override {
    // A failure will repeat in Upload, where a frame is there to report it.
    CatchingDeviceErrors([&] {
      if (pixels.owner && FindPrefetched(pixels) != prefetched_.end()) return absl::OkStatus();
      std::erase_if(prefetched_,
                    [&](const Staged& staged) { return staged.source.bytes.data() == pixels.bytes.data(); });
      if (prefetched_.size() >= kMostPrefetched) prefetched_.pop_front();
      prefetched_.push_back(Stage(pixels));
      return absl::OkStatus();
    }).IgnoreError();
  }

  std::shared_ptr<const std::byte> Upload(const SharedBytes& pixels) override {
    const auto found = FindPrefetched(pixels);
    const Staged staged = found == prefetched_.end() ? Stage(pixels) : *found;
    // Frames come in the order of their prefetches, so earlier ones will never be asked for.
    if (found != prefetched_.end()) prefetched_.erase(prefetched_.begin(), found + 1);
    Select().WaitFor(staged.done);
    return staged.device;
  }

  void Run(const FrameOperation& operation) override { Start(operation); }
  void Run(const StackOperation& operation) override { Start(operation); }
  void Run(const CombineOperation& operation) override { Start(operation); }
  void Run(const CurveOperation& operation) override { Start(operation); }
  void Run(const DifferenceOperation& operation) override { Start(operation); }
  void Run(const SeriesOperation& operation) override { Start(operation); }
  void Run(const SpectrumOperation& operation) override { Start(operation); }
  void Run(const CensusOperation& operation) override { Start(operation); }
  void Run(const ColourOperation& operation) override { Start(operation); }
  void Run(const RampOperation& operation) override { Start(operation); }
  void Run(const NativeOperation& operation) override {
    std::visit([this](const auto& op) { Start(op); }, operation);
  }

  int frames_in_flight() const override { return 5; }

  void BeginStep(Step step) override {
    if (timing_) marks_.push_back({step, Select().Mark(true), nullptr});
    nvtxRangePushA(kStepNames[static_cast<int>(step)]);
  }

  void EndStep() noexcept override {
    nvtxRangePop();
    if (!timing_) return;
    CatchingDeviceErrors([&] {
      marks_.back().end = Select().Mark(true);
      return absl::OkStatus();
    }).IgnoreError();  // StopTiming meets the same error
  }

  void StartTiming() override {
    marks_.clear();
    timing_ = true;
  }

  StepSeconds StopTiming() override {
    timing_ = false;
    Await(Select().Mark());
    StepSeconds seconds = {};
    for (const StepMarks& marks : marks_) {
      float milliseconds = 0;
      Check(cudaEventElapsedTime(&milliseconds, marks.begin.get(), marks.end.get()));
      seconds[static_cast<int>(marks.step)] += 1e-3 * milliseconds;
    }
    marks_.clear();
    return seconds;
  }

 private:
  struct Staged {
    SharedBytes source;
    std::shared_ptr<std::byte> device;
    Event done;
  };

  struct StepMarks {
    Step step;
    Event begin, end;
  };

  // Host memory that a queued copy still reads or writes.
  struct Borrowed {
    std::shared_ptr<const void> memory;
    Event done;
  };

  // The current device belongs to the thread. A thread may drive several, and any worker takes and frees
  // the first card's pinned memory, so every call that queues work comes through here.
  Stream& Select() {
    Check(cudaSetDevice(index_));
    return compute_;
  }

  template <class Operation>
  void Start(const Operation& operation) {
    Launch(operation, Select());
    Check(cudaGetLastError());
  }
  void Start(const Clear& clear) {
    Check(LaunchIfSmall(clear.data, nullptr, clear.bytes, Select())
              ? cudaGetLastError()
              : cudaMemsetAsync(clear.data, 0, clear.bytes, compute_));
  }
  void Start(const ForwardFft& operation) { Select(), fft_.Execute(operation); }
  void Start(const InverseFft& operation) { Select(), fft_.Execute(operation); }
  void Start(const ImageMedians& operation) {
    const auto scratch = Zeros<std::uint32_t>({kMedianScratchWords, operation.image_count});
    Launch(operation, scratch.data(), Select());
    Check(cudaGetLastError());
  }

  std::byte* Acquire(Stream& stream, std::size_t bytes) {
    Select();
    void* block = nullptr;
    const auto allocate = [&] {
      return cudaMallocFromPoolAsync(&block, std::max<std::size_t>(bytes, 1), pool_.get(), stream);
    };
    if (allocate() != cudaSuccess) {
      cudaGetLastError();
      blocks_->Trim();
      Check(cudaStreamSynchronize(compute_));
      Check(allocate());
    }
    return static_cast<std::byte*>(block);
  }

  void ReleaseIdleMemory() {
    blocks_->Trim();
    Check(cudaStreamSynchronize(Select()));
    Check(cudaMemPoolTrimTo(pool_.get(), 0));
  }

  // Whichever stream filled it, memory is freed behind the work that the compute stream has queued.
  void Free(std::byte* block) {
    Quietly(index_, [&] { return cudaFreeAsync(block, compute_); });
  }

  std::shared_ptr<std::byte> AllocateOn(Stream& stream, std::size_t bytes) {
    std::byte* block = Acquire(stream, bytes);
    unpooled_bytes_ += bytes;
    return {block, [this, bytes](std::byte* freed) {
              Free(freed);
              unpooled_bytes_ -= bytes;
            }};
  }

  std::deque<Staged>::iterator FindPrefetched(const SharedBytes& pixels) {
    return std::find_if(prefetched_.begin(), prefetched_.end(), [&](const Staged& staged) {
      const SharedBytes& source = staged.source;
      return source.bytes.data() == pixels.bytes.data() && source.bytes.size() == pixels.bytes.size() &&
             !source.owner.owner_before(pixels.owner) && !pixels.owner.owner_before(source.owner);
    });
  }

  Staged Stage(const SharedBytes& pixels) {
    ReturnBorrowed();
    const std::shared_ptr<std::byte> block = AllocateOn(upload_, pixels.bytes.size());
    Check(cudaMemcpyAsync(block.get(), pixels.bytes.data(), pixels.bytes.size(), cudaMemcpyHostToDevice,
                          upload_));
    const Event done = upload_.Mark();
    borrowed_.push_back({pixels.owner, done});
    // A prefetch that is dropped unused must not be freed under its own copy.
    return {pixels,
            {block.get(),
             [this, block, done](std::byte*) {
               Quietly(index_, [&] { return cudaStreamWaitEvent(compute_, done.get()); });
             }},
            done};
  }

  // Copies end nearly in their order, and each question takes a microsecond.
  void ReturnBorrowed() {
    while (!borrowed_.empty() && cudaEventQuery(borrowed_.front().done.get()) != cudaErrorNotReady)
      borrowed_.pop_front();
  }

  void Await(const Event& event) {
    Check(cudaEventSynchronize(event.get()));
    ReturnBorrowed();
  }

  std::shared_ptr<std::byte> Allocate(std::size_t bytes) override {
    return exact_memory_ ? AllocateOn(compute_, bytes) : blocks_->Allocate(bytes);
  }

  // From pageable memory, the call returns once the driver has its own copy.
  void CopyToDevice(void* device, const void* host, std::size_t bytes) override {
    Check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, Select()));
  }

  Transfer CopyToHost(std::shared_ptr<std::byte> device, std::size_t bytes) override {
    std::shared_ptr<std::byte> host = pinned_->Allocate(bytes);
    Check(LaunchIfSmall(host.get(), device.get(), bytes, Select())
              ? cudaGetLastError()
              : cudaMemcpyAsync(host.get(), device.get(), bytes, cudaMemcpyDeviceToHost, compute_));
    Event done = compute_.Mark();
    borrowed_.push_back({host, done});
    return {std::move(host), [this, done] { Await(done); }};
  }

  const int index_;
  const std::string description_;
  const std::size_t total_bytes_;
  const std::shared_ptr<BlockPool> pinned_;
  const std::shared_ptr<CUmemPoolHandle_st> pool_;
  std::atomic<std::size_t> unpooled_bytes_ = 0;
  Stream compute_, upload_;
  // The driver's pool remaps pages when it is asked for sizes in a new order, which takes milliseconds. A
  // block from here may still be in use by queued work, but only by work ahead of its new owner's.
  const std::shared_ptr<BlockPool> blocks_ = std::make_shared<BlockPool>(
      BlockPool::Source{[this](std::size_t bytes) { return Acquire(compute_, bytes); },
                        [this](std::byte* block, std::size_t) { Free(block); }},
      std::min(kMostIdleDeviceBytes, total_bytes_ / 8));
  // For compute-sanitizer, from which reused and rounded blocks would hide a stray access.
  const bool exact_memory_ = std::getenv("NIGHTJAR_EXACT_MEMORY") != nullptr;
  FftPlans fft_{compute_, [this] { ReleaseIdleMemory(); }};
  std::deque<Staged> prefetched_;
  std::deque<Borrowed> borrowed_;
  bool timing_ = false;
  std::vector<StepMarks> marks_;
};

absl::Status CheckDriver(int index) {
  int version = 0, count = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return absl::UnavailableError("no NVIDIA driver is installed");
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver) {
    return absl::UnavailableError(fmt::format("the NVIDIA driver supports CUDA {}.{}, and {}.0 is needed",
                                              version / 1000, version % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (result != cudaSuccess) return absl::UnavailableError(cudaGetErrorString(result));
  if (index >= count)
    return absl::UnavailableError(fmt::format("this machine has {} GPU(s), counted from 0", count));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int index) {
  NIGHTJAR_RETURN_IF_ERROR(CheckDriver(index));
  NIGHTJAR_RETURN_IF_ERROR(LoadCufft());
  return CatchingDeviceErrors([&]() -> absl::StatusOr<std::unique_ptr<Device>> {
    Check(cudaSetDevice(index));
    cudaDeviceProp properties{};
    Check(cudaGetDeviceProperties(&properties, index));
    if (!HasKernelsForDevice()) {
      return absl::UnavailableError(
          fmt::format("this build has no code for the {} (compute capability {}.{})", properties.name,
                      properties.major, properties.minor));
    }
    return std::unique_ptr<Device>(std::make_unique<CudaBackend>(index, properties));
  });
}

}  // namespace nightjar::gpu
