#include "pipeline/curves/curve_maker.h"
#include "pipeline/geometry/barycentre.h"
#include "pipeline/photometry/marks.h"
#include "pipeline/statistics/fitting.h"
#include "tests/engine/on_each_device.h"
#include "tests/engine/transit_night.h"

namespace nightjar::synthetic {
namespace {

// A product's tables, read as a user would.
struct CurveFile {
  Product product;
  Point origin;  // of the stack's pixels, in the first frame
  std::vector<std::string> warnings;

  std::vector<double> Column(const std::string& table, const std::string& name) const {
    std::vector<double> numbers;
    for (const Extension& extension : product.extensions) {
      if (std::get<TableExtension>(extension).name != table) continue;
      const auto copy = [&]<class Cell>(const std::vector<Cell>& cells) {
        if constexpr (std::is_arithmetic_v<Cell>) numbers.assign(cells.begin(), cells.end());
      };
      std::visit(
          copy,
          std::ranges::find(std::get<TableExtension>(extension).columns, name, &TableColumn::name)->values);
    }
    return numbers;
  }

  // 0 for none.
  int StarAt(Point place) const {
    const auto x = Column("STARS", "X"), y = Column("STARS", "Y");
    for (std::size_t k = 0; k < x.size(); ++k) {
      if (std::hypot(origin.x + x[k] - place.x, origin.y + y[k] - place.y) < 0.5)
        return static_cast<int>(k + 1);
    }
    return 0;
  }

  std::vector<double> Of(Point place, const std::string& name, const std::string& table = "CURVES") const {
    const auto stars = Column(table, "STAR"), all = Column(table, name);
    const int star = StarAt(place);
    std::vector<double> own;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (stars[k] == star) own.push_back(all[k]);
    }
    return own;
  }
};

struct TransitFit {
  double depth, error, scatter, point_error;
};

TransitFit FitTransit(const TransitNight& night, const CurveFile& file) {
  const Point target = night.scene.stars[0].position;
  const auto flux = file.Of(target, "RELATIVE_FLUX"), errors = file.Of(target, "RELATIVE_FLUX_ERROR");
  EXPECT_EQ(flux.size(), night.frames);
  double sums[2] = {}, counts[2] = {}, variance = 0, squares = 0;
  for (int k = 0; k < std::ssize(flux); ++k)
    sums[night.InTransit(k)] += flux[k], counts[night.InTransit(k)] += 1,
        variance += errors[k] * errors[k] / night.frames;
  for (int k = 0; k < std::ssize(flux); ++k)
    squares += std::pow(flux[k] - sums[night.InTransit(k)] / counts[night.InTransit(k)], 2);
  return {1 - sums[1] / counts[1] / (sums[0] / counts[0]),
          std::sqrt(variance / counts[0] + variance / counts[1]), std::sqrt(squares / (night.frames - 2)),
          std::sqrt(variance)};
}

// Over the steady stars that every frame shows: the median of their scatter over `expected`.
double ScatterOver(const TransitNight& night, const CurveFile& file,
                   const std::function<double(const simulator::Star&, int row)>& expected) {
  const auto points = file.Column("STARS", "POINTS"), scatter = file.Column("STARS", "SCATTER");
  std::vector<double> ratios;
  for (const simulator::Star& star : std::span(night.scene.stars).subspan(2)) {
    const int row = file.StarAt(star.position) - 1;
    if (row >= 0 && points[row] == night.frames) ratios.push_back(scatter[row] / expected(star, row));
  }
  EXPECT_GE(ratios.size(), 10);
  return Median(ratios);
}

double ScatterOverError(const TransitNight& night, const CurveFile& file) {
  const auto errors = file.Column("STARS", "ERROR");
  return ScatterOver(night, file, [&](const simulator::Star&, int row) { return errors[row]; });
}

class LightCurves : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    detector.emplace(device());
    detector->recipe = {}, detector->recipe.curve_stars = CurveChoice::kAll;
  }

  Engine& Begin() { return observation.emplace(device(), detector->library, detector->recipe).engine(); }

  static std::optional<CurveFile> FinishCurves(Engine& engine) {
    Finished finished;
    EXPECT_TRUE(
        engine.Finish({.on_finished = [&](Finished done) { finished = std::move(done); }})->RunToEnd().ok());
    if (finished.products.size() < 2) return std::nullopt;
    const Rect bounds = finished.summary.bounds;
    return CurveFile{finished.products[1], {1.0 * bounds.x, 1.0 * bounds.y}, finished.summary.warnings};
  }

  CurveFile ReduceNight(const TransitNight& night) {
    Engine& engine = Begin();
    for (int k = 0; k < night.frames; ++k) engine.Enlist(detector->Keep(night.Science(k)));
    return FinishCurves(engine).value();
  }

  static CurveFile LiveCurves(Engine& engine) {
    const Rect bounds = engine.summary().bounds;
    return {engine.Download("light_curves").value(), {1.0 * bounds.x, 1.0 * bounds.y}};
  }

  std::optional<Detector> detector;
  std::optional<Observation> observation;
};

