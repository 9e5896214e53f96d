// Takes the spool files that the index lacks into it, from their trailers, or else sets them aside.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/storage/data_folder.h"
#include "server/storage/index.h"
#include "server/storage/spool.h"

namespace nightjar {

class Adoption {
 public:
  Adoption(const Spool& spool, const SetAside& set_aside) : spool_(spool), set_aside_(set_aside) {}

  // Sets aside the files that the index's last rows wrongly name. True if there were any.
  absl::StatusOr<bool> SetAsideStrangers(Index& index);
  // In one transaction. If that cannot be made, as on a full disk, the files wait for the next start.
  // `last_batch` says that they are only those which a run was storing when it crashed.
  void Adopt(Index& index, const std::set<std::int64_t>& unknown, bool last_batch);

  std::size_t adopted() const { return adopted_; }
  // Logs what is only information, and adds the rest to `problems`.
  void Report(std::vector<std::string>& problems) const;

 private:
  absl::Status AdoptAll(Index& index, const std::set<std::int64_t>& unknown);
  absl::Status AdoptOne(Index& index, Trailer trailer);
  void SetFileAside(std::int64_t number, std::string_view reason);
  void Postpone(std::size_t files, const absl::Status& cause);

  const Spool& spool_;
  const SetAside& set_aside_;
  bool last_batch_ = false;
  std::set<std::filesystem::path> adopted_folders_;
  std::size_t adopted_ = 0, set_aside_files_ = 0, postponed_ = 0;
  absl::Status postponed_for_;
};

}  // namespace nightjar
