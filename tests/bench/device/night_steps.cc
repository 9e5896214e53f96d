// The steps that run on a simulated night, each checked against its truth.
#include <fmt/core.h>

#include "client/cli/simulator/archive.h"
#include "pipeline/catalog/catalog.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/kind.h"
#include "pipeline/imaging/views.h"
#include "pipeline/statistics/fitting.h"
#include "tests/bench/device/bench.h"

namespace nightjar::bench {
namespace {

// A night with its masters made, as a daemon has them when the science frames come.
struct Setting {
  Setting(Bench& bench, bool distorted)
      : data(bench.backend(), bench.size(), distorted), library(bench.backend()) {
    recipe.linearity = data.night.camera.options().linearity;
    for (const StoredFrame& frame : data.calibrations)
      library.Add(frame, frame.load().value(), recipe).value();
    library.masters().SetFor(data.frames[0].info, recipe);
  }

  std::vector<SweptFrame> Records(int count) const {
    std::vector<SweptFrame> records;
    for (int k = 0; k < count; ++k) records.push_back({data.frames[k]});
    return records;
  }

  // Sky-subtracted, with their cosmic rays unless `cleaned`.
  std::vector<Reduction> Reduce(Backend& backend, bool cleaned) {
    Recipe own = recipe;
    own.cosmic_rays = cleaned;
    std::vector<SweptFrame> records = Records(23);
    const ChainContext context{backend, library.masters(), own};
    return Sweep(context, records, {data.frames[0].info.width, data.frames[0].info.height},
                 {.batch_size = 23})
        .Next()
        .frames;
  }

  Affine ToFirst(int k) const { return data.science[0].to_scene.Inverse().After(data.science[k].to_scene); }

  // The bright stars' light in the middle of a stack, against the scene's.
  std::string CheckFlux(const Image<float>& stack, Rect bounds) const {
    std::vector<double> ratios;
    const Affine to_stack = Affine::Shift(-bounds.x, -bounds.y).After(data.science[0].to_scene.Inverse());
    for (const simulator::Star& star : data.night.scene.stars) {
      const Point at = to_stack(star.position);
      if (star.flux < 2000 || std::abs(at.x / stack.width - 0.5) > 0.35 ||
          std::abs(at.y / stack.height - 0.5) > 0.35)
        continue;
      double sum = 0;
      for (int k = 0; k < 21 * 21; ++k)
        sum += stack(static_cast<int>(std::lround(at.x)) + k % 21 - 10,
                     static_cast<int>(std::lround(at.y)) + k / 21 - 10);
      ratios.push_back(sum / star.flux);
    }
    return Compare("the stars' flux over the truth", Median(ratios), 0.99, 0.03);
  }

  std::shared_ptr<const StarCatalog> Catalog() const {
    std::vector<CatalogStar> stars;
    for (const simulator::Star& star : data.night.scene.stars) {
      stars.push_back({.position = data.night.scene.wcs.ToSky(star.position),
                       .magnitude = static_cast<float>(simulator::kZeroPoint - 2.5 * std::log10(star.flux))});
    }
    return std::make_shared<StarCatalog>("stars", CatalogBands{"Ks"}, stars);
  }