TEST_P(LightCurves, WithAFlatReachThePhotonLimit) {
  TransitNight night(1);
  night.drift = {60, 40}, night.vignetting = 0.25, night.pixel_scatter = 0.01;
  detector->Add(night.Flat());
  const CurveFile file = ReduceNight(night);
  const TransitFit fit = FitTransit(night, file);
  EXPECT_NEAR(fit.depth, TransitNight::kDepth, 2.5 * fit.error);
  EXPECT_LT(fit.point_error, 1.15 * night.PhotonLimit(night.scene.stars[0]));
  EXPECT_LT(ScatterOver(night, file, [&](const auto& star, int) { return night.PhotonLimit(star); }), 1.15);
  EXPECT_NEAR(ScatterOverError(night, file), 1, 0.1);
  EXPECT_THAT(file.warnings, testing::Not(HasLine("light curve")));

  const auto variable = file.Of(night.scene.stars[1].position, "RELATIVE_FLUX");
  for (int k = 0; k < night.frames; ++k)
    EXPECT_NEAR(variable[k] / TransitNight::Variation(k), 1, 0.012) << "the variable keeps its own variation";
  for (const double x : file.Column("COMPARISONS", "X"))
    ASSERT_GT(std::abs(file.origin.x + x - night.scene.stars[1].position.x), 0.05)
        << "and serves no other star";
}

TEST_P(LightCurves, WithDriftAndNoFlatTheDepthIsRightAndTheErrorsOwnUp) {
  TransitNight night(2);
  night.drift = {110, 70}, night.vignetting = 0.3, night.pixel_scatter = 0.015, night.trailed_frame = 10;
  const CurveFile file = ReduceNight(night);
  const TransitFit fit = FitTransit(night, file);
  EXPECT_NEAR(fit.depth, TransitNight::kDepth, 2.5 * fit.error);
  EXPECT_LT(fit.error, 0.0015);
  EXPECT_NEAR(fit.scatter / fit.point_error, 1, 0.3);
  EXPECT_NEAR(ScatterOverError(night, file), 1, 0.15);

  const Point target = night.scene.stars[0].position;
  EXPECT_EQ(file.Column("FRAMES", "STACKED")[10], 0);
  EXPECT_EQ(file.Of(target, "FLAGS")[10], 0) << "a frame too trailed for the stack gives a point";
  EXPECT_NEAR(file.Of(target, "RELATIVE_FLUX")[10], file.Of(target, "RELATIVE_FLUX")[9], 4 * fit.point_error);
  EXPECT_LT(file.Of(target, "RELATIVE_FLUX_ERROR")[10], 0.012);
  EXPECT_THAT(file.Column("CURVES", "FLAGS"), testing::Contains(curves::point_flag::kAbsent));
}

