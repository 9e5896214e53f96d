#include "server/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <mutex>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;
template <class T>
using Family = prometheus::Family<T>;

// In the order of FrameStatus.
constexpr std::array kOutcomes = {"stacked", "calibration", "rejected", "failed"};
constexpr std::array kRefusals = {"bad_input", "conflict", "limit", "unavailable"};
constexpr std::array kStages = {"receive", "decode", "queue", "reduce", "store"};
// Detector names come from clients, so the series that carry them are bounded.
constexpr std::size_t kMostLabelledDetectors = 256;

const Histogram::BucketBoundaries kSeconds = {5e-5, 1e-4, 2.5e-4, 5e-4,  1e-3, 2e-3, 3e-3, 5e-3,
                                              7e-3, 0.01, 0.015,  0.025, 0.05, 0.1,  0.25, 0.5,
                                              1,    2.5,  5,      15,    60,   300};

std::size_t RefusalIndex(absl::StatusCode cause) {
  switch (cause) {
    case absl::StatusCode::kAlreadyExists:
      return 1;
    case absl::StatusCode::kResourceExhausted:
      return 2;
    case absl::StatusCode::kUnavailable:
      return 3;
    default:
      return 0;
  }
}

// One NaN would spoil a histogram's sum for good.
void Observe(Histogram* histogram, double seconds) {
  if (std::isfinite(seconds)) histogram->Observe(seconds);
}

