#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "server/observations/frame_places.h"
#include "server/storage/storage.h"

namespace nightjar {

// An observation's latest comparison with a template, and its record in the index. Any thread.
class AlertHistory : public std::enable_shared_from_this<AlertHistory> {
 public:
  AlertHistory(Storage& storage, std::string observation_id, std::shared_ptr<FramePlaces> places);

  // Of those that the index has, before this is shared.
  void Restore(Alerts alerts);
  // False when they are the latest already.
  bool Take(std::shared_ptr<const Alerts> alerts);

  // Null for none. The second waits until their ids are stored.
  std::shared_ptr<const Alerts> latest() const;
  std::shared_ptr<const Alerts> Await() const;

 private:
  Storage& storage_;
  const std::string observation_id_;
  const std::shared_ptr<FramePlaces> places_;  // the candidates' positions rest on them

  mutable std::mutex mutex_;
  std::shared_ptr<const Alerts> latest_;
  std::shared_future<void> ids_stored_;

  std::shared_ptr<const Alerts> stored_;  // the journal's own; null when it is not known what the index has
};

}  // namespace nightjar