TEST_P(LightCurves, EachPointHasItsTimeAirmassPlaceAndWidth) {
  TransitNight night(3);
  night.frames = 6, night.drift = {12, -6};
  const CurveFile file = ReduceNight(night);
  const Point target = night.scene.stars[0].position;
  const Vantage vantage(simulator::kEpoch + absl::Minutes(3) + absl::Seconds(15), Site{-70.4, -24.6, 2600});
  EXPECT_NEAR(file.Of(target, "BJD_TDB").at(3), vantage.BarycentricJulianDate({150, 2}), 1e-8);
  EXPECT_NEAR(file.Of(target, "AIRMASS")[3], vantage.Airmass({150, 2}).value(), 1e-4);
  EXPECT_NEAR(file.Of(target, "FRAME_X")[3], target.x - 6, 0.03);
  EXPECT_NEAR(file.Of(target, "FRAME_Y")[3], target.y + 3, 0.03);
  EXPECT_NEAR(file.Of(target, "FWHM")[3] / TransitNight::Fwhm(3), 1.1, 0.12);
}

TEST_P(LightCurves, TakeTheUsersStarsAndAperture) {
  TransitNight night(4);
  night.frames = 16;
  const Point target = night.scene.stars[0].position, variable = night.scene.stars[1].position;
  Recipe& recipe = detector->recipe;
  recipe.curve_stars = CurveChoice::kMarked, recipe.curve_aperture = 7;
  recipe.curve_targets = {{190, 151}, {5000, 0}, {1}, {196, 151}},
  recipe.curve_comparisons = {{150, 190}, {-900, 0}};
  const CurveFile file = ReduceNight(night);
  EXPECT_THAT(file.Column("STARS", "APERTURE"), testing::ElementsAre(7, 7));
  EXPECT_THAT(file.Of(target, "X", "COMPARISONS"),
              testing::ElementsAre(testing::DoubleNear(variable.x - file.origin.x, 0.1)));
  const auto flux = file.Of(target, "RELATIVE_FLUX");
  EXPECT_NEAR(flux[5] / flux[0], 1 / TransitNight::Variation(5), 0.01);
  for (const char* warning :
       {"target 2 has no light curve", "target 3 is on no star", "write a star as [x, y]",
        "[-900.0, 0.0] is passed over", "near [150, 190] varies"})
    EXPECT_THAT(file.warnings, HasLine(warning));
}

TEST_P(LightCurves, ComeOnlyWhenAskedForAndRepeatWhateverTheOrder) {
  TransitNight night(5);
  night.frames = 6, night.drift = {20, 10};
  detector->recipe.curve_stars = CurveChoice::kMarked;
  std::vector<StoredFrame> frames;
  for (int k = 0; k < night.frames; ++k) frames.push_back(detector->Keep(night.Science(k)));
  std::vector<std::vector<double>> fluxes;
  for (const bool reversed : {false, true}) {
    Engine& engine = Begin();
    for (int k = 0; k < night.frames; ++k) engine.Enlist(frames[reversed ? night.frames - 1 - k : k]);
    if (!reversed) {
      EXPECT_FALSE(FinishCurves(engine));
    }
    engine.SetNotes({{photometry::KeyOfMark("b"), photometry::NoteOfMark({"b", Point{190, 150}, 10}, 0)}});
    fluxes.push_back(FinishCurves(engine).value().Column("CURVES", "RELATIVE_FLUX"));
  }
  EXPECT_EQ(fluxes[0].size(), night.frames);
  EXPECT_EQ(fluxes[0], fluxes[1]);
}

TEST_P(LightCurves, LiveOnesFollowTheFramesKeptOrNot) {
  TransitNight night(6);
  night.frames = 16, night.drift = {20, 10};
  for (const bool kept : {true, false}) {
    Engine& engine = Begin();
    for (int k = 0; k < night.frames; ++k) {
      StoredFrame frame = detector->Keep(night.Science(k));
      const auto raw = frame.load().value();
      if (!kept) frame.load = nullptr;
      ASSERT_TRUE(engine.Add(frame, *raw).ok());
      if (k != 0 && k != 7 && k != 8) continue;
      EXPECT_EQ(LiveCurves(engine).Column("FRAMES", "FRAME").size(), k + 1);
    }
    const TransitFit fit = FitTransit(night, LiveCurves(engine));
    EXPECT_NEAR(fit.depth, TransitNight::kDepth, 3 * fit.error) << kept;
    EXPECT_LT(fit.error, 0.0015);
  }
}

