#include "client/cli/interrupt.h"

#include <semaphore.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace nightjar::cli {

std::stop_token Interruption() {
  static const std::stop_token token = [] {
    // A handler may do little more than post a semaphore, so a thread makes the request.
    static sem_t signalled;
    sem_init(&signalled, 0, 0);
    std::stop_source source;
    std::thread([source] {
      while (sem_wait(&signalled) != 0) continue;
      source.request_stop();
    }).detach();

    struct sigaction action {};
    action.sa_handler = [](int) { sem_post(&signalled); };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
    return source.get_token();
  }();
  return token;
}

absl::Status CheckInterruption() {
  return Interruption().stop_requested() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

bool SleepUnlessInterrupted(double seconds, const std::stop_token& interruption) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, interruption, std::chrono::duration<double>(seconds),
                                         [] { return false; });
  return !interruption.stop_requested();
}

}  // namespace nightjar::cli
