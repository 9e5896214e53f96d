#include "server/daemon/restart.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/base/system.h"

namespace nightjar {
namespace {

constexpr const char* kVariable = "NIGHTJAR_RESTARTED";
// The number of a descriptor, for what is too secret or too long for the environment. Each of its lines has
// a word and an escaped text.
constexpr const char* kTextsVariable = "NIGHTJAR_RESTARTED_TEXTS";

std::map<std::string, std::string*> SingleTexts(SiteTexts& site) {
  return {{"certificate", &site.tls.certificate},
          {"key", &site.tls.key},
          {"authority", &site.tls.client_authority},
          {"tokens", &site.tokens},
          {"problem", &site.reload_problem}};
}

std::string FormatTexts(const Handover& handover) {
  std::string lines;
  const auto add = [&](std::string_view word, const std::string& text) {
    lines += fmt::format("{} {}\n", word, absl::CEscape(text));
  };
  if (handover.configuration) add("configuration", *handover.configuration);
  SiteTexts site = handover.site.value_or(SiteTexts());
  for (const auto& [word, text] : SingleTexts(site)) add(word, *text);
  for (const std::string& profile : site.profiles) add("profile", profile);
  for (const auto& [detector, place] : handover.homes) add(std::to_string(place), detector);
  return lines;
}

void ReadTexts(const Descriptor& file, Handover* handover) {
  std::ifstream lines(fmt::format("/proc/self/fd/{}", file.get()));
  if (!lines) return;
  SiteTexts& site = handover->site.emplace();
  const std::map<std::string, std::string*> singles = SingleTexts(site);
  for (std::string word, text; std::getline(lines, word, ' ') && std::getline(lines, text);) {
    absl::CUnescape(text, &text);
    if (singles.contains(word)) *singles.at(word) = text;
    if (word == "configuration") handover->configuration = text;
    if (word == "profile") site.profiles.push_back(text);
    if (std::size_t place = 0; absl::SimpleAtoi(word, &place)) handover->homes[text] = place;
  }
}

}  // namespace

Handover Handover::FromEnvironment() {
  const char* text = std::getenv(kVariable);
  const std::vector<std::string> lines = absl::StrSplit(text ? text : "", '\n');
  if (lines.size() < 3) return {};
  Handover handover = {lines[0], lines[1], {lines.begin() + 2, lines.end()}};
  const char* number = std::getenv(kTextsVariable);
  if (int file = -1; number && absl::SimpleAtoi(number, &file)) ReadTexts(Descriptor(file), &handover);
  unsetenv(kTextsVariable);
  return handover;
}

bool Handover::HasGivenUp(const std::string& device) const {
  return std::count(failures.begin(), failures.end(), device) >= 2;
}

void RestartWith(const Handover& handover, char** argv) {
  const std::string text =
      handover.listen + '\n' + handover.http + '\n' + absl::StrJoin(handover.failures, "\n");
  setenv(kVariable, text.c_str(), 1);
  // Libraries leave descriptors that would keep the ports and the GPU's context.
  close_range(STDERR_FILENO + 1, ~0u, CLOSE_RANGE_CLOEXEC);
  const std::string texts = FormatTexts(handover);
  const Descriptor file(memfd_create("handover", 0));
  if (file && write(file.get(), texts.data(), texts.size()) == std::ssize(texts)) {
    setenv(kTextsVariable, std::to_string(file.get()).c_str(), 1);
  } else {
    Log(LogLevel::kWarning, "{}", MessageOf(SystemError("the daemon's files will be read anew")));
  }
  // By its own name if that is still there, so that the process keeps it.
  std::error_code ignored;
  execv(std::filesystem::read_symlink("/proc/self/exe", ignored).c_str(), argv);
  execv("/proc/self/exe", argv);
}

}  // namespace nightjar
