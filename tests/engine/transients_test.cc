// The candidates of a finished stack, which the single frames judge and add to.
#include <gmock/gmock.h>

#include "client/cli/simulator/archive.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/photometry/marks.h"
#include "tests/engine/night_run.h"
#include "tests/engine/on_each_device.h"

namespace nightjar::transients {
namespace {

constexpr int kSide = 320;

const TableExtension* TableNamed(const Product& product, std::string_view name) {
  for (const Extension& extension : product.extensions) {
    if (const auto* table = std::get_if<TableExtension>(&extension); table && table->name == name)
      return table;
  }
  return nullptr;
}

using Row = std::map<std::string, double>;

// Without their text.
std::vector<Row> RowsOf(const Product& product, std::string_view name) {
  const TableExtension* table = TableNamed(product, name);
  if (!table) throw std::runtime_error(fmt::format("no {} after: {}", name, product.history.front()));
  std::vector<Row> rows(table->columns[0].size());
  for (const TableColumn& column : table->columns) {
    std::visit(
        [&]<class T>(const std::vector<T>& cells) {
          if constexpr (std::is_arithmetic_v<T>) {
            for (std::size_t k = 0; k < rows.size(); ++k)
              rows[k][column.name] = static_cast<double>(cells[k]);
          }
        },
        column.values);
  }
  return rows;
}

class TransientsTest : public OnEachDevice {
 protected:
  TransientsTest()
      : night(simulator::MakeNight(
            {.kind = simulator::NightKind::kCcd,
             .width = kSide,
             .height = kSide,
             .frames = 7,
             .calibration_frames = 3,
             .dither = 10,
             .scene = {.stars_per_megapixel = 600, .brightest = 5000, .separation = 20}})) {
    night.scene.blurs_galaxies = true;
    for (simulator::Exposure& exposure : night.science) exposure.wcs_error = Point{3, -2};
  }

  // Takes the stars from around a place, before the template is taken.
  Point Cleared(Point place, double radius = 20) {
    std::erase_if(night.scene.stars,
                  [&](const simulator::Star& star) { return Distance(star.position, place) < radius; });
    return place;
  }

  StoredFrame TemplateOfNow() const {
    const std::string file = TakeTemplate(night.scene, {.field = {-30, -30, kSide + 60, kSide + 60}}).Fits();
    const auto raw = std::make_shared<const RawFrame>(
        ReadFrames(SharedBytes::Own(file), "deep.fits", {.type = FrameType::kTemplate}).value()[0]);
    return {"deep", raw->info, [raw] { return raw; }};
  }

  double HoursAt(int frame) const {
    return absl::ToDoubleHours(night.science[frame].start - simulator::kEpoch) + 5 / 3600.0;
  }

  // It passes `place` in the middle frame, and covers `step` from each frame to the next.
  Point AddMover(Point place, Point step, double flux) {
    const double hours = HoursAt(1) - HoursAt(0);
    const Point motion{step.x / hours, step.y / hours};
    night.scene.stars.push_back(
        {{place.x - motion.x * HoursAt(3), place.y - motion.y * HoursAt(3)}, flux, motion});
    return motion;
  }

