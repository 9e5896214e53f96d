#include "server/daemon/daemon.h"
#include "pipeline/catalog/catalog.h"
#include "pipeline/catalog/choice.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "absl/synchronization/mutex.h"
#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/base/systemd.h"
#include "server/config/options.h"
#include "server/config/site.h"
#include "server/daemon/restart.h"
#include "server/http/http_server.h"
#include "server/http/siblings.h"
#include "server/rpc/grpc_server.h"
#include "server/rpc/reducer_service.h"
#include "server/rpc/shared_memory.h"
#include "server/storage/backup.h"

namespace nightjar {
namespace {

using namespace std::chrono_literals;

constexpr auto kFinishingMayTake = 20s;  // while stopping
constexpr int kWakeSignal = SIGUSR1;     // has Serve look for failed devices at once

sigset_t HandledSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, kWakeSignal}) sigaddset(&signals, signal);
  return signals;
}

void PrepareProcess() {
  const sigset_t signals = HandledSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error, like a full disk
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Debian's Abseil checks the order of gRPC's locks, under one lock that all threads share.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // gRPC allocates and frees each message's megabytes. Were they given back to the kernel every time,
  // faulting them in again would cost more than receiving them.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

class Daemon {
 public:
  Daemon(DaemonOptions options, Handover handover, const DaemonParts& parts)
      : options_(std::move(options)), parts_(parts), handover_(std::move(handover)) {}

  // Touches neither the data folder, nor a port, nor a device. Its errors are the user's.
  absl::Status Configure() {
    if (!handover_.listen.empty()) options_.listen = handover_.listen;
    if (!handover_.http.empty()) options_.http = handover_.http;
    for (const std::string& name : options_.devices) {
      if (parts_.check_device_name) NIGHTJAR_RETURN_IF_ERROR(parts_.check_device_name(name));
    }
    NIGHTJAR_RETURN_IF_ERROR(handover_.site ? site_.Adopt(*handover_.site) : site_.Read());
    if (options_.listen == "unix:") return BadInput("--listen unix: names no path");
    if (!options_.listen.starts_with("unix:")) {
      NIGHTJAR_ASSIGN_OR_RETURN(listen_, Permitted("--listen", options_.listen));
    }
    if (options_.http != "off") {
      NIGHTJAR_ASSIGN_OR_RETURN(http_address_, Permitted("--http", options_.http));
    }
    if (listen_ && http_address_ && listen_->port != 0 &&
        listen_->NumericText() == http_address_->NumericText()) {
      return BadInput("--listen and --http are both {}", options_.http);
    }
    NIGHTJAR_ASSIGN_OR_RETURN(siblings_, Siblings::Make({.addresses = options_.siblings,
                                                         .certificate = options_.tls_certificate,
                                                         .key = options_.tls_key,
                                                         .authority = options_.sibling_authority,
                                                         .mutual = !options_.tls_client_authority.empty(),
                                                         .insecure = options_.insecure}));
    return OpenCatalog();
  }

  absl::Status Start() {
    NIGHTJAR_RETURN_IF_ERROR(OpenCore());
    if (http_address_) OpenGpuMonitor();
    Intake& intake = core_->intake();
    SharedMemoryHub::Pinner pin;
    if (intake.borrows()) pin = [&intake](std::span<const std::byte> memory) { return intake.Pin(memory); };
    NIGHTJAR_ASSIGN_OR_RETURN(shared_memory_, SharedMemoryHub::Start(pin));

    Extensions extensions = {*core_, site_.access(), siblings_, options_.core.catalog.get(), OwnRoutes()};
    if (parts_.extend) parts_.extend(extensions);
    handover_.http = "off";
    if (http_address_) {
      NIGHTJAR_ASSIGN_OR_RETURN(http_, HttpServer::Bind(*http_address_, site_.texts().tls));
      http_address_->port = http_->port();
      handover_.http = http_address_->Text();
      options_.http_names.push_back(http_address_->host);
      http_->Serve(Router(std::move(extensions.routes), site_.access(), options_.http_names));
    }
    extensions.services.push_back(
        MakeReducerService(*core_, *shared_memory_, site_.access(), http_ ? handover_.http : ""));
    NIGHTJAR_ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(listen_ ? listen_->NumericText() : options_.listen,
                                                       site_.texts().tls, std::move(extensions.services)));
    if (listen_) listen_->port = grpc_->port();
    handover_.listen = listen_ ? listen_->Text() : options_.listen;
    fmt::print("{{\"listen\":{},\"http\":{}}}\n", JsonQuoted(handover_.listen),
               http_ ? JsonQuoted(handover_.http) : "null");
    std::fflush(stdout);
    NotifySystemd("READY=1");
    return absl::OkStatus();
  }

  // Until it is told to stop, or a device fails.
  void Serve(pid_t parent) {
    const sigset_t signals = HandledSignals();
    const timespec tick = {.tv_nsec = 200'000'000};
    for (bool healthy = true;;) {
      const int signal = sigtimedwait(&signals, nullptr, &tick);
      if (signal == SIGTERM || signal == SIGINT || (options_.exit_with_parent && getppid() != parent)) return;
      if (signal == SIGHUP) Reload().IgnoreError();  // it has been logged
      if (std::lock_guard lock(mutex_); !failed_devices_.empty()) {
        handover_.failures.insert(handover_.failures.end(), failed_devices_.begin(), failed_devices_.end());
        restarts_ = true;
        return;
      }
      if (healthy != core_->healthy()) grpc_->SetHealthy(healthy = !healthy);
    }
  }

  // Returns the exit status.
  int Stop(char** argv) {
    Log(LogLevel::kInfo, "draining");
    if (!restarts_) NotifySystemd("STOPPING=1");  // after which systemd would kill a restarted daemon
    grpc_->SetHealthy(false);
    core_->Drain(restarts_ ? 0s : kFinishingMayTake);
    grpc_->Stop(250ms);  // for the last answers to leave
    if (http_) http_->StopServing();
    core_->CloseStorage();
    if (!restarts_) return EXIT_SUCCESS;
    // Frames that were only in memory are gone, and a client must not take the new daemon for the old.
    if (options_.core.storage.spool == SpoolMode::kTemporary) return EXIT_FAILURE;
    Restart(argv);
    return EXIT_FAILURE;
  }

 private:
  absl::Status Reload() {
    std::lock_guard lock(reloading_);
    absl::Status reloaded = site_.Reload();
    core_->SetReloadProblem(MessageOf(reloaded));
    return reloaded;
  }

  absl::StatusOr<Address> Permitted(std::string_view flag, const std::string& text) const {
    absl::StatusOr<Address> address = ResolveAddress(text);
    if (!address.ok()) return About(flag, address.status());
    const Tls tls = site_.texts().tls;
    const bool guarded = tls.enabled() && (site_.access().has_tokens() || !tls.client_authority.empty());
    if (address->loopback || guarded || options_.insecure) return address;
    return BadInput(
        "{} {} is beyond loopback: give --tls-certificate and --tls-key with --tokens or --tls-client-ca, "
        "or say --insecure",
        flag, text);
  }

  // Also fills in `places_`, and `unopened` with the reason for each device that no longer opens.
  absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(
      std::map<std::string, std::string>* unopened) {
    std::vector<std::unique_ptr<Device>> devices;
    std::set<std::string> reasons;
    for (std::size_t place = 0; place < options_.devices.size(); ++place) {
      const std::string& name = options_.devices[place];
      if (handover_.HasGivenUp(name)) continue;
      absl::StatusOr<OpenedDevice> opened = parts_.open_device(name, options_.threads);
      // A GPU that has just failed may no longer open, and the night must go on without it.
      if (!opened.ok() && handover_.failures.empty()) return opened.status();
      if (!opened.ok()) {
        (*unopened)[name] = MessageOf(opened.status());
      } else if (!handover_.HasGivenUp(opened->device->name())) {
        if (!opened->why_cpu.empty() && reasons.insert(opened->why_cpu).second) {
          Log(LogLevel::kWarning, "running on the CPU: {}", opened->why_cpu);
        }
        devices.push_back(std::move(opened->device));
        places_.push_back(place);
      }
    }
    if (devices.empty()) {
      devices.push_back(MakeCpuDevice(options_.threads));
      places_.push_back(options_.devices.size());
    }
    for (const auto& device : devices) {
      Log(LogLevel::kInfo, {.device = device->name()}, "worker on {} ({})", device->name(),
          device->description());
    }
    return devices;
  }

  absl::Status OpenCatalog() {
    NIGHTJAR_ASSIGN_OR_RETURN(const ChosenCatalog chosen, ChooseCatalog(options_.catalog));
    options_.core.catalog = chosen.catalog;
    for (const std::string& warning : chosen.warnings) Log(LogLevel::kWarning, "{}", warning);
    if (chosen.catalog) {
      Log(LogLevel::kInfo, "solving with the {} stars of {}", chosen.catalog->size(), chosen.catalog->name());
    } else if (chosen.warnings.empty() && !options_.check) {
      Log(LogLevel::kInfo, "{}", kNoCatalogNote);
    }
    return absl::OkStatus();
  }

  absl::Status OpenCore() {
    std::map<std::string, std::string> unopened;
    NIGHTJAR_ASSIGN_OR_RETURN(std::vector<std::unique_ptr<Device>> devices, OpenDevices(&unopened));
    CoreOptions core = options_.core;
    core.profiles = site_.profiles();
    core.kinds = parts_.kinds;
    for (const std::string& device : handover_.failures) ++core.earlier_failures[device];
    for (const auto& [device, reason] : unopened) core.earlier_failures.try_emplace(device, 1);
    for (const auto& [detector, place] : std::exchange(handover_.homes, {})) {
      const auto worker = std::find(places_.begin(), places_.end(), place);
      if (worker != places_.end()) core.homes[detector] = worker - places_.begin();
    }
    core.on_device_failure = [this](const std::string& device) {
      {
        std::lock_guard lock(mutex_);
        failed_devices_.insert(device);
      }
      kill(getpid(), kWakeSignal);
    };
    NIGHTJAR_ASSIGN_OR_RETURN(core_, Core::Open(std::move(core), std::move(devices)));
    for (const std::string& device : std::set(handover_.failures.begin(), handover_.failures.end())) {
      core_->AddProblem(handover_.HasGivenUp(device)
                            ? device + " failed twice, and the daemon has restarted itself without it"
                            : device + " failed, and the daemon has restarted itself",
                        device);
    }
    for (const auto& [device, reason] : unopened) core_->AddProblem(reason, device);
    core_->SetReloadProblem(site_.texts().reload_problem);
    return absl::OkStatus();
  }

  void OpenGpuMonitor() {
    if (!parts_.open_gpu_monitor) return;
    absl::StatusOr<GpuMonitor> monitor = parts_.open_gpu_monitor();
    if (monitor.ok()) {
      read_gpus_ = *std::move(monitor);
      return;
    }
    const std::vector<WorkerStatus> workers = core_->Status().workers;
    const bool on_gpu = std::any_of(workers.begin(), workers.end(),
                                    [](const auto& worker) { return worker.device != "cpu"; });
    Log(on_gpu ? LogLevel::kWarning : LogLevel::kDebug, "the nightjar_gpu metrics are left out: {}",
        MessageOf(monitor.status()));
  }

  // Returns only if that fails.
  void Restart(char** argv) {
    const std::string& device = handover_.failures.back();
    Log(LogLevel::kError, {.device = device}, "restarting, because {} has failed", device);
    handover_.configuration = options_.configuration;
    handover_.site = site_.texts();
    const std::vector<WorkerStatus> workers = core_->Status().workers;
    for (std::size_t worker = 0; worker < workers.size(); ++worker) {
      for (const std::string& detector : workers[worker].detectors)
        handover_.homes[detector] = places_[worker];
    }
    RestartWith(handover_, argv);
    Log(LogLevel::kError, "{}", MessageOf(SystemError("cannot restart")));
  }

  std::vector<HttpRoute> OwnRoutes() {
    const Core& core = *core_;
    const auto health = [&core](const HttpRequest&) {
      if (core.healthy()) return HttpResponse::Text(200, "ok\n");
      return HttpResponse::Text(503, "unhealthy: 'nightjar status' and the log say why\n");
    };
    const auto metrics = [this, &core](const HttpRequest&) {
      HttpResponse response = HttpResponse::Text(200, core.metrics().Render(core.Status(), read_gpus_()));
      response.content_type = "text/plain; version=0.0.4; charset=utf-8";
      return response;
    };
    const auto reload = [this](const HttpRequest&) {
      const absl::Status reloaded = Reload();
      return reloaded.ok() ? HttpResponse::Text(200, "reloaded\n") : HttpResponse::Error(reloaded);
    };
    return {{"GET", "/healthz", Role::kAnyone, health},
            {"GET", "/metrics", Role::kWatch, metrics},
            {"POST", "/admin/reload", Role::kAdmin, reload}};
  }

  DaemonOptions options_;
  const DaemonParts& parts_;
  Handover handover_;
  SiteFiles site_{options_};
  std::optional<Address> listen_, http_address_;
  Siblings siblings_;
  std::vector<std::size_t> places_;  // each worker's, in the list of devices
  GpuMonitor read_gpus_ = [] { return std::vector<GpuReading>(); };
  std::mutex reloading_;
  std::mutex mutex_;
  std::set<std::string> failed_devices_;
  bool restarts_ = false;

  std::unique_ptr<Core> core_;
  std::unique_ptr<SharedMemoryHub> shared_memory_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
};