  BenchNight data;
  CalibrationLibrary library;
  Recipe recipe = NearInfraredRecipe();
};

void MeasureRegistration(Bench& bench) {
  if (!bench.Wants("register_9") && !bench.Wants("register_23")) return;
  Backend& backend = bench.backend();
  Setting setting(bench, false);
  const std::vector<Reduction> frames = setting.Reduce(backend, false);
  for (const int count : kFrameCounts) {
    std::vector<Point> shifts(count);
    const auto run = [&] {
      const FourierTransform reference = FourierTransformOf(backend, frames[0].sky_free, frames[0].noise);
      std::vector<Pending<CorrelationPeak>> peaks;
      for (int k = 1; k < count; ++k)
        peaks.push_back(StartCorrelating(backend, reference,
                                         FourierTransformOf(backend, frames[k].sky_free, frames[k].noise)));
      for (int k = 1; k < count; ++k)
        shifts[k] = ShiftFrom(peaks[k - 1].Get(), reference).value_or(Point{NAN, NAN});
    };
    const auto check = [&] {
      std::string fault;
      for (int k = 1; k < count && fault.empty(); ++k) {
        fault = Compare("a shift", shifts[k].x, setting.ToFirst(k).dx, 0.2) +
                Compare("a shift", shifts[k].y, setting.ToFirst(k).dy, 0.2);
      }
      return fault;
    };
    bench.Measure({fmt::format("register_{}", count), 4.0 * count, false, nullptr, run, check});
  }
}

// The baseline keeps light and weight alone, as the deep stack does. `full` adds variance and flags.
void MeasureDrizzle(Bench& bench, const Setting& setting, std::span<const Reduction> frames,
                    DrizzleKernel kernel, bool full) {
  Backend& backend = bench.backend();
  Plane<float> science;
  Rect bounds;
  const auto run = [&] {
    std::vector<DrizzleInput> inputs;
    for (int k = 0; k < std::ssize(frames); ++k) {
      inputs.push_back({frames[k].planes, frames[k].info.distortion, setting.ToFirst(k)});
      bounds = Union(bounds, Footprint(bench.size(), inputs[k].distortion.get(), inputs[k].to_stack));
    }
    Accumulator stack(backend, {kernel}, full);
    stack.Cover(bounds);
    stack.Add(inputs);
    science =
        full ? stack.Resolve(bounds, 0).first.science : BinStack(backend, stack, 1, Layer::kStack, bounds, 1);
  };
  bench.Measure({fmt::format("drizzle_{}{}_{}", kernel == DrizzleKernel::kPoint ? "point" : "turbo",
                             full ? "_full" : "", frames.size()),
                 static_cast<double>(full ? 10 * frames.size() + 14 : 6 * frames.size() + 4), false,
                 [&] { science = {}; }, run,
                 [&] { return setting.CheckFlux(bench.Fetch(science), bounds); }});
}

void MeasureDrizzles(Bench& bench, Setting& setting) {
  const std::vector<Reduction> frames = setting.Reduce(bench.backend(), true);
  for (const int count : kFrameCounts) {
    const auto some = std::span(frames).first(count);
    MeasureDrizzle(bench, setting, some, DrizzleKernel::kPoint, false);
    MeasureDrizzle(bench, setting, some, DrizzleKernel::kTurbo, false);
    MeasureDrizzle(bench, setting, some, DrizzleKernel::kTurbo, true);
  }
}

// Leaves the raw pixels on the device, as the baseline has its frames.
void Preload(Backend& backend, std::span<const StoredFrame> frames) {
  for (const StoredFrame& frame : frames) backend.Prefetch(frame.load().value()->images[0].pixels);
  backend.Upload(SharedBytes::Own(std::vector<char>(8)));  // follows them, and the next wait waits for it
}

// From raw frames on the device to the stack's four planes on the device.
void MeasureChain(Bench& bench, Setting& setting, const std::string& name, const Recipe& recipe, int count) {
  Backend& backend = bench.backend();
  Plane<float> science;
  Rect bounds;
  int stacked = 0;
  const auto prepare = [&] {
    science = {};
    Preload(backend, std::span(setting.data.frames).first(count));
  };
  const auto run = [&] {
    Finisher finisher({backend, setting.library.masters(), recipe}, setting.Records(count), {});
    for (CoroutineJob job = finisher.Run(); job.Resume();) {
    }
    stacked = finisher.stack().frames(), bounds = finisher.stack().bounds();
    if (stacked > 0) science = finisher.stack().pixels().Resolve(bounds, 0).first.science;
  };
  const auto check = [&] {
    return stacked == count ? setting.CheckFlux(bench.Fetch(science), bounds)
                            : fmt::format("{} frames are stacked", stacked);
  };
  // Calibration 26, sky 52, mesh 12, cosmic rays 10, stars 4 and drizzle 10 bytes.
  bench.Measure(
      {fmt::format("{}_{}", name, count), 114.0 * count * recipe.sky_passes, false, prepare, run, check});
}

// One frame into a live stack that has a full sky, upload included. Without a catalogue, also each step's
// share of that.
void MeasureLiveFrame(Bench& bench, Setting& setting, bool solved) {
  const std::string name = solved ? "live_frame_solved" : "live_frame";
  if (!bench.Wants(name)) return;
  const std::unique_ptr<Engine> engine =
      ImagingKind().make_engine({ImagingKind(), bench.backend(), setting.library, setting.recipe,
                                 solved ? setting.Catalog() : nullptr});
  std::vector<FrameResult> results;
  const auto add = [&] {
    StoredFrame frame = setting.data.frames[results.size() % setting.data.frames.size()];
    frame.id = std::to_string(results.size());
    results.push_back(engine->Add(frame, *frame.load().value()).value());
  };
  while (results.size() < 14) add();
  // The daemon replaces the provisional frames too.
  while (engine->refinement() == Engine::Refinement::kDue && engine->Refine().ok()) {
  }
  const auto check = [&] {
    const StackSummary summary = engine->summary();
    if (solved && !results.back().figures.contains("solved_ra"))
      return std::string("the frame is not solved");
    return Compare("the frames stacked", summary.frames, static_cast<double>(results.size()), 0) +
           setting.CheckFlux(engine->Download().value().science, summary.bounds);
  };
  bench.Measure({name, 2 + 114 + 28 + 36, false, nullptr, add, check});
  if (solved) return;
  constexpr double kBytes[] = {2, 32, 64, 10, 4, 36, 38};
  for (std::size_t step = 0; step < std::size(kBytes); ++step) {
    std::vector<double> times;
    for (std::size_t k = 14; k < results.size(); ++k) times.push_back(1000 * results[k].seconds[step]);
    bench.Record(fmt::format("live_{}", kStepNames[step]), Median(times), kBytes[step]);
  }
}

}  // namespace

void MeasureNightSteps(Bench& bench) {
  MeasureRegistration(bench);
  Setting setting(bench, true);
  MeasureDrizzles(bench, setting);
  // The baseline's chain has one sky pass, and no rejection beyond cosmic rays.
  Recipe one_pass = setting.recipe;
  one_pass.sky_passes = 1, one_pass.reject_outliers = false;
  Recipe by_correlation = one_pass;
  by_correlation.registration = RegistrationMethod::kCorrelation;
  for (const int count : kFrameCounts) {
    MeasureChain(bench, setting, "chain_1pass", one_pass, count);
    MeasureChain(bench, setting, "chain_1pass_fft", by_correlation, count);
    MeasureChain(bench, setting, "chain_default", setting.recipe, count);
  }
  for (const bool solved : {false, true}) MeasureLiveFrame(bench, setting, solved);
}

}  // namespace nightjar::bench
