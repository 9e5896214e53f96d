// Written against the headers of release 0.1.0, with each name that has since been changed or moved. It is
// never brought up to date: released_names FILE... stacks the files live, and then finishes them.

#include <iostream>

#include "pipeline/backend/step.h"
#include "pipeline/combine/options.h"
#include "pipeline/engine/finisher.h"
#include "pipeline/engine/live_stack.h"
#include "pipeline/engine/observation.h"
#include "pipeline/engine/views.h"
#include "pipeline/fits/bytes.h"
#include "pipeline/fits/disk.h"
#include "pipeline/instrument/fields.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/instrument/values/angle.h"
#include "pipeline/instrument/values/section.h"
#include "pipeline/instrument/values/time.h"
#include "pipeline/recipe/layers.h"
#include "pipeline/registration/catalogue.h"
#include "pipeline/registration/correlation.h"
#include "pipeline/steps/chain.h"
#include "pipeline/steps/detector.h"
#include "pipeline/steps/fitting.h"
#include "pipeline/steps/levels.h"
#include "pipeline/steps/pedestal.h"
#include "pipeline/steps/reader.h"

namespace nj = nightjar;

namespace {

// A table may be included more than once.
constexpr int kFields = 0
#define NIGHTJAR_FIELD(...) +1
#include "pipeline/instrument/fields.def"
#undef NIGHTJAR_FIELD
    ;
static_assert(kFields == static_cast<int>(nj::Field::kCount));

nj::Slices CountTo(int last, int& count) {
  while (++count < last) co_yield {};
  co_return absl::OkStatus();
}

void LookAt(nj::Backend& backend, const nj::Reduction& frame) {
  const nj::Catalogue& stars = frame.catalogue;
  // These two are found by their arguments' namespace.
  const nj::Catalogue none = MakeCatalogue(nj::Image<nj::MeasuredStar>(), nullptr, 1, 0, 5);
  const nj::Spectrum spectrum = SpectrumOf(backend, frame.sky_free, 1);
  std::cout << "stars " << !stars.stars.empty() << ' ' << none.stars.size() << " bin " << spectrum.bin
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::unique_ptr<nj::Device> device = nj::MakeCpuDevice();
  nj::CalibrationLibrary library(*device);
  const nj::Recipe recipe = nj::ResolveRecipe("ccd").value();
  const nj::Workshop workshop{.backend = device->backend(), .masters = library.masters(), .recipe = recipe};

  nj::LiveStack live(workshop);
  std::vector<nj::SweptFrame> records;
  for (const char* file : std::span(argv + 1, argv + argc)) {
    const auto raw = std::make_shared<const nj::RawFrame>(
        nj::ReadFrames(nj::ReadFile(file).value(), file).value().front());
    const nj::LiveStack::Outcome outcome = live.Add(*raw);
    if (records.empty()) LookAt(live.workshop().backend, outcome.frame.value());
    records.push_back({.stored = {file, raw->info, [raw] { return raw; }}, .seat = std::nullopt});
  }

  nj::Finisher finisher(workshop, std::move(records), {});
  nj::Slices finishing = finisher.Run();
  nj::Job& job = finishing;
  if (!job.RunToEnd().ok() || &finisher.workshop().recipe != &recipe) return 1;
  const nj::Misfits& misfits = finisher.misfits();
  for (const nj::SweptFrame& record : finisher.records()) {
    const nj::Seat& seat = record.seat.value();
    const nj::SeatedFrame seated{.info = &record.stored.info};
    std::cout << "seated " << (seat.scale > 0) << " fits "
              << misfits.Fault(*seated.info, record.result.quality).empty() << '\n';
  }

  int count = 0;
  if (!CountTo(3, count).RunToEnd().ok()) return 1;
  std::cout << "slices " << count << '\n';
}
