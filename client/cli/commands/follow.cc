#include <filesystem>
#include <set>
#include <thread>

#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/files.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/sending/flags.h"
#include "client/cli/sending/folder_watch.h"

namespace nightjar::cli {
namespace {

// After Ctrl-C, for the frames in flight to reach the daemon's disk.
constexpr double kGraceSeconds = 2;

struct FollowFlags {
  FolderWatchOptions watch;
  double poll = 0.1;
  std::vector<std::string> templates;
  RecipeFlags recipe;
  DestinationFlags destination;
  ServerFlags server;
  int buffer_mib = kDefaultBufferMib;
  bool json = false;
};

// Gives their canonical paths. Nobody may be there to see a later failure, so a bad one is a usage error.
absl::StatusOr<std::set<std::string>> SendTemplates(const FollowFlags& flags, const v1::Settings& settings,
                                                    Sender& sender) {
  std::set<std::string> paths;
  if (flags.templates.empty()) return paths;
  InputFlags input;
  input.templates = flags.templates;
  UnreadImages unread;
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<InputFile> files, input.Find(settings, unread));
  for (InputFile file : files) {
    if (!file.problem.ok()) return UsageError("{}", MessageOf(file.problem));
    file.locate = [path = file.path] { return path; };  // the sender keeps its contents
    NIGHTJAR_RETURN_IF_ERROR(sender.Send(file));
    paths.insert(CanonicalPath(file.path));
  }
  return paths;
}

absl::StatusOr<int> Run(FollowFlags flags) {
  if (!std::filesystem::is_directory(flags.watch.folder))
    return UsageError("{} is not a folder", flags.watch.folder);
  NIGHTJAR_ASSIGN_OR_RETURN(SenderOptions options, LiveSenderOptions(flags.recipe, flags.destination));
  NIGHTJAR_ASSIGN_OR_RETURN(options.server, flags.server.ClientOptions(ServerFlags::kForever));
  const std::stop_source give_up;
  options.server.stop = give_up.get_token();
  options.buffer_bytes = static_cast<std::size_t>(flags.buffer_mib) << 20;
  options.on_answer = [&](const v1::FrameAnswer& answer) { PrintAnswer(answer, flags.json); };
  NIGHTJAR_ASSIGN_OR_RETURN(const std::unique_ptr<Sender> sender, Sender::Make(options));
  std::jthread grace;
  const std::stop_callback on_interrupt(Interruption(), [&] {
    grace = std::jthread([&give_up](const std::stop_token& ended) {
      SleepUnlessInterrupted(kGraceSeconds, ended);
      give_up.request_stop();
    });
  });
  NIGHTJAR_ASSIGN_OR_RETURN(const std::set<std::string> templates,
                            SendTemplates(flags, options.settings, *sender));
  flags.watch.reading = {
      .profile = sender->profile(), .recipe = options.settings.recipe(), .any_length = true};
  FolderWatch watch(flags.watch);
  PrintNote(fmt::format("following {} for {}; Ctrl-C stops", flags.watch.folder, options.server.address));

  absl::Status status;
  std::size_t told_unread = 0;
  const auto tell_unread = [&] {
    told_unread = watch.unread().size();
    PrintNote(UnreadInWords(watch.unread()));
  };
  // A huge tree or a slow mount is listed less often, so that listing takes a tenth of the time at most.
  do {
    status = watch.Poll([&](const InputFile& file, const SharedBytes& contents) {
      if (!templates.empty() && templates.contains(CanonicalPath(file.path))) return absl::OkStatus();
      return sender->Send(file, contents);
    });
    status.Update(sender->Advance());
    if (status.ok()) status = sender->ResendRefused();
    // A camera may write one beside each frame, so the count is given again only when it has doubled.
    if (watch.unread().size() > 2 * told_unread) tell_unread();
  } while (status.ok() && SleepUnlessInterrupted(std::max(flags.poll, 9 * watch.listing_seconds())));
  if (status.ok()) status = sender->Flush();
  if (watch.unread().size() > told_unread) tell_unread();
  const std::size_t owed = sender->CountUnsettled();
  if (owed > 0) {
    PrintNote(fmt::format("the daemon has not confirmed {}; follow the folder again to send them",
                          Counted(owed, "frame")));
  }
  if (!Interruption().stop_requested()) NIGHTJAR_RETURN_IF_ERROR(status);
  return owed > 0 ? kFailure : kSuccess;
}

}  // namespace

Command FollowCommand() {
  auto flags = std::make_shared<FollowFlags>();
  const auto seconds = [](const char* name, const char* help, auto* target, double least) {
    return Option{.name = name, .value = "SECONDS", .help = help, .target = target, .range = {{least, 1e9}}};
  };
  Command command{
      .name = "follow",
      .summary = "Sends files to a running daemon as a camera writes them.",
      .description =
          "Takes the frames already in DIR and its subfolders in order, and then each new one once it is "
          "whole, closed and unchanged for a moment. Hidden files, other names and Nightjar's own products "
          "are passed over.\n\n"
          "A frame is known by its pixels and start time, so it counts once across renames and restarts of "
          "either side. The command waits for a daemon that is away, sends frames again that found no route "
          "or "
          "no room, and runs until Ctrl-C. The exit code is then 1 if the daemon has not confirmed every "
          "frame.",
      .options = {{"folder", "DIR", "Where the camera writes.", &flags->watch.folder, {}, true},
                  seconds("--settle", "How long a whole file must stay unchanged.", &flags->watch.settle, 0),
                  seconds("--stall",
                          "How long a file that is not whole may stay unchanged before it is reported.",
                          &flags->watch.stall, 0),
                  seconds("--poll", "The time between looks at the folder.", &flags->poll, 0.001),
                  seconds("--max-age", "Passes over files last changed longer ago than this.",
                          &flags->watch.max_age, 0)},
      .examples = {{"A camera's folder", "nightjar follow /data/camera"},
                   {"Only tonight's files, on a slow network mount",
                    "nightjar follow /mnt/camera --max-age 43200 --settle 5"}},
      .run = [flags] { return Run(*flags); }};
  command.Add({TemplateOption(flags->templates)});
  command.Add(flags->recipe.Options());
  command.Add(flags->destination.Options());
  command.Add({BufferOption(flags->buffer_mib)});
  command.Add(flags->server.Options());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
