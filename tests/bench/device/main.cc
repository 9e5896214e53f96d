#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <fstream>

#include "gpu/devices.h"
#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "tests/bench/device/bench.h"

namespace nightjar::bench {
namespace {

struct Options {
  std::string json, device = "auto", only, source_image;
  int size = 2048, repeats = 15, threads = 0;
};

absl::Status Run(const Options& options) {
  NIGHTJAR_ASSIGN_OR_RETURN(const OpenedDevice opened, OpenDevice(options.device, options.threads));
  if (!opened.why_cpu.empty()) fmt::print(stderr, "running on the CPU: {}\n", opened.why_cpu);
  Bench bench(opened.device->backend(), options.size, options.repeats, options.only);
  MeasurePlainSteps(bench);
  MeasureNightSteps(bench);
  MeasureDifferences(bench);
  MeasureSpectra(bench);
  NIGHTJAR_RETURN_IF_ERROR(MeasureSourceTable(bench, options.source_image));
  MeasureSolving(bench);
  if (!options.json.empty() && !(std::ofstream(options.json) << bench.Json()).flush())
    return BadInput("{}: cannot be written", options.json);
  return bench.failed() ? absl::InternalError("some results are wrong") : absl::OkStatus();
}

}  // namespace
}  // namespace nightjar::bench

int main(int argc, char** argv) {
  nightjar::bench::Options options;
  CLI::App app("Times the daemon's own steps and checks their results.", "nightjar-bench");
  app.footer(
      "Examples:\n  nightjar-bench --json ours.json\n  nightjar-bench --device cpu --only chain_1pass "
      "--repeats 3");
  app.add_option("--json", options.json, "Also write the milliseconds to this file");
  app.add_option("--device", options.device, "auto, cpu or cuda:N")->capture_default_str();
  app.add_option("--only", options.only, "Run the cases whose names contain this");
  app.add_option("--source-image", options.source_image,
                 "Write source_table's image to this file, for a peer");
  app.add_option("--size", options.size, "Pixels on a side")
      ->capture_default_str()
      ->check(CLI::Range(384, 8192));
  app.add_option("--repeats", options.repeats, "Timed runs of each case")
      ->capture_default_str()
      ->check(CLI::Range(1, 10000));
  app.add_option("--threads", options.threads, "For the CPU; 0 uses every core")
      ->check(CLI::NonNegativeNumber);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::Status status = nightjar::CatchingDeviceErrors([&] { return nightjar::bench::Run(options); });
  if (!status.ok()) fmt::print(stderr, "nightjar-bench: {}\n", nightjar::MessageOf(status));
  return status.ok() ? 0 : 1;
}
