#include "server/config/site.h"

#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/access/tls.h"
#include "server/base/log.h"
#include "server/config/options.h"

namespace nightjar {

absl::Status SiteFiles::Read() {
  std::lock_guard lock(mutex_);
  if (!options_.tls_certificate.empty()) {
    NIGHTJAR_ASSIGN_OR_RETURN(
        texts_.tls, ReadTls(options_.tls_certificate, options_.tls_key, options_.tls_client_authority));
  }
  NIGHTJAR_RETURN_IF_ERROR(ReadTokens());
  return ReadProfiles();
}

absl::Status SiteFiles::Adopt(SiteTexts texts) {
  std::lock_guard lock(mutex_);
  texts_ = std::move(texts);
  if (!options_.tokens.empty()) NIGHTJAR_RETURN_IF_ERROR(access_.LoadTokens(texts_.tokens, options_.tokens));
  return profiles_->Replace(texts_.profiles);
}

absl::Status SiteFiles::Reload() {
  std::lock_guard lock(mutex_);
  std::vector<std::string> problems;
  const auto report = [&](std::string_view what, const absl::Status& read) {
    if (read.ok()) return Log(LogLevel::kInfo, "{}: read again", what);
    problems.push_back(fmt::format("the {} stay as they were: {}", what, MessageOf(read)));
    Log(LogLevel::kError, "{}", problems.back());
  };
  if (!options_.tokens.empty()) report("tokens", ReadTokens());
  if (!options_.profiles.empty()) report("profiles", ReadProfiles());
  texts_.reload_problem = absl::StrJoin(problems, "; ");
  return problems.empty() ? absl::OkStatus() : absl::InternalError(texts_.reload_problem);
}

SiteTexts SiteFiles::texts() const {
  std::lock_guard lock(mutex_);
  return texts_;
}

absl::Status SiteFiles::ReadTokens() {
  if (options_.tokens.empty()) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(std::string text, ReadShortText(options_.tokens, kMostTextFileBytes));
  NIGHTJAR_RETURN_IF_ERROR(access_.LoadTokens(text, options_.tokens));
  texts_.tokens = std::move(text);
  return absl::OkStatus();
}

absl::Status SiteFiles::ReadProfiles() {
  if (options_.profiles.empty()) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<std::string> texts, ReadProfileFolder(options_.profiles));
  NIGHTJAR_RETURN_IF_ERROR(profiles_->Replace(texts));
  texts_.profiles = std::move(texts);
  return absl::OkStatus();
}

}  // namespace nightjar
