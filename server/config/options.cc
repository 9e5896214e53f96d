#include "server/config/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/base/log.h"
#include "server/config/config_file.h"

namespace nightjar {
namespace {

constexpr const char* kExamples = R"(When it is ready, it prints its addresses as one line of JSON.

Examples:
  nightjard
  nightjard --data-dir /data/nightjar --device cuda:0,cuda:1 --keep-days 30
  nightjard --config /etc/nightjar/nightjard.toml --check
  nightjard --data-dir /data/nightjar --backup /backup/nightjar
  nightjard --listen 127.0.0.1:0 --http 127.0.0.1:0 --data-dir /tmp/trial --spool off
  nightjard --listen 0.0.0.0:7470 --tls-certificate host.pem --tls-key host.key --tokens tokens.txt)";

// In the order of their enums.
const std::vector<std::string> kSpoolModes = {"on", "off", "temporary"};
const std::vector<std::string> kLogLevels = {"debug", "info", "warning", "error"};
const std::vector<std::string> kLogFormats = {"text", "json"};

template <class Enum>
Enum Chosen(const std::vector<std::string>& choices, const std::string& choice) {
  return static_cast<Enum>(std::find(choices.begin(), choices.end(), choice) - choices.begin());
}

std::string UsualDataFolder() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (state && *state) return std::string(state) + "/nightjar";
  return home && *home ? std::string(home) + "/.local/state/nightjar" : "nightjar-data";
}

// The options that are not yet in the form in which the daemon takes them.
struct AsWritten {
  std::string folder = UsualDataFolder(), spool = "on", log_level = "info", log_format = "text";
  double keep_days = 0, keep_gb = 0, grace_seconds = 60;
  std::size_t threads = 0, cache_mib = StorageOptions().cache_bytes >> 20,
              queue_mib = CoreOptions().queue_bytes >> 20;
};

std::vector<DaemonOption> Declare(DaemonOptions& options, AsWritten& written) {
  return {
      {"listen", "HOST:PORT", &options.listen, "Where gRPC listens; port 0 picks one. Also unix:PATH"},
      {"http", "HOST:PORT", &options.http, "Where the page, /metrics and /healthz are served; or off"},
      {"data-dir", "DIR", &written.folder, "Holds the spool, its index and the finished stacks"},
      {"device", "LIST", &options.devices, "auto, cpu or cuda:N; a list has a worker for each"},
      {"threads", "N", &written.threads, "Threads of each CPU worker; 0 uses every core", 0, 4096},
      {"spool", "MODE", &written.spool,
       "on: frames are durable. off: they are not kept, so finishing gives the live stack. temporary: they "
       "are kept until the daemon stops",
       0, 0, kSpoolModes},
      {"keep-days", "DAYS", &written.keep_days,
       "Removes older finished observations, and older calibrations that are replaced and unneeded; 0 keeps "
       "all",
       0, 1e5},
      {"keep-gb", "GB", &written.keep_gb,
       "Removes the oldest finished observations while the data folder is larger; 0 keeps all", 0, 1e9},
      {"grace-seconds", "S", &written.grace_seconds,
       "Time to fetch a finished stack before either of those may remove it", 0, 1e9},
      {"cache-mib", "MIB", &written.cache_mib, "Host memory for recent frames", 0, 1 << 24},
      {"queue-mib", "MIB", &written.queue_mib, "Host memory for frames being received, reduced or stored", 1,
       1 << 24},
      {"max-observations", "N", &options.core.max_open_observations, "Most open observations", 1, 1e6},
      {"max-watchers", "N", &options.core.max_watchers, "Most subscriptions and waiting pages", 1, 1e4},
      {"profiles", "DIR", &options.profiles,
       "Instrument profiles (*.toml), tried before the built-in ones; read again on SIGHUP"},
      {"catalog", "PATH", &options.catalog,
       "Stars for plate solving: a table, a folder from `nightjar catalog`, or none. Default: the usual one"},
      {"tls-certificate", "FILE", &options.tls_certificate, "Turns TLS on (PEM)"},
      {"tls-key", "FILE", &options.tls_key, "The certificate's key (PEM)"},
      {"tls-client-ca", "FILE", &options.tls_client_authority,
       "Clients need a certificate signed by this (PEM)"},
      {"tokens", "FILE", &options.tokens, "Lines of 'watch|submit|admin TOKEN'; read again on SIGHUP"},
      {"http-name", "NAME", &options.http_names, "Another host name by which browsers and scrapers may come"},
      {"sibling", "HOST:PORT", &options.siblings,
       "The --http of another daemon of the same camera, whose detectors the page's focal plane then shows"},
      {"sibling-ca", "FILE", &options.sibling_authority,
       "Has signed the siblings' certificates (PEM). Default: the system's authorities"},
      {"insecure", "", &options.insecure, "Allows listening beyond loopback without TLS and authentication"},
      {"exit-with-parent", "", &options.exit_with_parent, "Stops when the process that started it ends"},
      {"log-level", "LEVEL", &written.log_level, "debug, info, warning or error", 0, 0, kLogLevels},
      {"log-format", "FORMAT", &written.log_format, "text, or json for one object a line", 0, 0, kLogFormats},
  };
}

