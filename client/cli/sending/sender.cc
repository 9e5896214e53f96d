#include "client/cli/sending/sender.h"

#include <xxhash.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "client/cli/connect.h"
#include "client/cli/output/console.h"
#include "client/cli/sending/recording_file.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/part_name.h"
#include "pipeline/fits/text.h"
#include "pipeline/instrument/profile.h"

namespace nightjar::cli {
namespace {

// Such as "20260115T020000.000-5f0c29d1e4b7a386". Cameras rewrite headers and gzip files after the fact, so
// the bytes of the file count only when it cannot be read. The pixels count as they are stored, and decoded
// tiles are stored otherwise, so fpack changes the id. Daemons hold these ids: never change the recipe.
//
// A file may grow by more exposures, so a part's id holds nothing of its place in the file. A block that has
// a start is known by its first exposure, lest the others be stacked again when it has grown.
std::string IdFromContents(const SharedBytes& file, const std::string& path, const ReadOptions& options) {
  const absl::StatusOr<std::vector<RawFrame>> frames = ReadFrames(file, path, options);
  // A template is no use without its WCS, so one with a better header is another.
  if (!frames.ok() || frames->empty() || options.type == FrameType::kTemplate)
    return fmt::format("{:016x}", XXH3_64bits(file.bytes.data(), file.bytes.size()));
  const RawFrame& frame = frames->front();
  XXH64_hash_t hash = ToApi(frame.info.type);
  for (const RawImage& image : frame.images) {
    const int shares = frame.info.start ? std::max(frame.info.series_length, 1) : 1;
    hash = XXH3_64bits_withSeed(image.pixels.bytes.data(), image.pixels.bytes.size() / shares, hash);
  }
  const std::string start =
      frame.info.start ? absl::FormatTime("%Y%m%dT%H%M%E3S-", *frame.info.start, absl::UTCTimeZone()) : "";
  return fmt::format("{}{:016x}", start, hash);
}

// A file that is too large is known as such here, and Backlog lets its refusal stand.
bool LacksRoom(const v1::FrameAnswer& answer) {
  return answer.error_code() == static_cast<int>(absl::StatusCode::kResourceExhausted) &&
         answer.durability() == v1::DURABILITY_NOT_KEPT && answer.result().observation_id().empty();
}

}  // namespace

std::string IdOfPath(const std::string& path) {
  const std::string text = ToUtf8(path);
  return text == path ? text : fmt::format("{} ({:016x})", text, XXH3_64bits(path.data(), path.size()));
}

v1::FrameType ToApi(FrameType type) {
  switch (type) {
    case FrameType::kScience:
      return v1::FRAME_TYPE_SCIENCE;
    case FrameType::kBias:
      return v1::FRAME_TYPE_BIAS;
    case FrameType::kDark:
      return v1::FRAME_TYPE_DARK;
    case FrameType::kFlat:
      return v1::FRAME_TYPE_FLAT;
    case FrameType::kSky:
      return v1::FRAME_TYPE_SKY;
    case FrameType::kBadPixels:
      return v1::FRAME_TYPE_BAD_PIXELS;
    case FrameType::kLinearity:
      return v1::FRAME_TYPE_LINEARITY;
    case FrameType::kArc:
      return v1::FRAME_TYPE_ARC;
    case FrameType::kStandard:
      return v1::FRAME_TYPE_STANDARD;
    case FrameType::kTemplate:
      return v1::FRAME_TYPE_TEMPLATE;
    case FrameType::kUnknown:
      break;
  }
  return v1::FRAME_TYPE_UNSPECIFIED;
}

absl::StatusOr<std::unique_ptr<Sender>> Sender::Make(SenderOptions options) {
  NIGHTJAR_ASSIGN_OR_RETURN(auto profile, ResolveProfile(options.settings.instrument()));
  return std::unique_ptr<Sender>(new Sender(std::move(options), std::move(profile)));
}

std::vector<std::string> Sender::DetectorsOf(const InputFile& file) const {
  if (!options_.header.detector().empty()) return {options_.header.detector()};
  if (file.frames.empty()) return {std::string(kDefaultDetector)};
  std::vector<std::string> detectors;
  for (const FrameInfo& frame : file.frames) detectors.push_back(frame.detector);
  return detectors;
}

std::size_t Sender::CountFrames(const std::vector<InputFile>& files) const {
  std::size_t count = 0;
  std::set<std::string> detectors;
  for (const InputFile& file : files) {
    if (file.is_template()) continue;
    if (!file.frames.empty()) std::ranges::copy(DetectorsOf(file), std::inserter(detectors, detectors.end()));
    if (file.runs.empty()) count += DetectorsOf(file).size();
    for (std::size_t k = 0; k < file.runs.size(); ++k) {
      const std::string& detector = file.frames[k].detector;
      if (options_.header.detector().empty() || detector == file.frames[0].detector)
        count += file.runs[k].parts;
    }
  }
  return count +
         std::ranges::count_if(files, &InputFile::is_template) * std::max<std::size_t>(detectors.size(), 1);
}

Route& Sender::RouteOf(const std::string& detector) {
  client::ClientOptions server = options_.server;
  server.detector = detector;
  // Reading a file is quicker than reducing it, so a few in flight keep the daemon busy, and each one more
  // costs a piece of shared memory. The daemon copies deferred ones side by side.
  client::SubmitOptions submit{.settings = options_.settings,
                               .frames_in_flight = options_.header.deferred() ? 6 : 4,
                               .shared_memory = options_.shared_memory,
                               .await_durability = options_.await_durability};
  submit.on_answer = [this, detector](const v1::FrameAnswer& answer) {
    const bool is_news = !LacksRoom(answer) || NoteRefused(detector, answer.result().id());
    if (is_news && !options_.final_answers) Report(answer);
  };
  submit.on_settled = [this, detector](const v1::FrameAnswer& answer) {
    if (!LacksRoom(answer)) backlog_.NoteSettled(detector, answer.result().id());
    if (options_.final_answers) Report(answer);
  };
  return routes_
      .try_emplace(detector, std::move(server), std::move(submit),
                   std::bind_front(&Sender::ReportUnrouted, this, detector))
      .first->second;
}

ReadOptions Sender::OptionsFor(const InputFile& file) const {
  return {.profile = profile_, .type = file.type, .recipe = options_.settings.recipe()};
}

absl::Status Sender::Send(const InputFile& file) {
  if (file.is_template()) return TakeTemplate(file);
  if (!file.needs_contents()) return Send(file, {});
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(file.path, error);
  const bool sendable = !error && size <= FitsLimits().max_bytes;
  // A file that goes as it is, and at once, is read into the memory that it is sent from.
  if (file.frames.size() <= 1) {
    Route& route = RouteOf(DetectorsOf(file).front());
    if (sendable && route.waiting_bytes() == 0 && route.submitter().WaitUnlessAway(size)) {
      const absl::StatusOr<client::Frame> read = route.submitter().ReadFile(file.path);
      if (read.ok()) return Send(file, {read->owner, read->bytes});
    }
  }
  const absl::StatusOr<SharedBytes> contents = ReadFile(file.path);
  if (contents.ok()) return Send(file, *contents);
  for (const std::string& detector : DetectorsOf(file))
    ReportFailure(file.path, file.frames.empty() ? "" : detector, contents.status());
  return absl::OkStatus();
}

absl::Status Sender::TakeTemplate(const InputFile& file) {
  absl::StatusOr<SharedBytes> contents = ReadFile(file.path);
  if (!contents.ok()) {
    ReportFailure(file.path, "", contents.status());
    return absl::OkStatus();
  }
  templates_.push_back({file, *contents, IdOf(file, *contents)});
  return options_.header.detector().empty() ? absl::OkStatus() : SendTemplates(options_.header.detector());
}

absl::Status Sender::SendTemplates(const std::string& detector) {
  for (Template& one : templates_) {
    if (one.sent_for.insert(detector).second)
      NIGHTJAR_RETURN_IF_ERROR(SendPart(one.file, detector, one.contents, one.id));
  }
  return absl::OkStatus();
}

absl::Status Sender::Send(const InputFile& file, const SharedBytes& contents) {
  if (!file.frames.empty()) {
    for (const std::string& detector : DetectorsOf(file)) NIGHTJAR_RETURN_IF_ERROR(SendTemplates(detector));
  }
  if (!file.runs.empty()) return SendRecording(file);
  if (file.fails_unsent) {
    ReportFailure(file.path, "", file.problem);
    return absl::OkStatus();
  }
  for (const std::string& detector : DetectorsOf(file)) {
    const absl::StatusOr<SharedBytes> part =
        file.frames.size() > 1 ? CutDetector(contents, file.path, detector, OptionsFor(file)) : contents;
    if (part.ok()) {
      const std::string id = IdOf(file, *part);
      NoteSent(detector, id, 1);  // it may grow into a series
      NIGHTJAR_RETURN_IF_ERROR(SendPart(file, detector, *part, id));
    } else {
      ReportFailure(file.path, detector, part.status());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> Sender::Write(const FitsDraft& draft, const Copier& copy, Route& route) {
  if (route.waiting_bytes() > 0 || !route.submitter().WaitUnlessAway(draft.size())) return draft.Bytes(copy);
  const absl::StatusOr<client::Buffer> buffer = route.submitter().Allocate(draft.size());
  if (!buffer.ok()) return draft.Bytes(copy);  // sending it tells why
  NIGHTJAR_RETURN_IF_ERROR(draft.Write(buffer->bytes.data(), copy));
  return SharedBytes{buffer->owner, buffer->bytes};
}

absl::Status Sender::SendRecording(const InputFile& file) {
  const std::string& named = options_.header.detector();
  const absl::StatusOr<RecordingFile> opened = RecordingFile::Open(file.path, OptionsFor(file));
  const absl::StatusOr<std::vector<Recording::Part>> parts =
      opened.ok() ? opened->recording().PartsFor(named) : opened.status();
  if (!parts.ok()) {
    ReportFailure(file.path, named, parts.status());
    return absl::OkStatus();
  }
  const Copier copy = opened->copier();
  for (Recording::Part part : *parts) {
    const std::string detector = named.empty() ? part.detector : named;
    while (true) {
      const absl::StatusOr<FitsDraft> draft = opened->recording().Draft(part, copy);
      const absl::StatusOr<SharedBytes> bytes =
          draft.ok() ? Write(*draft, copy, RouteOf(detector)) : draft.status();
      if (!bytes.ok()) {
        ReportFailure(file.path + part.suffix, detector, bytes.status());
        break;
      }
      const std::string id = IdOf(file, *bytes, part.suffix);
      // The block has grown since it was sent.
      if (auto rest = opened->recording().Rest(part, NoteSent(detector, id, part.count))) {
        part = *std::move(rest);
        continue;
      }
      NIGHTJAR_RETURN_IF_ERROR(SendPart(file, detector, *bytes, id, part.suffix));
      break;
    }
  }
  return absl::OkStatus();
}

std::string Sender::IdOf(const InputFile& file, const SharedBytes& bytes, const std::string& suffix) const {
  return options_.ids_from_contents ? IdFromContents(bytes, file.path, OptionsFor(file))
                                    : IdOfPath(file.path) + suffix;
}

int Sender::NoteSent(const std::string& detector, const std::string& id, int exposures) {
  constexpr std::size_t kMostRemembered = 100'000;
  if (exposures_sent_.size() == kMostRemembered) exposures_sent_.clear();
  if (backlog_.Holds(detector, id)) exposures_sent_.erase({detector, id});  // the daemon has none of them
  return exposures_sent_.try_emplace({detector, id}, exposures).first->second;
}

absl::Status Sender::SendPart(const InputFile& file, const std::string& detector, const SharedBytes& bytes,
                              const std::string& id, const std::string& suffix) {
  if (!backlog_.Admit(file, detector, id)) return absl::OkStatus();
  client::Frame frame{options_.header, bytes.bytes, bytes.owner};
  frame.header.set_path(ToUtf8(file.path) + suffix);
  frame.header.set_id(id);
  if (file.is_template()) frame.header.set_detector(detector);
  if (file.type) {
    frame.header.set_type(ToApi(*file.type));
    frame.header.set_preferred(true);
  }
  RouteOf(detector).Queue(std::move(frame));
  NIGHTJAR_RETURN_IF_ERROR(Advance());
  if (WaitingBytes() <= options_.buffer_bytes) return absl::OkStatus();
  if (routes_.size() > 1)
    PrintWarningOnce("the buffer for absent daemons is full, so every detector now waits for them");
  return DrainTo(options_.buffer_bytes);
}

absl::Status Sender::Advance() {
  for (auto& [detector, route] : routes_) NIGHTJAR_RETURN_IF_ERROR(route.Advance());
  return absl::OkStatus();
}

absl::Status Sender::ResendRefused() {
  return backlog_.Resend([this](const InputFile& file) -> absl::Status {
    if (!file.is_template()) {
      const absl::StatusOr<SharedBytes> contents =
          file.needs_contents() ? ReadFile(file.path) : SharedBytes();
      return contents.ok() ? Send(file, *contents) : absl::OkStatus();  // the backlog tells of it
    }
    for (const Template& one : templates_) {
      if (one.file.path != file.path) continue;
      for (const std::string& detector : one.sent_for)
        NIGHTJAR_RETURN_IF_ERROR(SendPart(one.file, detector, one.contents, one.id));
    }
    return absl::OkStatus();
  });
}

std::size_t Sender::WaitingBytes() const {
  std::size_t bytes = 0;
  for (const auto& [detector, route] : routes_) bytes += route.waiting_bytes();
  return bytes;
}

std::size_t Sender::CountUnsettled() {
  std::size_t frames = backlog_.Count();
  for (auto& [detector, route] : routes_) frames += route.CountUnsettled();
  return frames;
}

absl::Status Sender::DrainTo(std::size_t bytes) {
  // Whichever daemon is back first must not wait for another, so no one of them is waited for.
  while (WaitingBytes() > bytes) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    NIGHTJAR_RETURN_IF_ERROR(Advance());
  }
  return absl::OkStatus();
}

absl::Status Sender::Flush() {
  absl::Status status;
  if (!templates_.empty() && templates_.back().sent_for.empty())
    status = SendTemplates(std::string(kDefaultDetector));
  if (status.ok()) status = DrainTo(0);
  for (auto& [detector, route] : routes_) status.Update(route.Flush());
  return status;
}

absl::StatusOr<bool> Sender::MayHaveLostFrames() {
  for (auto& [detector, route] : routes_) {
    if (route.submitter().statistics().unstored > 0) return true;
    const absl::StatusOr<v1::GetStatusResponse> answer = route.client().GetStatus();
    if (IsUnrouted(answer.status())) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(const v1::GetStatusResponse daemon, answer);
    if (std::chrono::duration<double>(daemon.uptime_seconds()) < std::chrono::steady_clock::now() - began_)
      return true;
  }
  return false;
}

bool Sender::NoteRefused(const std::string& detector, const std::string& id) {
  const Backlog::Refusal refusal = backlog_.NoteRefused(detector, id);
  if (refusal == Backlog::Refusal::kFirst)
    PrintWarningOnce(
        "frames that find no route or no room are sent again until they are taken: keep their files");
  return refusal != Backlog::Refusal::kRepeated;
}

void Sender::Report(v1::FrameAnswer answer) {
  if (options_.ids_from_contents &&
      answer.error_code() == static_cast<int>(absl::StatusCode::kAlreadyExists)) {
    answer.clear_error_code();
    answer.set_duplicate(true);
    answer.mutable_result()->set_status(v1::FRAME_STATUS_REJECTED);
    answer.mutable_result()->set_reason(
        SplitPartName(answer.result().path()).part.starts_with("planes")
            ? "its first exposure was sent before, with another header or in a block of another length"
            : "the same exposure was sent before, with another header or gzipped");
  }
  const std::lock_guard lock(answer_mutex_);
  options_.on_answer(answer);
}

void Sender::ReportUnrouted(const std::string& detector, const client::Frame& frame,
                            const absl::Status& cause) {
  if (!NoteRefused(detector, frame.header.id())) return;
  const bool final = !backlog_.Holds(detector, frame.header.id());
  // A file that cannot be read was sent as the default detector's only so that a daemon would say why.
  const std::string& path = frame.header.path();
  const absl::Status readable =
      DescribeFile({frame.owner, frame.bytes}, path, {.profile = profile_}).status();
  if (!readable.ok()) return ReportFailure(path, "", readable, frame.header.id());
  ReportFailure(path, detector, cause, frame.header.id());
  if (final)
    PrintWarningOnce("frames that have no daemon are not kept: mend the proxy's map, and run this again");
}

void Sender::ReportFailure(const std::string& path, const std::string& detector, const absl::Status& cause,
                           const std::string& id) {
  v1::FrameAnswer answer;
  answer.set_error_code(cause.raw_code());
  answer.set_durability(v1::DURABILITY_NOT_KEPT);
  v1::FrameResult& result = *answer.mutable_result();
  const std::string file(SplitPartName(path).file);
  result.set_id(id.empty() ? IdOfPath(file) + path.substr(file.size()) : id);
  result.set_path(ToUtf8(path));
  result.set_detector(detector);
  result.set_status(v1::FRAME_STATUS_FAILED);
  result.set_reason(ToUtf8(MessageOf(cause)));
  Report(std::move(answer));
}

}  // namespace nightjar::cli