Family<Gauge>& Gauges(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

Family<Counter>& Counters(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

double ResidentBytes() {
  double size = 0, resident = 0;  // pages
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double OpenDescriptors() {
  std::error_code ignored;
  return static_cast<double>(
      std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {}));
}

// What is read afresh for each scrape.
std::vector<prometheus::MetricFamily> Snapshot(const DaemonStatus& status,
                                               const std::vector<GpuReading>& gpus) {
  prometheus::Registry registry;
  const auto set = [&](const char* name, const char* help, auto value,
                       const prometheus::Labels& labels = {}) {
    Gauges(registry, name, help).Add(labels).Set(static_cast<double>(value));
  };
  set("nightjar_build_info", "Always 1.", 1, {{"version", NIGHTJAR_VERSION}});
  set("nightjar_healthy", "1 while /healthz says so.", status.healthy);
  set("nightjar_uptime_seconds", "Time since the daemon started.", status.uptime);
  for (std::size_t i = 0; i < status.workers.size(); ++i) {
    const WorkerStatus& worker = status.workers[i];
    const prometheus::Labels labels = {{"worker", std::to_string(i)}, {"device", worker.device}};
    set("nightjar_queue_depth", "Frames waiting for a worker.", worker.queued_frames, labels);
    set("nightjar_detectors", "Detectors that belong to a worker.", worker.detectors.size(), labels);
    set("nightjar_device_memory_bytes", "Device memory in images and buffers.", worker.memory.in_use, labels);
    set("nightjar_device_memory_reserved_bytes", "Device memory, with what the pool keeps for reuse.",
        worker.memory.reserved, labels);
    set("nightjar_device_memory_capacity_bytes", "All the memory of the device.", worker.memory.total,
        labels);
    Counters(registry, "nightjar_worker_busy_seconds_total",
             "Time that a worker has spent on work of any kind.")
        .Add(labels)
        .Increment(worker.busy_seconds);
  }
  for (const auto& [device, failures] : status.device_failures) {
    set("nightjar_device_failures", "Failures of a device since the daemon was started.", failures,
        {{"device", device}});
  }
  for (const GpuReading& gpu : gpus) {
    const auto read = [&](const char* name, const char* help, std::optional<double> value) {
      if (!value) return;
      set(name, help, *value,
          {{"gpu", std::to_string(gpu.index)}, {"uuid", ToUtf8(gpu.uuid)}, {"model", ToUtf8(gpu.model)}});
    };
    read("nightjar_gpu_utilization_ratio", "Share of the recent time in which a card ran a kernel.",
         gpu.utilization);
    read("nightjar_gpu_temperature_celsius", "Temperature of a card's die.", gpu.celsius);
    read("nightjar_gpu_memory_used_bytes", "Memory of a card that any process or the driver holds.",
         gpu.used_bytes);
    read("nightjar_gpu_memory_total_bytes", "All the memory of a card.", gpu.total_bytes);
  }
  set("nightjar_reload_success", "0 if the last reload of tokens and profiles failed.",
      !status.reload_failed);
  set("nightjar_queue_bytes", "Bytes of frames being received, reduced or stored.", status.queued_bytes);
  set("nightjar_cache_bytes", "Bytes of frames kept in host memory.", status.cache_bytes);
  set("nightjar_spool_bytes", "Bytes of frames in the spool.", status.spool_bytes);
  set("nightjar_disk_free_bytes", "Bytes free under the data folder.", status.disk_free_bytes);
  set("nightjar_disk_total_bytes", "Size of the disk under the data folder.", status.disk_total_bytes);
  set("nightjar_observations", "Observations, by state.", status.open_observations, {{"state", "open"}});
  set("nightjar_observations", "Observations, by state.", status.finished_observations,
      {{"state", "finished"}});
  set("nightjar_watchers", "Subscriptions and waiting pages.", status.watchers);
  set("nightjar_resident_memory_bytes", "Host memory of the process.", ResidentBytes());
  set("nightjar_open_descriptors", "File descriptors of the process.", OpenDescriptors());
  return registry.Collect();
}

}  // namespace

struct Metrics::Series {
  Family<Counter>& Counters(const char* name, const char* help) {
    return nightjar::Counters(registry, name, help);
  }
  Family<Histogram>& Histograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }
  template <class T, std::size_t N, class... Extra>
  static std::array<T*, N> Labelled(Family<T>& family, const char* label,
                                    const std::array<const char*, N>& values, const Extra&... extra) {
    std::array<T*, N> series;
    for (std::size_t i = 0; i < N; ++i) series[i] = &family.Add({{label, values[i]}}, extra...);
    return series;
  }

  // Needs the mutex.
  bool SpeaksFor(const std::string& detector, const std::string& workspace) {
    if (seen_in_shared.size() >= kMostLabelledDetectors && !seen_in_shared.contains(detector)) return false;
    bool& shared = seen_in_shared[detector];
    shared |= workspace.empty();
    return workspace.empty() || !shared;
  }

  prometheus::Registry registry;
  std::array<Counter*, kOutcomes.size()> outcomes =
      Labelled(Counters("nightjar_frames_total", "Frames, by outcome."), "outcome", kOutcomes);
  std::array<Counter*, kRefusals.size()> refusals =
      Labelled(Counters("nightjar_refused_frames_total", "Frames that were not taken, by reason."), "reason",
               kRefusals);
  Counter& lost =
      Counters("nightjar_lost_frames_total", "Frames that failed after their first outcome.").Add({});
  Counter& failed_finishings =
      Counters("nightjar_finish_failures_total", "Attempts to finish an observation that failed.").Add({});
  Counter& duplicates = Counters("nightjar_duplicate_frames_total", "Frames that came again.").Add({});
  Counter& unstored = Counters("nightjar_store_failures_total", "Frames that the disk refused.").Add({});
  Counter& received = Counters("nightjar_received_bytes_total", "Bytes of whole frames received.").Add({});
  Histogram& latency =
      Histograms("nightjar_frame_latency_seconds", "From a live frame's first message to its result.")
          .Add({}, kSeconds);
  std::array<Histogram*, kStages.size()> stages = Labelled(
      Histograms("nightjar_stage_seconds", "Time of a frame in each stage."), "stage", kStages, kSeconds);
  std::array<Histogram*, kStepNames.size()> steps =
      Labelled(Histograms("nightjar_step_seconds", "Time of a live frame in each step of the chain."), "step",
               kStepNames, kSeconds);
  Histogram& finishing =
      Histograms("nightjar_finish_seconds", "Time to finish an observation.").Add({}, kSeconds);

  Family<Gauge>& times =
      Gauges(registry, "nightjar_last_frame_timestamp_seconds", "When a detector's last frame came.");
  Family<Gauge>& fwhms = Gauges(registry, "nightjar_fwhm_pixels", "Seeing in the last frame.");
  Family<Gauge>& skies = Gauges(registry, "nightjar_sky_adu_per_second", "Sky level in the last frame.");
  Family<Gauge>& transparencies =
      Gauges(registry, "nightjar_transparency_ratio", "Transparency in the last frame.");
  std::mutex mutex;
  std::map<std::string, bool> seen_in_shared;  // by detector
};

