#include "server/intake/site_profiles.h"

#include <set>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/instrument/profile_rules.h"

namespace nightjar {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<std::string>> ReadProfileFolder(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = LowerCase(entry->path().filename().string());
    if (name.ends_with(".toml") && !name.starts_with('.')) paths.insert(entry->path());
  }
  if (error) return BadInput("{}: {}", folder.string(), error.message());

  std::vector<std::string> texts;
  for (const fs::path& path : paths) {
    NIGHTJAR_RETURN_IF_ERROR(
        ReadShortText(path, kMostTomlBytes).status());  // or the error would be about built-in names
    NIGHTJAR_ASSIGN_OR_RETURN(texts.emplace_back(), ComposeProfile(path));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto profile, ParseProfile(texts.back(), path.string()));
    if (profile->match.empty()) {
      return BadInput(
          R"({}: no frame would choose it: give it a rule such as match = {{ INSTRUME = "MyCam*" }})",
          path.string());
    }
  }
  return texts;
}

absl::Status SiteProfiles::Replace(const std::vector<std::string>& texts) {
  std::vector<Settings> profiles;
  for (const std::string& text : texts) {
    profiles.push_back({.instrument = text, .profile = ResolveProfile(text)});
    NIGHTJAR_RETURN_IF_ERROR(profiles.back().profile.status());
  }
  std::lock_guard lock(mutex_);
  profiles_ = std::move(profiles);
  return absl::OkStatus();
}

std::shared_ptr<const Settings> SiteProfiles::SettingsFor(std::shared_ptr<const Settings> sent,
                                                          const Header& header) {
  std::lock_guard lock(mutex_);
  for (const Settings& site : profiles_) {
    if (!Matches((*site.profile)->match, header)) continue;
    Settings wanted = {sent->recipe, site.instrument, site.profile};
    std::erase_if(given_, [](const auto& earlier) { return earlier.expired(); });
    for (const auto& earlier : given_) {
      if (auto settings = earlier.lock(); settings && settings->SameAs(wanted)) return settings;
    }
    auto settings = std::make_shared<const Settings>(std::move(wanted));
    given_.push_back(settings);
    return settings;
  }
  return sent;
}

}  // namespace nightjar
