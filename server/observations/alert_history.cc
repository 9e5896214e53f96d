#include "server/observations/alert_history.h"

#include <utility>

#include "pipeline/base/status.h"

namespace nightjar {

AlertHistory::AlertHistory(Storage& storage, std::string observation_id, std::shared_ptr<FramePlaces> places)
    : storage_(storage), observation_id_(std::move(observation_id)), places_(std::move(places)) {}

void AlertHistory::Restore(Alerts alerts) {
  latest_ = stored_ = std::make_shared<const Alerts>(std::move(alerts));
}

bool AlertHistory::Take(std::shared_ptr<const Alerts> alerts) {
  std::lock_guard lock(mutex_);
  if (alerts == latest_) return false;
  const auto stored = std::make_shared<std::promise<void>>();
  if (alerts->last_id != (latest_ ? latest_->last_id : 0)) ids_stored_ = stored->get_future();
  latest_ = alerts;
  storage_.Record(
      [this, alerts = std::move(alerts)](Index& index) {
        NIGHTJAR_RETURN_IF_ERROR(places_->Store(index));
        return index.PutAlerts(observation_id_, *alerts, std::exchange(stored_, alerts).get());
      },
      // A disk that refuses them is reported as a problem of the daemon, and holds no alert back.
      [self = shared_from_this(), stored](const absl::Status& status) {
        if (!status.ok()) self->stored_.reset();
        stored->set_value();
      });
  return true;
}

std::shared_ptr<const Alerts> AlertHistory::latest() const {
  std::lock_guard lock(mutex_);
  return latest_;
}

std::shared_ptr<const Alerts> AlertHistory::Await() const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Alerts> alerts = latest_;
  const std::shared_future<void> stored = ids_stored_;
  lock.unlock();
  if (stored.valid()) stored.wait();
  return alerts;
}

}  // namespace nightjar
