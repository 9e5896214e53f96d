// What the steps need of a processor. Calls only queue work, which runs in order; a download waits for it.
// Failures throw the types of errors.h.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "pipeline/backend/device.h"
#include "pipeline/backend/operation.h"
#include "pipeline/results/step.h"

namespace nightjar {

// Rows without padding in device memory. Copies share the pixels. It may be dropped while queued work
// still uses it.
template <class T>
struct Plane {
  std::shared_ptr<T> storage;
  Size size;

  T* data() const { return storage.get(); }
  explicit operator bool() const { return storage != nullptr; }
  operator In<T>() const { return {data(), size.width, size.height}; }
  operator Out<T>() const { return {data(), size.width, size.height}; }
};

// A download that is under way.
template <class T>
class Pending {
 public:
  Pending() = default;
  Pending(Image<T> image, std::function<void()> wait) : image_(std::move(image)), wait_(std::move(wait)) {}

  bool started() const { return !image_.empty(); }
  const Image<T>& Get() {
    if (wait_) std::exchange(wait_, nullptr)();
    return image_;
  }

 private:
  Image<T> image_;
  std::function<void()> wait_;
};

// The formulas that monochrome imaging does not use. Each group has a header beside this one, so that a
// change to a formula compiles only its users again.
struct CensusOperation;
struct ColourOperation;
struct CurveOperation;
struct DifferenceOperation;
struct RampOperation;
struct SeriesOperation;
struct SpectrumOperation;

class Backend : public Device {
 public:
  Backend& backend() final { return *this; }

  virtual void Run(const FrameOperation& operation) = 0;
  virtual void Run(const StackOperation& operation) = 0;
  virtual void Run(const CombineOperation& operation) = 0;
  virtual void Run(const NativeOperation& operation) = 0;
  // A back end that only stacks monochrome images need not have these.
  virtual void Run(const CensusOperation&) { Lack("measure sources"); }
  virtual void Run(const ColourOperation&) { Lack("reduce colour"); }
  virtual void Run(const CurveOperation&) { Lack("measure curves"); }
  virtual void Run(const DifferenceOperation&) { Lack("subtract a template"); }
  virtual void Run(const RampOperation&) { Lack("refit ramps"); }
  virtual void Run(const SeriesOperation&) { Lack("reduce a series"); }
  virtual void Run(const SpectrumOperation&) { Lack("reduce spectra"); }

  // Raw pixels. They are kept alive until they have been read.
  virtual std::shared_ptr<const std::byte> Upload(const SharedBytes& pixels) = 0;

  // How many frames to queue before waiting for the first, to keep the device busy.
  virtual int frames_in_flight() const = 0;

  // Steps do not nest. Between StartTiming and StopTiming, their time on the device is added up.
  virtual void BeginStep(Step step) = 0;
  virtual void EndStep() noexcept = 0;
  virtual void StartTiming() = 0;
  // Waits for all queued work.
  virtual StepSeconds StopTiming() = 0;

  template <class T>
  Plane<T> New(Size size) {
    return {std::reinterpret_pointer_cast<T>(Allocate(size.area() * sizeof(T))), size};
  }

  template <class T>
  Plane<T> Zeros(Size size) {
    Plane<T> plane = New<T>(size);
    Run(Clear{plane.data(), size.area() * sizeof(T)});
    return plane;
  }

  // For small tables. `values` may be dropped at once.
  template <class T>
  Plane<T> Table(const T* values, Size size) {
    Plane<T> plane = New<T>(size);
    CopyToDevice(plane.data(), values, size.area() * sizeof(T));
    return plane;
  }

  // The plane must not be written afterwards: on the CPU, the result is the plane's own memory.
  template <class T>
  Pending<T> Download(const Plane<T>& plane) {
    Transfer transfer =
        CopyToHost(std::reinterpret_pointer_cast<std::byte>(plane.storage), plane.size.area() * sizeof(T));
    return {Image<T>(plane.size.width, plane.size.height, std::reinterpret_pointer_cast<T>(transfer.host)),
            std::move(transfer.wait)};
  }

 protected:
  struct Transfer {
    std::shared_ptr<std::byte> host;
    std::function<void()> wait;
  };

  virtual std::shared_ptr<std::byte> Allocate(std::size_t bytes) = 0;
  virtual void CopyToDevice(void* device, const void* host, std::size_t bytes) = 0;
  virtual Transfer CopyToHost(std::shared_ptr<std::byte> device, std::size_t bytes) = 0;

 private:
  static void Lack(const std::string& work) { throw std::logic_error("this back end cannot " + work); }
};

class StepScope {
 public:
  StepScope(Backend& backend, Step step) : backend_(backend) { backend_.BeginStep(step); }
  ~StepScope() { backend_.EndStep(); }
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;

 private:
  Backend& backend_;
};

}  // namespace nightjar
