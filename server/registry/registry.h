#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/observations/hosted_observation.h"
#include "server/scheduling/load_balancer.h"

namespace nightjar {

// Where a frame belongs.
struct FrameRoute {
  std::shared_ptr<KeptFrame> frame;
  bool duplicate = false;
  std::shared_ptr<Calibrations> calibrations;      // its detector's
  std::shared_ptr<HostedObservation> observation;  // null for a calibration frame
  Storage::Recorder also;                          // what to store with it
};

// Which frames, detectors and observations there are, and which worker has each. Any thread.
//
// Of a finished observation it keeps only an outline. The rest is *loaded* from the index when somebody asks
// for it or a frame may belong to it, and dropped again once it is not in use.
class Registry {
 public:
  // A detector with no open observation, as it was at one moment.
  struct IdleDetector {
    std::string workspace, name;
    std::shared_ptr<Calibrations> calibrations;
    std::vector<std::string> observations;  // their ids, in order of their last frames
    std::uint64_t changes = 0;              // grows when a frame comes, or an observation goes
    std::uint64_t revisions = 0;            // the sum of the observations'
  };
  // What retention judges an observation by.
  struct Standing {
    std::string id, workspace, detector;
    bool finished = false, of_batch = false;
    absl::Time updated;
    double quiet_seconds = 0;
  };

  Registry(Context& context, std::vector<Worker*> workers, std::size_t max_open_observations);

  // `homes` has the workers of the detectors that are to stay where they were.
  void Restore(IndexContents contents, const std::map<std::string, std::size_t>& homes = {});

  // `record` names an observation, or none. No other frame is placed until `dispatch` returns, so frames
  // reach the workers and the disk in the order of their numbers.
  absl::Status Place(FrameRecord record, const FrameInfo& info, bool deferred,
                     const std::function<void(const FrameRoute&)>& dispatch);
  absl::StatusOr<std::shared_ptr<HostedObservation>> Open(ObservationRecord wanted);
  // Refuses frames from now on.
  void Close();

  std::vector<ObservationOutline> Outlines() const;  // oldest first
  std::vector<Standing> Standings() const;
  std::pair<std::size_t, std::size_t> CountOpenAndFinished() const;
  // Every open observation is among them.
  std::vector<std::shared_ptr<HostedObservation>> Loaded() const;
  // It stays loaded for as long as the result is held.
  absl::StatusOr<std::shared_ptr<HostedObservation>> Find(const std::string& id);
  // Drops the finished observations that nobody uses, but for the latest few.
  void Unload();
  std::map<std::string, std::shared_ptr<Calibrations>> DetectorsIn(const std::string& workspace) const;
  std::vector<std::string> DetectorsOf(const Worker& worker) const;

  absl::Status RemoveWorkspace(const std::string& workspace);
  // Returns once its files are gone. FailedPrecondition for an open one, unless `even_if_open`.
  absl::Status RemoveObservation(const std::string& id, bool even_if_open);
  // May also give some whose calibration frames of that age have been removed.
  std::vector<IdleDetector> IdleDetectorsWithCalibrationsBefore(absl::Time time) const;
  // Removes calibration frames, unless the detector has changed since it was seen.
  std::optional<std::future<absl::Status>> RemoveIfUnchanged(const IdleDetector& seen,
                                                             std::vector<std::shared_ptr<KeptFrame>> frames);

 private:
  // Tells which frames belong to an observation.
  struct Grouping {
    std::shared_ptr<const Settings> settings;
    const Kind* kind = nullptr;
    FrameInfo first, latest;
    Recipe recipe;
  };
  struct Member {
    // While it is loaded, only the extent is kept up to date.
    ObservationOutline outline;
    Clock::time_point changed = Clock::now();  // as of the outline's revision
    bool of_batch = false;
    std::shared_ptr<HostedObservation> observation;  // null unless it is loaded
    std::unique_ptr<Grouping> grouping;              // null too before the first frame
    std::uint64_t last_use = 0;

    bool finished() const { return observation ? observation->history().finished() : outline.finished; }
    std::uint64_t revision() const { return observation ? observation->revision() : outline.revision; }
    ObservationOutline PresentOutline() const;
    double QuietSeconds() const;
  };
  struct Detector {
    std::shared_ptr<Calibrations> calibrations;
    // Those of its loaded observations, and the calibration frames of this run.
    absl::flat_hash_map<std::string, std::shared_ptr<KeptFrame>> frames;
    bool has_others = false;                                // in the index
    std::vector<std::shared_ptr<Member>> members;           // the one with the latest frame is last
    absl::Time first_calibration = absl::InfiniteFuture();  // none was received earlier
    std::uint64_t changes = 1;
  };
  // All that loading an observation reads from the disk.
  struct Recalled {
    StoredObservation stored;
    std::vector<std::shared_ptr<KeptFrame>> frames;
    FrameInfo first, latest;
  };
  using Removals = std::vector<std::future<absl::Status>>;

  // In the balancer's units.
  static double SteadySeconds() { return SecondsBetween(Clock::time_point()); }
  static double PixelsOf(const FrameInfo& info) { return static_cast<double>(info.width) * info.height; }

  absl::StatusOr<Recalled> Recall(const std::string& id) const;

  // All of these need the mutex.
  Detector& DetectorFor(const std::string& workspace, const std::string& name);
  void SpreadDetectors(const std::vector<FrameRecord>& last_frames,
                       const std::map<std::string, std::size_t>& homes);
  absl::StatusOr<std::shared_ptr<Member>> LoadedMember(const std::string& id);
  absl::Status Load(const std::shared_ptr<Member>& member);
  void Install(const std::shared_ptr<Member>& member, Recalled recalled);
  bool CanUnload(const Member& member) const;
  void UnloadUnused();
  // Null for a new one.
  absl::StatusOr<std::shared_ptr<KeptFrame>> KnownFrame(Detector& detector, const FrameRecord& record);
  std::size_t CountOpen() const;
  absl::Status CheckRoomForObservation() const;
  std::shared_ptr<Member> AddMember(ObservationRecord record);
  absl::Status Begin(Member& member, const FrameRecord& first, const FrameInfo& info);
  absl::StatusOr<std::shared_ptr<Member>> NamedMember(const FrameRecord& record, const FrameInfo& info);
  absl::StatusOr<std::shared_ptr<Member>> GroupedMember(Detector& detector, const FrameRecord& record,
                                                        const FrameInfo& info);
  absl::StatusOr<FrameRoute> PlaceAgain(const std::shared_ptr<KeptFrame>& known, const FrameRecord& record);
  absl::Status RemoveDetector(const std::string& workspace, const std::string& name, Removals& removals);
  std::future<absl::Status> Remove(std::shared_ptr<Member> member);  // one that is loaded
  void RemoveWithheldStandards(Detector& detector, const HostedObservation& observation);
  std::future<absl::Status> RemoveCalibrations(Detector& detector,
                                               std::vector<std::shared_ptr<KeptFrame>> frames);

  Context& context_;
  const std::vector<Worker*> workers_;
  const std::size_t max_open_observations_;

  mutable std::mutex mutex_;
  bool closed_ = false;
  LoadBalancer balancer_;
  std::map<std::pair<std::string, std::string>, Detector> detectors_;  // by workspace and name
  absl::flat_hash_map<std::string, std::shared_ptr<Member>> members_;  // by id
  std::vector<std::shared_ptr<Member>> oldest_first_, loaded_;
  std::uint64_t uses_ = 0;
};

}  // namespace nightjar
