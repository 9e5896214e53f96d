// Where a frame belongs. The rest is in restore.cc, loading.cc and removal.cc.
#include "server/registry/registry.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/frame/names.h"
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

// Whether a frame could belong to an observation, as far as its outline tells.
bool MayBelong(const ObservationOutline& outline, const FrameRecord& record, const FrameInfo& info,
               const Recipe& recipe) {
  const std::string& filter = outline.record.filter;
  if (!filter.empty() && !IsSameFilter(filter, FilterNameOf(info))) return false;
  const absl::Duration idle = absl::Seconds(recipe.idle_time);
  if (!info.start) return record.received - outline.record.updated <= idle;
  const FrameExtent& extent = outline.extent;
  return extent.has_undated ||
         (*info.start <= extent.latest + absl::Seconds(extent.longest_exposure) + idle &&
          *info.start >= extent.earliest - absl::Seconds(info.exposure.value_or(0)) - idle);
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
  detector.calibrations = std::make_shared<Calibrations>(context_, worker, workspace, name);
  return detector;
}

std::shared_ptr<Registry::Member> Registry::AddMember(ObservationRecord record) {
  auto member = std::make_shared<Member>();
  member->outline.record = record;
  member->observation = std::make_shared<HostedObservation>(context_, std::move(record));
  members_[member->observation->id()] = member;
  oldest_first_.push_back(member);
  loaded_.push_back(member);
  context_.changes.Note(member->observation->id());
  return member;
}

absl::Status Registry::Begin(Member& member, const FrameRecord& first, const FrameInfo& info) {
  const std::string stored = member.observation->history().record().kind;
  const Kind* kind = stored.empty() ? KindThatTakes(context_.kinds, info) : KindNamed(context_.kinds, stored);
  if (!kind) {
    return stored.empty()
               ? NoKindTakesIt(info)
               : absl::FailedPreconditionError(fmt::format("this daemon lacks its kind, '{}'", stored));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const Recipe recipe, ResolveRecipe(first.settings->recipe, info));
  member.grouping = std::make_unique<Grouping>(Grouping{first.settings, kind, info, info, recipe});
  member.observation->Begin(first, info, *kind, recipe,
                            DetectorFor(first.workspace, first.detector).calibrations);
  return absl::OkStatus();
}

std::size_t Registry::CountOpen() const {
  return std::ranges::count_if(loaded_, [](const auto& member) { return !member->finished(); });
}

absl::Status Registry::CheckRoomForObservation() const {
  if (loaded_.size() < max_open_observations_) return absl::OkStatus();
  const std::size_t open = CountOpen();
  if (open < max_open_observations_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("{} observations are open, which is the limit (--max-observations): finish some", open));
}

absl::StatusOr<std::shared_ptr<Registry::Member>> Registry::NamedMember(const FrameRecord& record,
                                                                        const FrameInfo& info) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<Member> member, LoadedMember(record.observation_id));
  const ObservationRecord named = member->observation->history().record();
  if (named.workspace != record.workspace)
    return BadInput("observation {} is in another workspace", named.id);
  if (!named.detector.empty() && named.detector != record.detector) {
    return BadInput("it is from detector '{}', and observation {} is of '{}'", record.detector, named.id,
                    named.detector);
  }
  if (!member->grouping) NIGHTJAR_RETURN_IF_ERROR(Begin(*member, record, info));
  if (const Kind* kind = KindThatTakes(context_.kinds, info); kind != member->grouping->kind) {
    if (!kind) return NoKindTakesIt(info);
    return BadInput("it is a frame for {}, and observation {} is of {}", kind->name, named.id,
                    member->grouping->kind->name);
  }
  return member;
}

