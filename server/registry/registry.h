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
class Registry {
 public:
  // A detector with no open observation, as it was at one moment.
  struct IdleDetector {
    std::string workspace, name;
    std::shared_ptr<Calibrations> calibrations;
    std::vector<std::shared_ptr<HostedObservation>> observations;
    std::uint64_t changes = 0;  // grows when a frame comes, or an observation goes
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

  std::vector<std::shared_ptr<HostedObservation>> Observations() const;  // oldest first
  absl::StatusOr<std::shared_ptr<HostedObservation>> Find(const std::string& id) const;
  std::map<std::string, std::shared_ptr<Calibrations>> DetectorsIn(const std::string& workspace) const;
  std::vector<std::string> DetectorsOf(const Worker& worker) const;

  absl::Status RemoveWorkspace(const std::string& workspace);
  // Does nothing to an observation that has been opened again.
  absl::Status RemoveIfFinished(const std::string& observation_id);
  // May also give some whose calibration frames of that age have been removed.
  std::vector<IdleDetector> IdleDetectorsWithCalibrationsBefore(absl::Time time) const;
  // Removes calibration frames, unless the detector has changed since it was seen.
  std::optional<std::future<absl::Status>> RemoveIfUnchanged(const IdleDetector& seen,
                                                             std::vector<std::shared_ptr<KeptFrame>> frames);

 private:
  struct Member {
    std::shared_ptr<HostedObservation> observation;
    // These tell which frames belong; the settings are null before the first.
    std::shared_ptr<const Settings> settings;
    const Kind* kind = nullptr;
    FrameInfo first, latest;
    Recipe recipe;
    bool named = false;
  };
  struct Detector {
    std::shared_ptr<Calibrations> calibrations;
    absl::flat_hash_map<std::string, std::shared_ptr<KeptFrame>> frames;
    std::vector<std::shared_ptr<Member>> members;           // the one with the latest frame is last
    absl::Time first_calibration = absl::InfiniteFuture();  // when it was received
    std::uint64_t changes = 1;
    bool has_unresumed = false;  // an observation that is no member, so nothing tells what it needs
  };
  using Removals = std::vector<std::future<absl::Status>>;

  // In the balancer's units.
  static double SteadySeconds() { return SecondsBetween(Clock::time_point()); }
  static double PixelsOf(const FrameInfo& info) { return static_cast<double>(info.width) * info.height; }

  // All of these need the mutex.
  Detector& DetectorFor(const std::string& workspace, const std::string& name);
  void SpreadDetectors(const std::vector<std::shared_ptr<KeptFrame>>& frames,
                       const std::map<std::string, std::size_t>& homes);
  absl::Status CheckRoomForObservation() const;
  std::shared_ptr<Member> AddMember(ObservationRecord record);
  absl::Status Begin(const std::shared_ptr<Member>& member, const FrameRecord& first, const FrameInfo& info);
  absl::StatusOr<std::shared_ptr<Member>> NamedMember(const FrameRecord& record, const FrameInfo& info);
  absl::StatusOr<std::shared_ptr<Member>> GroupedMember(Detector& detector, const FrameRecord& record,
                                                        const FrameInfo& info);
  absl::StatusOr<FrameRoute> PlaceAgain(const std::shared_ptr<KeptFrame>& known, const FrameRecord& record);
  void Resume(const std::shared_ptr<Member>& member, const std::vector<std::shared_ptr<KeptFrame>>& frames);
  std::future<absl::Status> Remove(std::shared_ptr<Member> member);
  std::future<absl::Status> RemoveCalibrations(Detector& detector,
                                               std::vector<std::shared_ptr<KeptFrame>> frames);

  Context& context_;
  const std::vector<Worker*> workers_;
  const std::size_t max_open_observations_;

  mutable std::mutex mutex_;
  bool closed_ = false;
  LoadBalancer balancer_;
  std::map<std::pair<std::string, std::string>, Detector> detectors_;  // by workspace and name
  std::map<std::string, std::shared_ptr<Member>> members_;             // by id
  std::vector<std::shared_ptr<HostedObservation>> observations_;       // oldest first
};

}  // namespace nightjar
