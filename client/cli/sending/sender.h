// From files to the daemon: one stream for each detector, so that a proxy can route them.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "client/cli/sending/backlog.h"
#include "client/cli/sending/route.h"
#include "client/cli/sending/survey.h"
#include "client/library/client.h"
#include "pipeline/formats/fits_draft.h"

namespace nightjar::cli {

inline constexpr int kDefaultBufferMib = 512;

struct SenderOptions {
  client::ClientOptions server;
  v1::Settings settings;
  v1::FrameHeader header;  // the detector, observation and `deferred` that every frame gets
  bool shared_memory = true;
  bool await_durability = true;  // as in client::SubmitOptions
  // Frames for daemons that are away wait in this much memory, so that the other detectors go on.
  std::size_t buffer_bytes = std::size_t{kDefaultBufferMib} << 20;
  // Holds each answer back until its frame is settled. Before that, a restart may change its observation.
  bool final_answers = false;
  // A frame's id comes from its pixels and start time, and so survives renaming, copying and gzip, but not
  // tile compression. Otherwise it is IdOfPath.
  bool ids_from_contents = true;
  // Gets one answer for each file, detector and part, one at a time, on any thread. A file that cannot be
  // opened gets a FAILED one too, as does a detector for which a proxy has no daemon. A frame that is
  // sent again gets another when it is taken.
  std::function<void(const v1::FrameAnswer&)> on_answer;
};

v1::FrameType ToApi(FrameType type);
// The path, if the API's text can hold it. Two paths never get one id.
std::string IdOfPath(const std::string& path);

class Sender {
 public:
  static absl::StatusOr<std::unique_ptr<Sender>> Make(SenderOptions options);

  const std::shared_ptr<const Profile>& profile() const { return profile_; }
  // Those that `file` is sent for; never none.
  std::vector<std::string> DetectorsOf(const InputFile& file) const;
  // How many answers `files` will get.
  std::size_t CountFrames(const std::vector<InputFile>& files) const;

  // These fail only when the daemon stays away or refuses the settings.
  // A template goes to each detector before its next frame, and to the default one if no frame follows.
  absl::Status Send(const InputFile& file);
  // `contents` may be empty for a file that does not need them.
  absl::Status Send(const InputFile& file, const SharedBytes& contents);
  absl::Status Flush();
  // Sends what waited for a daemon that is back. Call it now and then while there is nothing to send.
  absl::Status Advance();
  // Sends the refused frames of files with `locate` again, as they come due. Call it now and then too.
  absl::Status ResendRefused();
  std::size_t CountUnsettled();
  // Whether a frame that was answered may be gone, because a daemon restarted or its disk refused one.
  absl::StatusOr<bool> MayHaveLostFrames();

  // The connection that the detector's frames go by.
  const client::Client& ClientOf(const std::string& detector) { return RouteOf(detector).client(); }

 private:
  struct Template {
    InputFile file;
    SharedBytes contents;
    std::string id;
    std::set<std::string> sent_for;  // detectors
  };

  Sender(SenderOptions options, std::shared_ptr<const Profile> profile)
      : options_(std::move(options)), profile_(std::move(profile)) {}

  Route& RouteOf(const std::string& detector);
  ReadOptions OptionsFor(const InputFile& file) const;
  absl::Status TakeTemplate(const InputFile& file);
  absl::Status SendTemplates(const std::string& detector);
  absl::Status SendRecording(const InputFile& file);
  // Into the memory that it is sent from, if it can go at once.
  static absl::StatusOr<SharedBytes> Write(const FitsDraft& draft, const Copier& copy, Route& route);
  // `suffix` is that of a recording's part.
  std::string IdOf(const InputFile& file, const SharedBytes& bytes, const std::string& suffix = "") const;
  absl::Status SendPart(const InputFile& file, const std::string& detector, const SharedBytes& bytes,
                        const std::string& id, const std::string& suffix = "");
  // Gives the exposures that the id had when it was first sent.
  int NoteSent(const std::string& detector, const std::string& id, int exposures);
  // Advances until no more than `bytes` wait.
  absl::Status DrainTo(std::size_t bytes);
  std::size_t WaitingBytes() const;
  // False for a frame that has been refused before, which is no news.
  bool NoteRefused(const std::string& detector, const std::string& id);
  void Report(v1::FrameAnswer answer);
  void ReportUnrouted(const std::string& detector, const client::Frame& frame, const absl::Status& cause);
  // Without `id`, the frame never got one, and is known by its path.
  void ReportFailure(const std::string& path, const std::string& detector, const absl::Status& cause,
                     const std::string& id = "");

  const SenderOptions options_;
  const std::shared_ptr<const Profile> profile_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::mutex answer_mutex_;
  std::map<std::pair<std::string, std::string>, int> exposures_sent_;  // by detector and id
  std::vector<Template> templates_;
  Backlog backlog_;
  std::map<std::string, Route> routes_;  // last, since their threads use the rest
};

}  // namespace nightjar::cli