  simulator::Night night;
};

TEST_P(TransientsTest, TheFramesTellWhatStaysFromWhatMovesAndWhatFlashes) {
  const Point steady = Cleared({70.3, 80.6}), late = Cleared({240.4, 70.2}), slow = Cleared({80, 240}),
              fast = Cleared({220, 230}, 45), flash = Cleared({160, 140});
  const StoredFrame deep = TemplateOfNow();
  night.scene.supernovae = {{{steady, 150}}, {{late, 900}, night.science[5].start}};
  const Point slow_motion = AddMover(slow, {0.5, -0.3}, 500), fast_motion = AddMover(fast, {-9, 6}, 700);
  Recipe recipe = RecipeFor(night);
  recipe.zero_point = simulator::kZeroPoint;
  NightRun run(device(), night, recipe);
  run.AddCalibration(deep);
  for (std::size_t k = 0; k < night.science.size(); ++k) {
    simulator::Night own = night;
    if (k == 2) own.scene.stars.push_back({flash, 3000});
    run.observation.Enlist(own.Take(night.science[k]).Stored());
  }
  const FinishedStack stack = run.Finish();
  const std::vector<Row> rows = RowsOf(stack.product, "CANDIDATES");
  ASSERT_EQ(rows.size(), 4) << testing::PrintToString(rows);
  const auto near = [&](Point place, double radius) {
    const auto row = std::ranges::find_if(rows, [&](Row one) {
      return Distance({one["X"], one["Y"]}, run.InProduct(place, stack.summary)) < radius;
    });
    return row == rows.end() ? throw std::runtime_error(testing::PrintToString(rows)) : *row;
  };

  Row row = near(steady, 0.4);
  EXPECT_NEAR(row["FLUX"], 150, 3 * row["FLUX_ERROR"] + 4);
  EXPECT_NEAR(row["MAG"], 25 - 2.5 * std::log10(row["FLUX"]), 1e-4);
  EXPECT_EQ(std::tuple(row["MOVING"], row["FRAMES"], row["IN_STACK"]), std::tuple(0, 7, 1));
  row = near(late, 0.4);
  EXPECT_NEAR(row["FLUX"], 900, 70);
  EXPECT_EQ(std::tuple(row["MOVING"], row["FRAMES"], row["IN_STACK"]), std::tuple(0, 2, 0));
  for (const auto& [place, motion, flux] :
       {std::tuple(slow, slow_motion, 500.0), {fast, fast_motion, 700.0}}) {
    row = near(place, 1.5);
    EXPECT_EQ(row["MOVING"], 1);
    EXPECT_NEAR(row["FLUX"] / flux, 1, 0.08);
    const double speed = 0.3 * std::hypot(motion.x, motion.y);  // arcseconds an hour
    EXPECT_LT(Distance({row["RATE_EAST"], row["RATE_NORTH"]}, {-0.3 * motion.x, 0.3 * motion.y}),
              0.1 * speed);
  }
}

TEST_P(TransientsTest, WhatOneFrameAloneShowsIsWeededOutEvenIfTheStackKeepsIt) {
  const Point flash = Cleared({160, 140});
  night.science.resize(4);
  Recipe recipe = RecipeFor(night);
  recipe.reject_outliers = false;
  NightRun run(device(), night, recipe);
  run.AddCalibration(TemplateOfNow());
  for (std::size_t k = 0; k < night.science.size(); ++k) {
    simulator::Night own = night;
    if (k == 1) own.scene.stars.push_back({flash, 600});
    run.observation.Enlist(own.Take(night.science[k]).Stored());
  }
  const FinishedStack stack = run.Finish();
  EXPECT_THAT(RowsOf(stack.product, "CANDIDATES"), testing::IsEmpty());
  const TableExtension* weeded = TableNamed(stack.product, "WEEDED");
  EXPECT_THAT(std::get<std::vector<std::string>>(weeded->columns.back().values),
              testing::Contains("one frame"));
}

TEST_P(TransientsTest, AMarkGetsAFluxOrAnUpperLimit) {
  const Point source = Cleared({100.5, 120.2}), nothing = Cleared({200, 180});
  const StoredFrame deep = TemplateOfNow();
  night.scene.supernovae = {{{source, 200}}};
  night.science.resize(3);
  Recipe recipe = RecipeFor(night);
  recipe.zero_point = simulator::kZeroPoint, recipe.sky_method = SkyMethod::kOff,
  recipe.forced_positions = {{10, -60}};
  NightRun run(device(), night, recipe);
  run.AddCalibration(deep), run.EnlistScience();
  const Affine to_stack = night.camera.ViewOf(night.science[0]).to_scene.Inverse();
  run.observation.engine().SetNotes(
      {{photometry::KeyOfMark("a"), photometry::NoteOfMark({"a", to_stack(source)}, 1)},
       {photometry::KeyOfMark("b"), photometry::NoteOfMark({"b", to_stack(nothing)}, 2)}});
  std::vector<Row> rows = RowsOf(run.Finish().product, "FORCED");
  ASSERT_EQ(rows.size(), 3);
  EXPECT_NEAR(rows[0]["FLUX"], 200, 3 * rows[0]["FLUX_ERROR"] + 5);
  EXPECT_TRUE(std::isnan(rows[0]["MAG_LIMIT"]) && std::isnan(rows[1]["MAG"]));
  EXPECT_NEAR(rows[1]["FLUX"], 0, 3 * rows[1]["FLUX_ERROR"]);
  EXPECT_NEAR(rows[1]["MAG_LIMIT"],
              25 - 2.5 * std::log10(std::max(rows[1]["FLUX"], 0.0) + 3 * rows[1]["FLUX_ERROR"]), 1e-4);
  EXPECT_TRUE(std::isnan(rows[2]["FLUX"]) && std::isnan(rows[2]["MAG_LIMIT"]));
}

NIGHTJAR_ON_EACH_DEVICE(TransientsTest);

}  // namespace
}  // namespace nightjar::transients
