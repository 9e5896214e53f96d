// The site's own instrument profiles, for frames whose client named none.
//
// The one that matches goes into the frame's settings, just as if the client had sent it. It is thus stored
// with the frame, and nothing that later happens to the site's files changes how that frame is read.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/fits/header.h"
#include "server/storage/records.h"

namespace nightjar {

// The folder's *.toml in order of name, each with the files that it names written out.
absl::StatusOr<std::vector<std::string>> ReadProfileFolder(const std::filesystem::path& folder);

// Any thread.
class SiteProfiles {
 public:
  // On an error the present ones stay.
  absl::Status Replace(const std::vector<std::string>& texts);

  // `sent`, which name no profile, with the first that matches the header, if any does.
  std::shared_ptr<const Settings> SettingsFor(std::shared_ptr<const Settings> sent, const Header& header);

 private:
  std::mutex mutex_;
  std::vector<Settings> profiles_;                    // without recipes
  std::vector<std::weak_ptr<const Settings>> given_;  // so that frames share their texts
};

}  // namespace nightjar