// Everything that matters is on the disk by now. Unwinding would wait seconds for idle HTTP connections and
// for the GPU's driver.
[[noreturn]] void Exit(int status, const absl::Status& cause = absl::OkStatus()) {
  if (!cause.ok()) LogLastWords(MessageOf(cause));
  std::fflush(nullptr);
  std::_Exit(status);
}

[[noreturn]] void BackUpAndExit(const DaemonOptions& options) {
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::StatusOr<std::string> summary = BackUp(options.core.storage.folder, *options.backup);
  if (!summary.ok())
    Exit(absl::IsInvalidArgument(summary.status()) ? kUsageError : EXIT_FAILURE, summary.status());
  fmt::print("{}\n", *summary);
  Exit(EXIT_SUCCESS);
}

}  // namespace

void RunDaemon(int argc, char** argv, const DaemonParts& parts) {
  const pid_t parent = getppid();
  Handover handover = Handover::FromEnvironment();
  DaemonOptions options = {.configuration = handover.configuration};
  if (const std::optional<int> status = ParseOptions(argc, argv, &options)) Exit(*status);
  if (options.backup) BackUpAndExit(options);
  PrepareProcess();

  const bool only_checks = options.check;
  Daemon daemon(std::move(options), std::move(handover), parts);
  if (const absl::Status configured = daemon.Configure(); !configured.ok()) Exit(kUsageError, configured);
  if (only_checks) {
    fmt::print("the configuration is sound\n");
    Exit(EXIT_SUCCESS);
  }
  if (const absl::Status started = daemon.Start(); !started.ok()) {
    Exit(absl::IsInvalidArgument(started) ? kUsageError : EXIT_FAILURE, started);
  }
  daemon.Serve(parent);
  Exit(daemon.Stop(argv));
}

}  // namespace nightjar