template <class Value>
void AddFlag(CLI::App& app, const DaemonOption& option, Value& value) {
  if constexpr (std::is_same_v<Value, bool>) {
    app.add_flag("--" + option.name, value, option.help);
  } else {
    CLI::Option* flag = app.add_option("--" + option.name, value, option.help)->type_name(option.type);
    if constexpr (std::is_arithmetic_v<Value>) {
      flag->check(
          CLI::Range(static_cast<Value>(option.least), static_cast<Value>(option.most)).description(""));
    } else if constexpr (std::is_same_v<Value, std::string>) {
      if (!option.choices.empty()) flag->check(CLI::IsMember(option.choices).description(""));
    } else {
      flag->delimiter(',')->take_all();
      if (value.empty()) flag->default_str("");
    }
  }
}

absl::Status ApplyFile(const std::string& path, const std::vector<DaemonOption>& declared,
                       std::optional<std::string>& text) {
  if (!text) {
    NIGHTJAR_ASSIGN_OR_RETURN(text, ReadShortText(path, kMostTomlBytes));
  }
  return ApplyConfigFile(*text, path, declared);
}

// What no single option shows, since its partner may come from the other source.
absl::Status CheckTogether(const DaemonOptions& options) {
  const bool tls = !options.tls_certificate.empty();
  if (tls && options.tls_key.empty()) return BadInput("--tls-certificate requires --tls-key");
  if (!tls && !options.tls_key.empty()) return BadInput("--tls-key requires --tls-certificate");
  if (!tls && !options.tls_client_authority.empty()) {
    return BadInput("--tls-client-ca requires --tls-certificate");
  }
  if (!tls && !options.sibling_authority.empty()) return BadInput("--sibling-ca requires --tls-certificate");
  if (options.core.storage.folder.empty()) return BadInput("--data-dir names no folder");
  if (options.backup && options.backup->empty()) return BadInput("--backup names no folder");
  if (options.devices.empty()) return BadInput("--device names no device");
  return absl::OkStatus();
}

}  // namespace

std::optional<int> ParseOptions(int argc, char** argv, DaemonOptions* options) {
  AsWritten written;
  std::vector<DaemonOption> declared = Declare(*options, written);
  std::string config;

  CLI::App app("Reduces telescope frames as they are read out.", "nightjard");
  app.footer(kExamples);
  app.set_version_flag("--version", "nightjard " NIGHTJAR_VERSION);
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--config", config, "TOML whose keys are the flags below --check; flags override it")
      ->type_name("FILE");
  CLI::Option* backup =
      app.add_option("--backup", options->backup,
                     "Copies the data folder to DIR, even while a daemon uses it; starts nothing")
          ->type_name("DIR");
  app.add_flag("--check", options->check, "Checks the options and the files that they name; starts nothing")
      ->excludes(backup);
  for (const DaemonOption& option : declared) {
    std::visit([&](auto* value) { AddFlag(app, option, *value); }, option.value);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  for (DaemonOption& option : declared) option.given_as_flag = app.count("--" + option.name) > 0;
  absl::Status status;
  if (app.count("--config") > 0) status = ApplyFile(config, declared, options->configuration);

  SetUpLog(Chosen<LogLevel>(kLogLevels, written.log_level),
           Chosen<LogFormat>(kLogFormats, written.log_format));
  CoreOptions& core = options->core;
  core.storage = {written.folder, Chosen<SpoolMode>(kSpoolModes, written.spool), written.cache_mib << 20};
  core.retention = {written.keep_days * 86400, static_cast<std::uint64_t>(std::ceil(written.keep_gb * 1e9)),
                    written.grace_seconds};
  core.queue_bytes = written.queue_mib << 20;
  options->threads = static_cast<int>(written.threads);
  status.Update(CheckTogether(*options));
  if (status.ok()) return std::nullopt;
  LogLastWords(MessageOf(status));
  return kUsageError;
}

}  // namespace nightjar
