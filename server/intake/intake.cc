#include "server/intake/intake.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/frame/spectrograph_setup.h"
#include "pipeline/instrument/spectrum.h"
#include "pipeline/recipe/layers.h"
#include "server/base/log.h"
#include "server/intake/standards.h"
#include "server/storage/checksum.h"
#include "server/storage/decode.h"
#include "server/views/frame_log.h"

namespace nightjar {
namespace {

absl::Status OutOfMemory(const FrameRecord& record) {
  return absl::ResourceExhaustedError(fmt::format("{}: the host has no memory left for it", record.name()));
}

bool AsksTheSame(const FrameRecord& again, const FrameRecord& first) {
  return again.type == first.type && again.settings->SameAs(*first.settings) &&
         (again.observation_id.empty() || first.observation_id.empty() ||
          again.observation_id == first.observation_id);
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const bool escape =
        text.size() >= 3 && text[0] == '%' && absl::ascii_isxdigit(text[1]) && absl::ascii_isxdigit(text[2]);
    decoded += escape ? absl::HexStringToBytes(std::string(text.substr(1, 2))).front() : text.front();
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

absl::Status CheckPlaceable(const FrameInfo& frame, const std::string& routed_as) {
  if (!SpectrographOf(frame).unsupported.empty()) return BadInput("{}", SpectrumRefusal(frame));
  if (frame.type == FrameType::kUnknown) return BadInput("its type is unknown: {}", frame.type_reason);
  // Clients leave a name's own per cent signs as they are.
  if (routed_as.empty() || PercentDecoded(routed_as) == PercentDecoded(frame.detector))
    return absl::OkStatus();
  return BadInput("it is from the detector '{}', but the proxy routed it as '{}', which could split a stack",
                  frame.detector, routed_as);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Settings>> MakeSettings(std::string recipe, std::string instrument) {
  if (std::max(recipe.size(), instrument.size()) > kMostTomlBytes)
    return BadInput("a recipe or a profile is beyond the limit of {} bytes", kMostTomlBytes);
  NIGHTJAR_RETURN_IF_ERROR(ResolveRecipe(recipe).status());
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<const Profile> profile, ResolveProfile(instrument));
  return std::make_shared<const Settings>(
      Settings{std::move(recipe), std::move(instrument), std::move(profile)});
}

Intake::Intake(Context& context, Registry& registry, std::shared_ptr<Staging> staging,
               std::shared_ptr<SiteProfiles> profiles, std::size_t queue_bytes)
    : context_(context),
      registry_(registry),
      staging_(std::move(staging)),
      profiles_(std::move(profiles)),
      queue_bytes_(queue_bytes),
      queue_(queue_bytes) {}

std::shared_ptr<std::byte> Intake::Allocate(std::size_t bytes) const try {
  return staging_->Allocate(bytes);
} catch (const std::exception&) {
  return nullptr;
}

void Intake::Part::Hold(RawFrame frame) {
  record.detector = frame.info.detector;
  record.type = frame.info.type;
  record.start = frame.info.start;
  record.exposure = frame.info.exposure;
  raw = std::make_shared<const RawFrame>(std::move(frame));
}

absl::StatusOr<std::vector<Intake::Part>> Intake::SplitRecording(const FrameRecord& sent,
                                                                 const Recording& recording) const {
  NIGHTJAR_RETURN_IF_ERROR(About(sent.name(), recording.CheckAllAtOnce()));
  const absl::StatusOr<std::vector<Recording::Part>> chosen = recording.PartsFor(sent.detector);
  if (!chosen.ok()) return About(sent.name(), chosen.status());
  std::vector<Part> parts;
  for (const Recording::Part& cut : *chosen) {
    const absl::StatusOr<FitsDraft> draft = recording.Draft(cut);
    if (!draft.ok()) return About(sent.name(), draft.status());
    const std::shared_ptr<std::byte> memory = Allocate(draft->size());
    if (!memory) return OutOfMemory(sent);
    NIGHTJAR_RETURN_IF_ERROR(draft->Write(memory.get()));
    Part& part = parts.emplace_back(Part{sent, {{memory, {memory.get(), draft->size()}}}});
    FrameRecord& record = part.record;
    record.id += cut.suffix;
    if (!record.path.empty()) record.path += cut.suffix;
    record.layout.reset(), record.late_checksum = {};
    record.size = draft->size();
    record.checksum = Checksum(part.payload.bytes.bytes).Finish("");
    NIGHTJAR_ASSIGN_OR_RETURN(std::vector<RawFrame> alone, DecodeAll(record, part.payload));
    if (!sent.detector.empty()) alone.front().info.detector = sent.detector;
    part.Hold(std::move(alone.front()));
  }
  return parts;
}

absl::StatusOr<std::vector<Intake::Part>> Intake::Split(Submission& submission) const try {
  FrameRecord& sent = submission.record;
  const auto site_profile = [&](const Header& header) {
    if (profiles_) sent.settings = profiles_->SettingsFor(sent.settings, header);
    return sent.settings->profile->get();
  };
  NIGHTJAR_ASSIGN_OR_RETURN(Decoded decoded, DecodeSubmitted(sent, submission.payload, site_profile));
  if (decoded.recording) return SplitRecording(sent, *decoded.recording);
  std::vector<RawFrame>& frames = decoded.frames;
  if (const FrameInfo& first = frames.front().info;
      submission.borrowed && (first.type != FrameType::kScience || IsStandard(context_.kinds, first))) {
    // The library keeps its frames.
    const std::span bytes = submission.payload.bytes.bytes;
    const std::shared_ptr<std::byte> copy = Allocate(bytes.size());
    if (!copy) return OutOfMemory(sent);
    CopyInParallel(bytes, copy.get());
    submission.payload.bytes = {copy, {copy.get(), bytes.size()}};
    submission.borrowed = false;
    return Split(submission);
  }

  std::vector<Part> parts;
  for (RawFrame& frame : frames) {
    Part part = {sent, submission.payload};
    if (frames.size() == 1) {
      if (!sent.detector.empty()) frame.info.detector = sent.detector;
    } else if (sent.detector.empty() || sent.detector == frame.info.detector) {
      // Each detector is stored alone, and is reduced from what is stored.
      NIGHTJAR_ASSIGN_OR_RETURN(part.payload, CutOut(sent, submission.payload, frame.info.detector));
      part.record.size = part.payload.bytes.bytes.size();
      part.record.checksum = Checksum(part.payload.bytes.bytes).Finish("");
      NIGHTJAR_ASSIGN_OR_RETURN(std::vector<RawFrame> alone, DecodeAll(sent, part.payload));
      frame.images = std::move(alone.front().images);
      frame.amplifiers = std::move(alone.front().amplifiers);
    } else {
      continue;
    }
    part.Hold(std::move(frame));
    parts.push_back(std::move(part));
  }
  if (parts.empty()) return BadInput("{}: none of its detectors is called '{}'", sent.name(), sent.detector);
  return parts;
} catch (const std::bad_alloc&) {
  return OutOfMemory(submission.record);
}

void Intake::Submit(Submission submission, const std::shared_ptr<Receipt>& receipt) {
  context_.metrics.CountReceived(submission.record.size);
  absl::StatusOr<std::vector<Part>> parts = Split(submission);
  if (!parts.ok()) return Refuse(submission.record, parts.status(), *receipt);

  const Arrival arrival = {.deferred = submission.deferred && context_.storage->mode() != SpoolMode::kOff,
                           .began = submission.began,
                           .received = submission.received,
                           .decoded = Clock::now()};
  receipt->ExpectParts(parts->size());
  // Before any part is refused, since the parts of one file do not replace each other.
  for (const Part& part : *parts) {
    context_.loose->NoteReadable(submission.record.name(), part.record);
    if (part.record.name() != submission.record.name())
      context_.loose->NoteReadable(part.record.name(), part.record);
  }
  for (std::size_t index = 0; index < parts->size(); ++index) {
    const Part& part = (*parts)[index];
    absl::Status placed = CheckPlaceable(part.raw->info, submission.routed_as);
    // It goes first, so that it is durable when the client hears that the frame is.
    if (placed.ok() && IsStandard(context_.kinds, part.raw->info))
      KeepAsStandard(context_, registry_, part.record, part.payload, *part.raw, arrival);
    if (placed.ok()) {
      placed = registry_.Place(part.record, part.raw->info, arrival.deferred, [&](const FrameRoute& route) {
        Dispatch(route, part, arrival, index, receipt);
      });
    }
    if (!placed.ok())
      Conclude(Refusal(part.record, About(part.record.name(), placed)), false, index, *receipt);
  }
}

void Intake::Dispatch(const FrameRoute& route, Part part, Arrival arrival, std::size_t index,
                      const std::shared_ptr<Receipt>& receipt) {
  const KeptFrame& frame = *route.frame;
  const bool overruled = route.duplicate && !AsksTheSame(part.record, frame.record);
  if (route.duplicate) {
    // The first copy may have come under other settings, and those are the ones that count.
    context_.metrics.CountDuplicate();
    if (auto raw = DecodeStored(frame.record, part.payload); raw.ok()) part.raw = *std::move(raw);
  }
  if (frame.loadable && context_.storage->mode() != SpoolMode::kOff) {
    const bool durable = context_.storage->mode() == SpoolMode::kOn;
    if (durable) receipt->ExpectStoring();
    const auto done = [this, receipt, durable, since = arrival.decoded,
                       kept = route.frame](const absl::Status& status) {
      if (!status.ok()) {
        context_.metrics.CountUnstored();
        Log(LogLevel::kWarning, kept->record.log_fields(), "frame {} is not stored: {}", kept->record.id,
            MessageOf(status));
      }
      if (!durable) return;
      if (status.ok()) context_.metrics.ObserveStoring(SecondsBetween(since));
      receipt->Stored(status);
    };
    ObservationRecord observation =
        route.observation ? route.observation->history().record() : ObservationRecord();
    context_.storage->Keep(route.frame, std::move(observation), std::move(part.payload), part.raw, route.also,
                           done);
  }

  arrival.frame = route.frame;
  arrival.raw = std::move(part.raw);
  const bool live = route.observation && !route.duplicate && !arrival.deferred;
  FrameTask task = {.detector = frame.record.detector};
  if (live && arrival.raw->images.size() == 1) task.pixels = arrival.raw->images.front().pixels;
  task.run = [this, route, arrival, index, receipt, overruled]() mutable {
    arrival.started = Clock::now();
    const std::shared_ptr<LiveEngine> engine = route.observation ? route.observation->live() : nullptr;
    Outcome outcome;
    if (route.calibrations->worker().failed()) {
      outcome = Refusal(arrival.frame->record, absl::UnavailableError("the device has failed"));
    } else if (engine) {
      outcome = route.duplicate ? engine->Repeat(arrival) : engine->Add(arrival);
    } else if (route.observation) {
      outcome = route.observation->history().OutcomeOf(arrival.frame->record);
    } else {
      Calibrations& calibrations = *route.calibrations;
      outcome = route.duplicate ? calibrations.Repeat(arrival) : calibrations.Add(arrival);
    }
    if (overruled) {
      outcome.frame.result.warnings.emplace_back(
          "it was taken before with another type, recipe, profile or observation, which still applies; "
          "another workspace would take it anew");
    }
    Conclude(std::move(outcome), route.duplicate, index, *receipt,
             route.calibrations->worker().device().name());
  };
  route.calibrations->worker().PostFrame(std::move(task));
}

void Intake::Refuse(const FrameRecord& record, const absl::Status& cause, Receipt& receipt) {
  receipt.ExpectParts(1);
  Conclude(Refusal(record, cause), false, 0, receipt);
}

void Intake::Conclude(Outcome outcome, bool duplicate, std::size_t index, Receipt& receipt,
                      std::string_view device) {
  const FrameView& frame = outcome.frame;
  if (!outcome.error.ok()) context_.metrics.CountRefusal(outcome.error.code());
  LogOutcome(frame, device, !outcome.error.ok());
  const bool known_as_good = duplicate && frame.result.status == FrameStatus::kCalibration;
  if (!frame.observation_id.empty() || known_as_good || absl::IsUnavailable(outcome.error))
    return receipt.Give(index, std::move(outcome), duplicate);

  // The client's last word on the file waits for its entry, so that no crash loses one that it has heard of.
  const std::shared_ptr<Receipt> held = receipt.shared_from_this();
  if (!outcome.error.ok()) return context_.loose->Add(frame, [=] { held->Give(index, outcome, duplicate); });
  const bool durable = context_.storage->mode() == SpoolMode::kOn;
  if (durable) receipt.ExpectStoring();
  context_.loose->Add(frame, [=] {
    if (durable) held->Stored(absl::OkStatus());
  });
  receipt.Give(index, std::move(outcome), duplicate);
}

}  // namespace nightjar
