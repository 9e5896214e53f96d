#include "client/cli/watching/ds9.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>

#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "pipeline/base/bytes.h"
#include "pipeline/fits/file.h"

namespace nightjar::cli {
namespace {

// DS9 takes some seconds to start, and may have been started just before this command.
constexpr int kTriesAtFirst = 20;
constexpr double kSecondsBetweenTries = 0.5;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File FileInMemory() {
  return {fdopen(memfd_create("xpa", MFD_CLOEXEC), "w+"), fclose};
}

// Runs xpaset or xpaget, and gives what it printed. Its input is a file and not a pipe, so that one which
// gives up early raises no SIGPIPE here.
absl::StatusOr<std::string> Xpa(std::vector<std::string> arguments, std::string_view input = {}) {
  const File file = FileInMemory(), output = FileInMemory();
  if (!file || !output || (!input.empty() && fwrite(input.data(), input.size(), 1, file.get()) != 1) ||
      fseek(file.get(), 0, SEEK_SET) != 0) {
    return absl::InternalError(fmt::format("the stack cannot be held for it: {}", std::strerror(errno)));
  }
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(file.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return absl::FailedPreconditionError(
        fmt::format("{} cannot be run ({}); Debian has it in xpa-tools", argv[0], std::strerror(error)));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) return absl::UnavailableError("it does not answer; is it running?");
  std::string printed(std::max<off_t>(lseek(fileno(output.get()), 0, SEEK_END), 0), '\0');
  printed.resize(std::max<ssize_t>(pread(fileno(output.get()), printed.data(), printed.size(), 0), 0));
  return printed;
}

// Loading an image would otherwise undo the observer's pan and remove their regions.
absl::Status PreserveView(const std::string& title) {
  NIGHTJAR_RETURN_IF_ERROR(Xpa({"xpaset", "-p", title, "preserve", "pan", "yes"}).status());
  return Xpa({"xpaset", "-p", title, "preserve", "regions", "yes"}).status();
}

// DS9 preserves them by image pixel, which is another star once the stack has grown to the left or downward.
// Its physical coordinates are the stack's own, and stay.
absl::Status LoadWithNewOrigin(const std::string& title, std::string_view stack) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string pan, Xpa({"xpaget", title, "pan", "physical"}));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string regions,
                            Xpa({"xpaget", title, "regions", "-format", "ds9", "-system", "physical"}));
  NIGHTJAR_RETURN_IF_ERROR(Xpa({"xpaset", title, "fits"}, stack).status());
  NIGHTJAR_RETURN_IF_ERROR(Xpa({"xpaset", "-p", title, "regions", "delete", "all"}).status());
  NIGHTJAR_RETURN_IF_ERROR(Xpa({"xpaset", title, "regions", "-format", "ds9"}, regions).status());
  return Xpa({"xpaset", "-p", title, fmt::format("pan to {} physical", pan.substr(0, pan.find('\n')))})
      .status();
}

std::string OriginOf(std::string_view stack) {
  const absl::StatusOr<FitsFile> file = ParseFits({nullptr, AsBytes(stack)});
  if (!file.ok()) return "";
  for (const Hdu& hdu : file->hdus) {
    if (hdu.has_pixels())
      return hdu.header.Text("LTV1").value_or("") + " " + hdu.header.Text("LTV2").value_or("");
  }
  return "";
}

class Viewer {
 public:
  explicit Viewer(std::string title) : title_(std::move(title)) {}

  absl::Status Connect() const {
    absl::Status status = PreserveView(title_);
    for (int tries = 1; absl::IsUnavailable(status) && tries < kTriesAtFirst; ++tries) {
      if (!SleepUnlessInterrupted(kSecondsBetweenTries)) break;
      status = PreserveView(title_);
    }
    return Named(status);
  }

  void operator()(const client::Product& stack) {
    const std::string origin = OriginOf(stack.data);
    absl::Status status = lost_ ? PreserveView(title_) : absl::OkStatus();
    if (status.ok()) {
      status = origin_ && *origin_ != origin ? LoadWithNewOrigin(title_, stack.data)
                                             : Xpa({"xpaset", title_, "fits"}, stack.data).status();
    }
    if (!status.ok() && !lost_) PrintNote("warning: " + MessageOf(Named(status)));
    lost_ = !status.ok();
    origin_ = lost_ ? std::nullopt : std::optional(origin);
  }

 private:
  absl::Status Named(const absl::Status& status) const {
    return About(fmt::format("DS9 '{}'", title_), status);
  }

  std::string title_;
  bool lost_ = false;
  std::optional<std::string> origin_;  // of the stack that it shows
};

}  // namespace

std::vector<Option> Ds9Flags::Options() {
  return {
      {"--ds9", "", "Keeps the newest stack in a running SAOImage DS9. Needs xpaset and xpaget.", &wanted},
      {"--ds9-title", "TITLE", "Which DS9: its -title, or an XPA address.", &title}};
}

absl::StatusOr<client::ProductSink> ShowInDs9(const Ds9Flags& flags) {
  const Viewer viewer(flags.title);
  NIGHTJAR_RETURN_IF_ERROR(viewer.Connect());
  return [collect = client::CollectProducts(viewer)](const client::ProductPart& part) {
    const v1::ProductKind kind = part.info.kind();
    const bool stack = kind == v1::PRODUCT_KIND_LIVE_STACK || kind == v1::PRODUCT_KIND_FINISHED_STACK;
    return stack ? collect(part) : absl::OkStatus();
  };
}

}  // namespace nightjar::cli
