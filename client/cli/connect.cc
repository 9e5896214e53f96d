#include "client/cli/connect.h"

#include <set>

#include "absl/strings/ascii.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "pipeline/fits/disk.h"

namespace nightjar::cli {
namespace {

absl::StatusOr<client::Credentials> ReadCredentials(const ServerFlags& flags) {
  if (flags.certificate_file.empty() != flags.key_file.empty())
    return BadInput("--tls-certificate and --tls-key go together");
  client::Credentials credentials{.tls = flags.tls};
  for (const auto& [file, text] : {std::pair(&flags.authority_file, &credentials.authority),
                                   std::pair(&flags.certificate_file, &credentials.certificate),
                                   std::pair(&flags.key_file, &credentials.key)}) {
    if (file->empty()) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(*text, ReadShortText(*file, kMostTextFileBytes));
    if (text->find("-----BEGIN") == std::string::npos) return BadInput("{}: it is not PEM", *file);
  }
  if (!flags.token_file.empty()) {
    NIGHTJAR_ASSIGN_OR_RETURN(credentials.token, ReadShortText(flags.token_file, kMostTextFileBytes));
  } else if (const char* token = std::getenv("NIGHTJAR_TOKEN")) {
    credentials.token = token;
  }
  absl::StripAsciiWhitespace(&credentials.token);
  if (!flags.token_file.empty() && credentials.token.find_first_of(" \t\n") != std::string::npos)
    return BadInput("{}: it must hold one token and nothing else", flags.token_file);
  return credentials;
}

}  // namespace

std::vector<Option> ServerFlags::Options() {
  return {{"--server", "HOST:PORT", "The daemon. Default: $NIGHTJAR_SERVER, or 127.0.0.1:7470.", &address},
          {.name = "--wait",
           .value = "SECONDS",
           .help = "How long to keep trying while the daemon is unavailable.",
           .target = &wait,
           .range = {{0, 1e9}}},
          {"--token-file", "FILE",
           "Holds the token that the daemon asks for. Default: the token in $NIGHTJAR_TOKEN.", &token_file},
          {"--tls", "", "Connects with TLS. The next three imply it.", &tls},
          {"--tls-ca", "FILE",
           "What signed the daemon's certificate (PEM). Default: the system's authorities.", &authority_file},
          {"--tls-certificate", "FILE", "This client's certificate (PEM), if the daemon asks for one.",
           &certificate_file},
          {"--tls-key", "FILE", "That certificate's key (PEM).", &key_file}};
}

std::vector<Option> ServerFlags::OptionsForSeveral() {
  std::vector<Option> options = Options();
  options.front().help =
      "The daemon, or with commas, a camera's daemons. Default: $NIGHTJAR_SERVER, or 127.0.0.1:7470.";
  options.front().target = &addresses;
  return options;
}

absl::StatusOr<client::ClientOptions> ServerFlags::ClientOptions(Patience patience) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons, EachDaemon(patience, ""));
  if (daemons.size() == 1) return daemons.front();
  return UsageError(
      "{} names {} daemons, but frames go to one address: give --server a daemon or their proxy",
      address.empty() ? "NIGHTJAR_SERVER" : "--server", daemons.size());
}

absl::StatusOr<Daemons> ServerFlags::EachDaemon(Patience patience, const std::string& detector) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const client::Credentials credentials, Usage(ReadCredentials(*this)));
  std::vector<std::string> lists = addresses;
  lists.push_back(address);
  std::erase(lists, "");
  if (lists.empty()) lists.push_back(client::DefaultAddress());

  Daemons daemons;
  std::set<std::string> seen;
  for (const std::string& list : lists) {
    for (const std::string& one : client::SplitAddresses(list)) {
      if (!seen.insert(one).second) continue;
      daemons.push_back(
          {.address = one,
           .detector = detector,
           .credentials = credentials,
           .connect_timeout = absl::Seconds(wait.value_or(patience.at_first)),
           .patience = absl::Seconds(wait.value_or(patience.later)),
           .on_outage = [](const absl::Status& cause) { PrintNote(MessageOf(cause) + "; trying again"); },
           .stop = Interruption()});
    }
  }
  if (daemons.empty()) return UsageError("'{}' names no daemon", lists.front());
  return daemons;
}

Option JsonOption(bool& json) {
  return {"--json", "", "Prints JSON, one object a line.", &json};
}

}  // namespace nightjar::cli