absl::StatusOr<std::shared_ptr<Registry::Member>> Registry::GroupedMember(Detector& detector,
                                                                          const FrameRecord& record,
                                                                          const FrameInfo& info) {
  const Kind* kind = KindThatTakes(context_.kinds, info);
  if (!kind) return NoKindTakesIt(info);
  std::optional<Recipe> recipe;  // most frames belong to the latest observation, and are spared the parsing
  for (auto member = detector.members.rbegin(); member != detector.members.rend(); ++member) {
    const Member& m = **member;
    if (m.outline.record.named) continue;
    if (!m.observation) {
      if (!recipe) {
        NIGHTJAR_ASSIGN_OR_RETURN(recipe, ResolveRecipe(record.settings->recipe, info));
      }
      if (!MayBelong(m.outline, record, info, *recipe) || !Load(*member).ok()) continue;
    }
    const Grouping* g = m.grouping.get();
    if (!g || g->kind != kind || !g->settings->SameAs(*record.settings) ||
        !Belongs(g->first, g->latest, info, g->recipe))
      continue;
    // Headers without a time cannot show a gap, so the daemon's clock does.
    const ObservationHistory& history = m.observation->history();
    const auto gap = [&] { return absl::ToDoubleSeconds(record.received - history.record().updated); };
    if (!history.closed() && (info.start || gap() <= g->recipe.idle_time)) return *member;
  }
  NIGHTJAR_RETURN_IF_ERROR(CheckRoomForObservation());
  NIGHTJAR_RETURN_IF_ERROR(ResolveRecipe(record.settings->recipe, info).status());
  const std::shared_ptr<Member> member = AddMember({.id = NewObservationId(),
                                                    .workspace = record.workspace,
                                                    .opened = record.received,
                                                    .updated = record.received});
  NIGHTJAR_RETURN_IF_ERROR(Begin(*member, record, info));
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
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<KeptFrame> known, KnownFrame(detector, record));
  if (known) {
    NIGHTJAR_ASSIGN_OR_RETURN(route, PlaceAgain(known, record));
  } else {
    const bool of_batch = deferred && !record.workspace.empty();
    record.number = context_.storage->NextNumber();
    const bool loadable = context_.storage->mode() != SpoolMode::kOff;
    if (info.type == FrameType::kScience) {
      NIGHTJAR_ASSIGN_OR_RETURN(
          const std::shared_ptr<Member> member,
          record.observation_id.empty() ? GroupedMember(detector, record, info) : NamedMember(record, info));
      NIGHTJAR_RETURN_IF_ERROR(member->observation->history().Expect(record.received, loadable));
      route.observation = member->observation;
      route.also = route.observation->history().WithFrame();
      member->grouping->latest = info;
      member->outline.extent.Add(record);
      member->of_batch = of_batch, member->last_use = ++uses_;
      if (detector.members.empty() || detector.members.back() != member) {
        std::erase(detector.members, member);
        detector.members.push_back(member);
      }
    }
    record.observation_id = route.observation ? route.observation->id() : "";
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
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<Member> member, LoadedMember(wanted.id));
  const std::shared_ptr<HostedObservation> observation = member->observation;
  const ObservationRecord record = observation->history().record();
  if (record.workspace != wanted.workspace) {
    return absl::AlreadyExistsError(fmt::format("observation {} is in another workspace", wanted.id));
  }
  std::future<absl::Status> stored =
      context_.storage->Insist([record](Index& index) { return index.Put(record); });
  lock.unlock();
  NIGHTJAR_RETURN_IF_ERROR(stored.get());
  return observation;
}

void Registry::Close() {
  std::lock_guard lock(mutex_);
  closed_ = true;
}

std::vector<ObservationOutline> Registry::Outlines() const {
  std::lock_guard lock(mutex_);
  std::vector<ObservationOutline> outlines;
  outlines.reserve(oldest_first_.size());
  for (const auto& member : oldest_first_) outlines.push_back(member->PresentOutline());
  return outlines;
}

std::pair<std::size_t, std::size_t> Registry::CountOpenAndFinished() const {
  std::lock_guard lock(mutex_);
  const std::size_t open = CountOpen();
  return {open, members_.size() - open};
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
