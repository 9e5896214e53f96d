#include <fmt/core.h>

#include <set>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/disk.h"
#include "pipeline/imaging/kind.h"
#include "pipeline/kinds/kinds.h"
#include "tests/engine/live_and_finished.h"

namespace nightjar {
namespace {

std::string FiguresPage() {
  std::string page = R"(# Figures

A figure is a number that is measured on each frame. You find a frame's figures under `figures` in `report.json` and in
the API, and in the night log, whose columns add the unit to the name. A figure that could not be measured is left out.

This page is generated from each kind's list of figures.
)";
  for (const Kind* kind : BuiltInKinds()) {
    page += fmt::format("\n## Of {}\n\n| Name | Unit | Meaning | Plot on the page |\n|---|---|---|---|\n",
                        kind->name);
    for (const Figure& figure : kind->figures)
      page += fmt::format("| `{}` | {} | {} | {} |\n", figure.name, figure.unit, figure.sentence,
                          figure.plot.title);
  }
  return page;
}

TEST(FigureList, PageIsCurrent) {
  if (std::getenv("NIGHTJAR_UPDATE_DOCS")) {
    ASSERT_TRUE(WriteFile("docs/figures.md", AsBytes(FiguresPage()), {.overwrite = true}).ok());
  }
  EXPECT_TRUE(ReadTextFile("docs/figures.md").value() == FiguresPage())
      << "run NIGHTJAR_UPDATE_DOCS=1 build/bin/engine_test --gtest_filter='FigureList*' from the root of the "
         "checkout";
}

class Figures : public LiveAndFinished {};
NIGHTJAR_ON_EACH_DEVICE(Figures);

TEST_P(Figures, EachIsMeasuredLiveAndOnFinishingAndAFramesDepthIsThatOfItsStars) {
  const std::set<std::string_view> need_catalogue = {
      "zero_point",        "zero_point_error", "zero_point_stars",      "colour_term",
      "colour_term_error", "median_colour",    "frame_depth_magnitude", "solved_ra",
      "solved_dec",        "offset_east",      "offset_north"};
  const BothStacks stacks = Observe(PlainNight(4));
  for (const JudgedStack* stack : stacks.both()) {
    const FrameResult& last = stack->frames.back();
    for (const Figure& figure : ImagingKind().figures)
      EXPECT_NE(std::isfinite(figure.Of(last)), need_catalogue.contains(figure.name)) << figure.name;
    // A fit of a Moffat profile with beta = 3 and a FWHM of 3 pixels sees the noise of 5/4 pi alpha^2 pixels.
    const double area = 1.25 * std::numbers::pi * 9 / (4 * (std::cbrt(2) - 1));
    EXPECT_NEAR(last.figures.at("frame_depth") / (5 * last.quality.sky_noise * std::sqrt(area)), 1, 0.1);
    EXPECT_NEAR(last.figures.at("frame_depth") / last.stack_depth, 2, 0.1);
  }
}

}  // namespace
}  // namespace nightjar
