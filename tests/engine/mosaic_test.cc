#include "pipeline/mosaic/mosaic.h"

#include <filesystem>

#include "pipeline/geometry/measures.h"
#include "pipeline/geometry/polynomial_fit.h"
#include "pipeline/products/writer.h"
#include "tests/engine/live_and_finished.h"

namespace nightjar {
namespace {

class Mosaics : public OnEachDevice {
 protected:
  // `to_grid` takes the scene's positions.
  Finished FinishOn(const simulator::Night& night, const Grid& grid,
                    const std::function<Point(Point)>& to_grid,
                    DrizzleKernel kernel = DrizzleKernel::kTurbo) {
    Recipe recipe = RecipeFor(night);
    recipe.kernel = kernel;
    NightRun run(device(), night, recipe);
    run.EnlistScience();
    const FinishedStack plain = run.Finish();
    const Point origin = run.InProduct({0, 0}, plain.summary);  // the first frame is not turned
    const auto placement = [&](Point pixel) { return to_grid({pixel.x - origin.x, pixel.y - origin.y}); };
    Finished finished;
    const FinishCallbacks callbacks{
        .on_finished = [&](Finished made) { finished = std::move(made); },
        .grid = GridRequest{
            grid,
            FitDistortion(placement, plain.summary.bounds.width, plain.summary.bounds.height).distortion}};
    EXPECT_TRUE(run.observation.engine().Finish(callbacks)->RunToEnd().ok());
    return finished;
  }

  const Wcs sky_ = simulator::Scene().wcs;
};

NIGHTJAR_ON_EACH_DEVICE(Mosaics);

TEST_P(Mosaics, AStackOnATurnedMirroredAndBentGridKeepsItsStarsFluxAndPlace) {
  const simulator::Night night = PlainNight(5);
  const auto to_grid = [](Point at) {
    const Point turned = Affine{-0.97, 0.37, 5000, 0.37, 0.97, -3000}(at);
    return Point{turned.x + 2e-5 * at.x * at.y, turned.y + 2e-5 * at.x * at.x};
  };
  for (const DrizzleKernel kernel :
       {DrizzleKernel::kTurbo, DrizzleKernel::kSquare, DrizzleKernel::kLanczos3}) {
    SCOPED_TRACE(static_cast<int>(kernel));
    const Finished finished = FinishOn(night, {sky_, {4700, -3100, 10, 10}}, to_grid, kernel);
    const Product& product = finished.products.at(0);
    EXPECT_LT(Distance(sky_.ToPixel(product.wcs->ToSky({0, 0})), {4700, -3100}), 1e-6);
    double measured = 0, truth = 0;
    for (const simulator::Star& star : night.scene.stars) {
      if (Distance(star.position, {96, 96}) > 70) continue;
      const Point at = Affine::Shift(-4700, 3100)(to_grid(star.position));
      EXPECT_LT(Distance(Centroid(product.science, at), at), 0.08);
      measured += SumWithin(product.science, at, 11), truth += star.flux;
    }
    EXPECT_NEAR(measured / truth, 0.997, 0.012);
    EXPECT_EQ(finished.summary.verdict, Verdict::kGood) << testing::PrintToString(finished.summary.doubts);
    // Marks in the observation's coordinates still find their stars.
    const Registration& first = finished.frames.front().registration;
    EXPECT_LT(Distance(finished.summary.to_observation(first.centre), {95.5, 95.5}), 1e-6);
  }
}

TEST_P(Mosaics, AGridOfAnotherScaleLeavesTheStackOnItsOwnPixelsAndSaysSo) {
  const Finished finished = FinishOn(PlainNight(3), {sky_}, Affine{2, 0, 0, 0, 2, 0});
  EXPECT_LT(finished.summary.bounds.width, 220);
  EXPECT_THAT(finished.summary.warnings, testing::Contains(testing::HasSubstr("0.5 times as wide")));
}

TEST_P(Mosaics, TwoPointingsUnderDifferentCloudBecomeOneImage) {
  simulator::Night night = PlainNight(3, 256);
  night.scene = simulator::RandomScene(420, 256, 4, {900, 2000, 20000, 0, 0, 24});
  std::vector<mosaic::Piece> pieces;
  const std::string folder = testing::TempDir() + "mosaic-" + std::to_string(getpid()) + "/";
  std::filesystem::create_directories(folder);
  for (const char* name : {"west.fits", "east.fits"}) {
    ASSERT_TRUE(WriteProduct(folder + name, FinishOn(night, {sky_}, Affine()).products.at(0)).ok());
    pieces.push_back(mosaic::OpenPiece(folder + name).value());
    for (simulator::Exposure& exposure : night.science) exposure.shift.x += 160, exposure.transparency = 0.7;
  }
  ASSERT_THAT(mosaic::Arrange(backend(), pieces, [] { return absl::OkStatus(); }).value(),
              testing::IsEmpty());
  const mosaic::Mosaic made = mosaic::Gather(backend(), pieces, folder + "mosaic.fits").value();
  EXPECT_EQ(made.resampled, 0);
  const mosaic::Piece whole = mosaic::OpenPiece(folder + "mosaic.fits").value();
  const Image<float> science = whole.file.Read(made.bounds, 0, 1).value().science;
  int stars = 0;
  for (const simulator::Star& star : night.scene.stars) {
    const Point at = whole.plate->ToPixel(sky_.ToSky(star.position));
    if (const double flux = SumWithin(science, at, 11); flux > 0 && star.flux > 4000 &&
                                                        std::abs(star.position.y - 128) < 100 &&
                                                        std::abs(star.position.x - 208) < 180) {
      EXPECT_NEAR(flux / star.flux, 0.997, 0.025);
      ++stars;
    }
  }
  EXPECT_GT(stars, 10);
  EXPECT_NEAR(made.sources, std::ssize(night.scene.stars), 8);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace nightjar
