#include "server/registry/registry.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/instrument/grouping.h"
#include "pipeline/instrument/spectrum.h"
#include "pipeline/recipe/layers.h"
#include "server/base/log.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostDetectors = 10'000;  // counting each workspace's

// Sorts by time, and is unique among daemons too.
std::string NewObservationId() {
  return absl::FormatTime("%Y%m%d-%H%M%S-", absl::Now(), absl::UTCTimeZone()) + RandomHex(4);
}

absl::Status NoKindTakesIt(const FrameInfo& frame) {
  if (frame.is_spectrum()) return BadInput("{}", SpectrumRefusal(frame));
  return BadInput("this daemon has no kind of observation that takes it");
}

absl::Status NoSuchObservation(const std::string& id) {
  return absl::NotFoundError(fmt::format("there is no observation '{}'", id));
}

}  // namespace

Registry::Registry(Context& context, std::vector<Worker*> workers, std::size_t max_open_observations)
    : context_(context),
      workers_(std::move(workers)),
      max_open_observations_(max_open_observations),
      balancer_(workers_.size()) {}

Registry::Detector& Registry::DetectorFor(const std::string& workspace, const std::string& name) {
  Detector& detector = detectors_[{workspace, name}];
  if (detector.calibrations) return detector;
  Worker& worker = *workers_[balancer_.WorkerOf(name, SteadySeconds())];
  detector.calibrations = std::make_shared<Calibrations>(context_, worker);
  return detector;
}

std::shared_ptr<Registry::Member> Registry::AddMember(ObservationRecord record) {
  auto member = std::make_shared<Member>();
  member->named = record.named;
  member->observation = std::make_shared<HostedObservation>(context_, std::move(record));
  members_[member->observation->id()] = member;
  observations_.push_back(member->observation);
  context_.changes.Note(member->observation->id());
  return member;
}

