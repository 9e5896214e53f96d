#include "client/cli/daemons/camera_view.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "pipeline/base/status.h"

namespace nightjar::cli {

CameraView::CameraView(const Daemons& daemons, bool json) : json_(json) {
  for (const client::ClientOptions& daemon : daemons) daemons_.push_back({daemon.address});
}

void CameraView::OnObservation(std::size_t daemon, const v1::Observation& observation) {
  const std::lock_guard lock(mutex_);
  daemons_[daemon].observations.insert(observation.id());
  table_.Note(daemons_[daemon].address, observation);
  const std::optional<Split> split = table_.SplitOf(observation.detector(), observation.workspace());
  if (!split) {
    std::erase_if(announced_, [&](const Split& old) {
      return old.detector == observation.detector() && old.workspace == observation.workspace();
    });
  } else if (announced_.insert(*split).second) {
    PrintNote(split->InWords());
    Json event = {{"event", "split"}};
    event.update(split->ToJson());
    if (json_) PrintLine(JsonText(event));
  }
}

void CameraView::OnRemoved(std::size_t daemon, const std::string& observation_id) {
  const std::lock_guard lock(mutex_);
  daemons_[daemon].observations.erase(observation_id);
  table_.Forget(daemons_[daemon].address, observation_id);
}

void CameraView::OnCaughtUp(std::size_t daemon) {
  const std::lock_guard lock(mutex_);
  Daemon& back = daemons_[daemon];
  for (const std::string& id : std::exchange(back.from_before_outage, {})) {
    if (!back.observations.contains(id)) table_.Forget(back.address, id);
  }
  if (back.state == State::kDown) {
    json_ ? PrintLine(JsonEvent("up", {}, {{"server", back.address}}))
          : PrintRow("up", back.address + " is back");
  }
  Enter(back, State::kUp);
}

void CameraView::OnDown(std::size_t daemon, const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  Daemon& gone = daemons_[daemon];
  gone.from_before_outage.merge(std::exchange(gone.observations, {}));
  if (gone.state == State::kDown) return;
  const std::vector<std::string> detectors = table_.DetectorsOn(gone.address);
  if (json_) {
    PrintLine(JsonText({{"event", "down"},
                        {"server", gone.address},
                        {"reason", MessageOf(cause)},
                        {"detectors", detectors}}));
  } else {
    const std::string with =
        fmt::format(", with {} ({})", Counted(detectors.size(), "detector"), absl::StrJoin(detectors, ", "));
    PrintRow("DOWN", fmt::format("{}{}: {}", gone.address, detectors.empty() ? "" : with, MessageOf(cause)));
  }
  Enter(gone, State::kDown);
}

void CameraView::Enter(Daemon& daemon, State state) {
  const auto is_unheard = [](const Daemon& one) { return one.state == State::kUnheard; };
  if (std::exchange(daemon.state, state) != State::kUnheard) return;
  if (std::any_of(daemons_.begin(), daemons_.end(), is_unheard)) return;
  if (json_) return PrintLine(JsonEvent("caught_up", {}));
  table_.Print();
  PrintNote(fmt::format("watching {}; Ctrl-C stops", Counted(daemons_.size(), "daemon")));
}

}  // namespace nightjar::cli