TEST_P(LightCurves, WithoutKeptFramesOutlastANewMarkAndTakeInNewStars) {
  TransitNight night(8);
  night.frames = 12, night.drift = {90, 60};
  detector->recipe.curve_stars = CurveChoice::kMarked;
  Engine& engine = Begin();
  Notes notes;
  for (int k = 0; k < night.frames; ++k) {
    if (k == 3 || k == 9) {
      const std::string name = fmt::format("at {}", k);
      notes[photometry::KeyOfMark(name)] =
          photometry::NoteOfMark({name, night.scene.stars[k / 9].position, 10}, k);
      engine.SetNotes(notes);
    }
    StoredFrame frame = detector->Keep(night.Science(k));
    const auto raw = std::exchange(frame.load, nullptr)().value();
    ASSERT_TRUE(engine.Add(frame, *raw).ok());
  }
  const CurveFile file = LiveCurves(engine);
  EXPECT_THAT(file.Column("STARS", "POINTS"), testing::ElementsAre(10, 10));
  EXPECT_THAT(file.product.history, HasLine("lack 2 frames"));
  EXPECT_GT(std::ranges::max(file.Column("COMPARISONS", "X")) + file.origin.x,
            TransitNight::kFrame.width + 20);
}

TEST_P(LightCurves, AStarNearTheConvertersEndIsFlaggedUnlessTheRecipeKnowsBetter) {
  TransitNight night(7);
  night.frames = 3;
  night.scene.stars[0].flux = 30000;  // its peak is 54,000 to 57,000 ADU in the first frame, of 60,000
  const Point target = night.scene.stars[0].position;
  EXPECT_EQ(ReduceNight(night).Of(target, "FLAGS").at(0), curves::point_flag::kSaturated);
  detector->recipe.saturation = 60000;
  EXPECT_EQ(ReduceNight(night).Of(target, "FLAGS").at(0), 0);
}

NIGHTJAR_ON_EACH_DEVICE(LightCurves);

// Steady stars under changing cloud, each measured to 0.1%. Only the first is in every frame: the others come
// and go in turn, and differ in brightness by factors of up to 3.
curves::Photometry PassingStars(int stars, int frames) {
  curves::Photometry photometry{.apertures = 1, .detector = {1000, 1000}};
  for (int star = 0; star < stars; ++star)
    photometry.stars.push_back(
        {.position = {50.0 * (star % 20), 50.0 * (star / 20 % 20)}, .reference = star > 0});
  simulator::Random random(1, 0);
  for (int k = 0; k < frames; ++k) {
    std::vector<ApertureSums> sums;
    for (int star = 0; star < stars; ++star) {
      const double flux = (1000 + 700 * (star % 4)) * (0.8 + 0.2 * std::sin(k));
      const double away = std::abs(static_cast<double>(k) / frames - (star - 0.5) / (stars - 1));
      sums.push_back(
          {.flux = {static_cast<float>(flux * (1 + 0.001 * std::numbers::sqrt3 * random.Uniform(-1, 1)))},
           .variance = {static_cast<float>(1e-6 * flux * flux)},
           .incomplete = star > 0 && away > 0.2});
    }
    photometry.frames.push_back(
        {.fwhm = 3, .radii = {4}, .sums = std::make_shared<std::vector<ApertureSums>>(std::move(sums))});
  }
  return photometry;
}

TEST(CurveMaker, StarsThatComeAndGoMakeNoStep) {
  const curves::Photometry photometry = PassingStars(10, 200);
  const curves::Curve curve = curves::CurveMaker(photometry).CurveOf(0);
  EXPECT_EQ(curve.comparisons.size(), 9);
  EXPECT_LT(curve.scatter, 0.0013);
  double squares = 0;
  for (const curves::CurvePoint& point : curve.points)
    squares += std::pow((point.relative - 1) / point.error, 2);
  EXPECT_NEAR(squares / 200, 1, 0.3);
}

}  // namespace
}  // namespace nightjar::synthetic