absl::Status Registry::Begin(const std::shared_ptr<Member>& member, const FrameRecord& first,
                             const FrameInfo& info) {
  const std::string stored = member->observation->history().record().kind;
  const Kind* kind = stored.empty() ? KindThatTakes(context_.kinds, info) : KindNamed(context_.kinds, stored);
  if (!kind) {
    return stored.empty()
               ? NoKindTakesIt(info)
               : absl::FailedPreconditionError(fmt::format("this daemon lacks its kind, '{}'", stored));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(member->recipe, ResolveRecipe(first.settings->recipe, info));
  member->settings = first.settings, member->kind = kind;
  member->first = member->latest = info;
  Detector& detector = DetectorFor(first.workspace, first.detector);
  detector.members.push_back(member);
  member->observation->Begin(first, info, *kind, member->recipe, detector.calibrations);
  return absl::OkStatus();
}

absl::Status Registry::CheckRoomForObservation() const {
  if (observations_.size() < max_open_observations_) return absl::OkStatus();
  const std::size_t open = std::count_if(observations_.begin(), observations_.end(),
                                         [](const auto& other) { return !other->history().finished(); });
  if (open < max_open_observations_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("{} observations are open, which is the limit (--max-observations): finish some", open));
}

absl::StatusOr<std::shared_ptr<Registry::Member>> Registry::NamedMember(const FrameRecord& record,
                                                                        const FrameInfo& info) {
  const auto found = members_.find(record.observation_id);
  if (found == members_.end()) return NoSuchObservation(record.observation_id);
  const ObservationRecord named = found->second->observation->history().record();
  if (named.workspace != record.workspace)
    return BadInput("observation {} is in another workspace", named.id);
  if (!named.detector.empty() && named.detector != record.detector) {
    return BadInput("it is from detector '{}', and observation {} is of '{}'", record.detector, named.id,
                    named.detector);
  }
  if (!found->second->settings) NIGHTJAR_RETURN_IF_ERROR(Begin(found->second, record, info));
  if (const Kind* kind = KindThatTakes(context_.kinds, info); kind != found->second->kind) {
    if (!kind) return NoKindTakesIt(info);
    return BadInput("it is a frame for {}, and observation {} is of {}", kind->name, named.id,
                    found->second->kind->name);
  }
  return found->second;
}

absl::StatusOr<std::shared_ptr<Registry::Member>> Registry::GroupedMember(Detector& detector,
                                                                          const FrameRecord& record,
                                                                          const FrameInfo& info) {
  const Kind* kind = KindThatTakes(context_.kinds, info);
  if (!kind) return NoKindTakesIt(info);
  for (auto member = detector.members.rbegin(); member != detector.members.rend(); ++member) {
    const Member& m = **member;
    const ObservationHistory& history = m.observation->history();
    if (m.named || m.kind != kind || !m.settings->SameAs(*record.settings) ||
        !Belongs(m.first, m.latest, info, m.recipe))
      continue;
    // Headers without a time cannot show a gap, so the daemon's clock does.
    const auto gap = [&] { return absl::ToDoubleSeconds(record.received - history.record().updated); };
    if (!history.closed() && (info.start || gap() <= m.recipe.idle_time)) return *member;
  }
  NIGHTJAR_RETURN_IF_ERROR(CheckRoomForObservation());
  NIGHTJAR_RETURN_IF_ERROR(ResolveRecipe(record.settings->recipe, info).status());
  const std::shared_ptr<Member> member = AddMember({.id = NewObservationId(),
                                                    .workspace = record.workspace,
                                                    .opened = record.received,
                                                    .updated = record.received});
  NIGHTJAR_RETURN_IF_ERROR(Begin(member, record, info));
  const std::string device = detector.calibrations->worker().device().name();
  LogFields fields = record.log_fields();
  fields.observation = member->observation->id();
  fields.device = device;
  Log(LogLevel::kInfo, fields, "observation {} ({}) opened by frame {}", member->observation->id(),
      ObservationStem(info), record.id);
  return member;
}

absl::StatusOr<FrameRoute> Registry::PlaceAgain(const std::shared_ptr<KeptFrame>& known,
                                                const FrameRecord& record) {
  if (known->record.AwaitChecksum() != record.AwaitChecksum() || known->record.size != record.size ||
      known->record.layout != record.layout) {
    return absl::AlreadyExistsError(
        fmt::format("the id '{}' is taken by a frame with other contents", record.id));
  }
  FrameRoute route = {.frame = known, .duplicate = true};
  if (const auto member = members_.find(known->record.observation_id); member != members_.end()) {
    route.observation = member->second->observation;
    route.also = route.observation->history().WithFrame();
  }
  return route;
}

absl::Status Registry::Place(FrameRecord record, const FrameInfo& info, bool deferred,
                             const std::function<void(const FrameRoute&)>& dispatch) {
  std::lock_guard lock(mutex_);
  if (closed_) return absl::UnavailableError("the daemon is stopping");
  if (detectors_.size() >= kMostDetectors && !detectors_.contains({record.workspace, record.detector})) {
    return absl::ResourceExhaustedError(
        fmt::format("the daemon has its limit of {} detectors", kMostDetectors));
  }
  balancer_.CountFrame(record.detector, PixelsOf(info), SteadySeconds());
  Detector& detector = DetectorFor(record.workspace, record.detector);
  ++detector.changes;
  if (info.type != FrameType::kScience)
    detector.first_calibration = std::min(detector.first_calibration, record.received);
  FrameRoute route;
  if (const auto known = detector.frames.find(record.id); known != detector.frames.end()) {
    NIGHTJAR_ASSIGN_OR_RETURN(route, PlaceAgain(known->second, record));
  } else {
    const bool loadable = context_.storage->mode() != SpoolMode::kOff;
    if (info.type == FrameType::kScience) {
      NIGHTJAR_ASSIGN_OR_RETURN(
          const std::shared_ptr<Member> member,
          record.observation_id.empty() ? GroupedMember(detector, record, info) : NamedMember(record, info));
      NIGHTJAR_RETURN_IF_ERROR(member->observation->history().Expect(record.received, loadable));
      route.observation = member->observation;
      route.also = route.observation->history().WithFrame();
      member->latest = info;
      if (detector.members.back() != member) {
        std::erase(detector.members, member);
        detector.members.push_back(member);
      }
    }
    record.observation_id = route.observation ? route.observation->id() : "";
    record.number = context_.storage->NextNumber();
    const bool of_batch = deferred && !record.workspace.empty();
    if (!of_batch) context_.metrics.NoteArrival(record.detector, record.workspace, record.received);
    route.frame = std::make_shared<KeptFrame>(std::move(record), loadable, of_batch);
    detector.frames[route.frame->record.id] = route.frame;
  }
  route.calibrations = detector.calibrations;
  dispatch(route);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<HostedObservation>> Registry::Open(ObservationRecord wanted) {
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the daemon is stopping");
  if (wanted.id.empty()) wanted.id = NewObservationId();
  if (!members_.contains(wanted.id)) {
    NIGHTJAR_RETURN_IF_ERROR(CheckRoomForObservation());
    wanted.name =
        ObservationStem({.detector = wanted.detector, .target = wanted.target, .filter = wanted.filter});
    wanted.named = true;
    wanted.opened = wanted.updated = absl::Now();
    AddMember(wanted);
  }
  const std::shared_ptr<HostedObservation> observation = members_[wanted.id]->observation;
  const ObservationRecord record = observation->history().record();
  if (record.workspace != wanted.workspace) {
    return absl::AlreadyExistsError(fmt::format("observation {} is in another workspace", wanted.id));
  }
  std::future<absl::Status> stored =
      context_.storage->Record([&](Index& index) { return index.Put(record); });
  lock.unlock();
  NIGHTJAR_RETURN_IF_ERROR(stored.get());
  return observation;
}

void Registry::Close() {
  std::lock_guard lock(mutex_);
  closed_ = true;
}

std::vector<std::shared_ptr<HostedObservation>> Registry::Observations() const {
  std::lock_guard lock(mutex_);
  return observations_;
}

absl::StatusOr<std::shared_ptr<HostedObservation>> Registry::Find(const std::string& id) const {
  std::lock_guard lock(mutex_);
  const auto found = members_.find(id);
  if (found == members_.end()) return NoSuchObservation(id);
  return found->second->observation;
}

std::map<std::string, std::shared_ptr<Calibrations>> Registry::DetectorsIn(
    const std::string& workspace) const {
  std::lock_guard lock(mutex_);
  std::map<std::string, std::shared_ptr<Calibrations>> found;
  for (const auto& [key, detector] : detectors_) {
    if (key.first == workspace) found[key.second] = detector.calibrations;
  }
  return found;
}

std::vector<std::string> Registry::DetectorsOf(const Worker& worker) const {
  std::lock_guard lock(mutex_);
  return balancer_.DetectorsOf(std::find(workers_.begin(), workers_.end(), &worker) - workers_.begin());
}

}  // namespace nightjar
