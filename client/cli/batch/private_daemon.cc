#include "client/cli/batch/private_daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "client/cli/command.h"

namespace nightjar::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotRun = 127;  // an exit code, as in the shell

// Beside this program, which has the same version; or else by PATH.
std::string DaemonProgram() {
  std::error_code error;
  const fs::path beside = fs::read_symlink("/proc/self/exe", error).parent_path() / "nightjard";
  return !error && access(beside.c_str(), X_OK) == 0 ? beside.string() : "nightjard";
}

// A socket in a folder that only this user can enter, unless its path would be too long or need escaping.
std::string PrivateAddress(const std::string& folder) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("/_.-", c); };
  const bool fits = folder.size() < 90 && std::all_of(folder.begin(), folder.end(), plain);
  return fits ? "unix:" + folder + "/socket" : "127.0.0.1:0";
}

// Gives the process, or -1. The kernel signals it when this thread ends, even before it could look for its
// parent itself.
pid_t Spawn(std::vector<std::string> arguments, int output) {
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  const pid_t parent = getpid(), process = fork();
  if (process != 0) return process;
  std::signal(SIGTERM, SIG_DFL);
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent && dup2(output, STDOUT_FILENO) >= 0) {
    execvp(argv[0], argv.data());
  }
  _exit(kCannotRun);
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(const std::string& device,
                                                                    std::optional<int> threads,
                                                                    const std::string& catalog) {
  std::unique_ptr<PrivateDaemon> daemon(new PrivateDaemon);
  std::string folder = fs::temp_directory_path() / "nightjar-XXXXXX";
  if (!mkdtemp(folder.data())) return client::ErrorOfErrno(folder);
  daemon->folder_ = folder;

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return client::ErrorOfErrno("pipe");
  daemon->output_ = client::Descriptor(ends[0]);
  const client::Descriptor its_end(ends[1]);

  std::vector<std::string> arguments = {DaemonProgram(),     "--listen=" + PrivateAddress(folder),
                                        "--http=off",        "--data-dir=" + folder,
                                        "--spool=temporary", "--log-level=warning"};
  if (!device.empty()) arguments.push_back("--device=" + device);
  if (!catalog.empty()) arguments.push_back("--catalog=" + catalog);
  if (threads) arguments.push_back(fmt::format("--threads={}", *threads));
  daemon->process_ = Spawn(arguments, its_end.get());
  if (daemon->process_ < 0) return client::ErrorOfErrno("cannot start nightjard");
  return daemon;
}

PrivateDaemon::~PrivateDaemon() {
  Kill();
  if (process_ > 0) waitpid(process_, nullptr, 0);
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

void PrivateDaemon::Kill() const {
  if (process_ > 0) kill(process_, SIGKILL);  // it holds nothing worth draining
}

absl::Status PrivateDaemon::CheckRunning(bool wait) {
  int status = 0;
  if (process_ == 0 || waitpid(process_, &status, wait ? 0 : WNOHANG) == 0) return absl::OkStatus();
  process_ = 0;
  if (WIFSIGNALED(status)) {
    return absl::AbortedError(fmt::format("nightjard ended: {}{}", strsignal(WTERMSIG(status)),
                                          WTERMSIG(status) == SIGKILL ? ", perhaps for want of memory" : ""));
  }
  if (WEXITSTATUS(status) == kCannotRun) {
    return absl::NotFoundError(
        fmt::format("cannot run {}; install it beside nightjar, or give --server", DaemonProgram()));
  }
  const absl::Status ended =
      absl::AbortedError(fmt::format("nightjard ended with exit code {}", WEXITSTATUS(status)));
  return WEXITSTATUS(status) == kUsage ? Usage(ended) : ended;
}

absl::StatusOr<std::string> PrivateDaemon::AwaitAddress() {
  std::string line;
  char block[256];
  while (line.find('\n') == std::string::npos) {
    const ssize_t count = read(output_.get(), block, sizeof block);
    if (count > 0) {
      line.append(block, count);
    } else if (count == 0 || errno != EINTR) {
      return CheckRunning(/*wait=*/true);
    }
  }
  return nlohmann::json::parse(line.substr(0, line.find('\n'))).at("listen").get<std::string>();
}

}  // namespace nightjar::cli
