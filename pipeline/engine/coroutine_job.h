// Long work written as straight code, which pauses with `co_yield {}` and ends with `co_return status`.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>
#include <variant>

#include "pipeline/backend/errors.h"
#include "pipeline/engine/job.h"

namespace nightjar {

class CoroutineJob final : public Job {
 public:
  struct promise_type {
    absl::Status status;
    std::exception_ptr thrown;

    CoroutineJob get_return_object() {
      return CoroutineJob(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(std::monostate) { return {}; }
    void return_value(absl::Status result) { status = std::move(result); }
    void unhandled_exception() { thrown = std::current_exception(); }
  };

  CoroutineJob(CoroutineJob&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~CoroutineJob() override {
    if (handle_) handle_.destroy();
  }

  // For one coroutine within another: false once it has ended, and device errors are thrown on.
  bool Resume() {
    if (!handle_.done()) handle_.resume();
    if (handle_.promise().thrown) std::rethrow_exception(handle_.promise().thrown);
    return !handle_.done();
  }
  const absl::Status& status() const { return handle_.promise().status; }

  absl::StatusOr<bool> Advance() override {
    return CatchingDeviceErrors([&]() -> absl::StatusOr<bool> {
      if (Resume()) return false;
      if (!status().ok()) return status();
      return true;
    });
  }

 private:
  explicit CoroutineJob(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace nightjar