Metrics::Metrics() : series_(std::make_unique<Series>()) {}
Metrics::~Metrics() = default;

void Metrics::CountOutcome(FrameStatus status) {
  if (status != FrameStatus::kPending) series_->outcomes[static_cast<int>(status)]->Increment();
}

void Metrics::CountRefusal(absl::StatusCode cause) {
  series_->refusals[RefusalIndex(cause)]->Increment();
  // That frame will come again, and be counted then.
  if (cause != absl::StatusCode::kUnavailable) CountOutcome(FrameStatus::kFailed);
}

void Metrics::CountLost() {
  series_->lost.Increment();
}

void Metrics::CountFailedFinishing() {
  series_->failed_finishings.Increment();
}

void Metrics::CountDuplicate() {
  series_->duplicates.Increment();
}

void Metrics::CountUnstored() {
  series_->unstored.Increment();
}

void Metrics::CountReceived(std::size_t bytes) {
  series_->received.Increment(static_cast<double>(bytes));
}

void Metrics::NoteArrival(const std::string& detector, const std::string& workspace, absl::Time received) {
  std::lock_guard lock(series_->mutex);
  if (!series_->SpeaksFor(detector, workspace)) return;
  series_->times.Add({{"detector", detector}}).Set(absl::ToDoubleSeconds(received - absl::UnixEpoch()));
}

void Metrics::ObserveLiveFrame(const FrameView& frame) {
  Series& s = *series_;
  const Latency& latency = frame.latency;
  Observe(&s.latency, latency.total);
  const std::array stages = {latency.receive, latency.decode, latency.queue, latency.reduce};
  for (std::size_t i = 0; i < stages.size(); ++i) Observe(s.stages[i], stages[i]);
  for (std::size_t i = 0; i < s.steps.size(); ++i) {
    if (frame.result.seconds[i] > 0) Observe(s.steps[i], frame.result.seconds[i]);
  }

  std::lock_guard lock(s.mutex);
  if (!s.SpeaksFor(frame.detector, frame.workspace)) return;
  const prometheus::Labels labels = {{"detector", frame.detector}};
  s.fwhms.Add(labels).Set(frame.result.quality.fwhm);
  s.skies.Add(labels).Set(frame.result.quality.sky_level);
  s.transparencies.Add(labels).Set(frame.result.quality.transparency);
}

void Metrics::ObserveStoring(double seconds) {
  Observe(series_->stages.back(), seconds);
}

void Metrics::ObserveFinishing(double seconds) {
  Observe(&series_->finishing, seconds);
}

std::map<std::string, std::uint64_t> Metrics::FramesByOutcome() const {
  std::map<std::string, std::uint64_t> frames;
  for (std::size_t i = 0; i < kOutcomes.size(); ++i) {
    frames[kOutcomes[i]] = static_cast<std::uint64_t>(series_->outcomes[i]->Value());
  }
  return frames;
}

std::string Metrics::Render(const DaemonStatus& status, const std::vector<GpuReading>& gpus) const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(series_->registry.Collect()) + serializer.Serialize(Snapshot(status, gpus));
}

}  // namespace nightjar
