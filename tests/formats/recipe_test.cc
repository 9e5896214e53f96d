#include <fmt/format.h>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/disk.h"
#include "pipeline/instrument/fields.h"
#include "pipeline/recipe/distortion.h"
#include "pipeline/recipe/layers.h"
#include "pipeline/recipe/reference.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

constexpr char kDistortion[] = "poly 2\n0.5\n1\n0\n1e-5\n0\n0\n\n0\n0\n1\n0\n2D-5\n0\n";

class Recipes : public testing::Test {
 protected:
  Recipes() { std::filesystem::create_directory(folder_); }
  ~Recipes() override { std::filesystem::remove_all(folder_); }

  std::string File(const std::string& name, const std::string& text) {
    EXPECT_TRUE(WriteFile(folder_ / name, AsBytes(text), {.overwrite = true}).ok());
    return folder_ / name;
  }

  const std::filesystem::path folder_ = testing::TempDir() + fmt::format("recipes-{}", getpid());
};

TEST_F(Recipes, LaterLayersWin) {
  File("optics.txt", kDistortion);
  const std::string profile = File(
      "cam.toml", "[recipe]\nbase = 'nir'\nsky = {frames = 4, mesh = 64}\ndistortion.file = 'optics.txt'\n");
  const FrameInfo frame =
      FrameWith({}, "a", {.profile = ResolveProfile(ComposeProfile(profile).value()).value()}).info;
  const std::string file = File("deep.toml", "[sky]\nframes = 6\npasses = 1\n");
  const Recipe recipe =
      ResolveRecipe(
          ComposeRecipe(file, {"sky.passes=2", "drizzle.kernel=square", "linearity.coefficients=[1,2e-6]"})
              .value(),
          frame)
          .value();
  EXPECT_EQ(frame.profile, "cam");
  EXPECT_EQ(recipe.name, "deep");
  EXPECT_EQ(recipe.sky_method, SkyMethod::kRunning);
  EXPECT_EQ(std::tuple(recipe.sky_mesh, recipe.sky_frames, recipe.sky_passes), std::tuple(64, 6, 2));
  EXPECT_EQ(recipe.kernel, DrizzleKernel::kSquare);
  EXPECT_THAT(recipe.linearity, ElementsAre(1, 2e-6));
  EXPECT_EQ(recipe.distortion_y[4], 2e-5);
  EXPECT_EQ(ResolveRecipe("ccd", frame)->sky_method, SkyMethod::kBackground);
  EXPECT_EQ(ResolveRecipe("", {.infrared = true}).value(), NearInfraredRecipe());
  EXPECT_EQ(ResolveRecipe("").value(), Recipe());
}

TEST_F(Recipes, LinesReadBackAsTheSameRecipe) {
  Recipe recipe = NearInfraredRecipe();
  recipe.name = "a \"quoted\" \\ name";
  recipe.pixfrac = 0.1 + 0.2;
  recipe.amplifier_linearity = {{1, 1e-30}, {1e15, -3}};
  recipe.cosmic_rays = false;
  EXPECT_EQ(ResolveRecipe(fmt::format("{}", fmt::join(RecipeLines(recipe), "\n"))).value(), recipe);
}

TEST_F(Recipes, ReadTheSameInAnyEncoding) {
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("[sky]\r\npasses = 1\r\n")) utf16 += {c, '\0'};
  for (const std::string& text :
       Cards{"\xef\xbb\xbf[sky]\r\npasses = 1\r\n", "[sky] # 5\xb0\rpasses = 1", utf16}) {
    EXPECT_EQ(ResolveRecipe(ComposeRecipe(File("r.toml", text)).value())->sky_passes, 1);
  }
}

TEST_F(Recipes, FaultsNameTheLineAndTheWayOut) {
  const std::pair<std::string, std::string> cases[] = {
      {"[sky]\n\npases = 1", "r.toml, line 3: unknown key 'sky.pases'; the nearest is 'sky.passes'"},
      {"pixfrac = 1", "the nearest is 'drizzle.pixfrac'"},
      {"sky.passes = 3", "line 1: sky.passes must be whole, 1 to 2, not 3"},
      {"sky.passes = 1.5", "not 1.5"},
      {"drizzle.pixfrac = nan", "not nan"},
      {"sky.method = 'mean'", "running, background"},
      {"stack.reject = 'yes'", "true or false"},
      {"linearity.coefficients = [0, 1]", "usually 1"},
      {"registration.motion = [1]", "[x, y]"},
      {"distortion.x = [0, 1, 0]", "but 0 for y"},
      {"distortion.file = 'absent.txt'", "absent.txt: No such file"},
      {"\ndrizzle.pixfrac = 0,8", "line 2: not valid TOML: `drizzle.pixfrac = 0,8`"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT(ErrorOf(ComposeRecipe(File("r.toml", text))), HasSubstr(message));
  EXPECT_THAT(ErrorOf(ComposeRecipe("nri")), HasSubstr("nir, ccd or a file"));
  EXPECT_THAT(ErrorOf(ComposeRecipe("", {"sky.passes"})), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(ErrorOf(ComposeRecipe("", {"sky.pass=1"})), HasSubstr("--set sky.pass=1: unknown key"));
}

TEST_F(Recipes, TheServerOpensNoFile) {
  EXPECT_THAT(ErrorOf(ResolveRecipe("distortion.file = '" + File("d.txt", kDistortion) + "'")),
              HasSubstr("distortion.x"));
  EXPECT_THAT(ErrorOf(ResolveRecipe(File("r.toml", ""))), HasSubstr("not valid TOML"));
}

TEST(DistortionFiles, GiveTheUndistortedPosition) {
  const DistortionCoefficients coefficients = ParseDistortionFile(kDistortion, "d").value();
  const auto distortion =
      RecipeDistortion({.distortion_x = coefficients.x, .distortion_y = coefficients.y}, 1001, 600).value();
  const Point moved = (*distortion)({700, 400});  // (200, 100) from the centre pixel
  EXPECT_NEAR(moved.x, 700 + 0.5 + 1e-5 * 200 * 200, 1e-9);
  EXPECT_NEAR(moved.y, 400 + 2e-5 * 200 * 100, 1e-9);
  EXPECT_EQ(RecipeDistortion({}, 10, 10).value(), nullptr);
}

TEST(DistortionFiles, FaultsAreNamed) {
  EXPECT_THAT(ErrorOf(ParseDistortionFile("c\n0\n1\nx\n\n0\n0\n1\n", "d")), HasSubstr("d, line 4: 'x'"));
  EXPECT_THAT(ErrorOf(ParseDistortionFile("c\n0\n1\n0\n0\n\n0\n0\n1\n0\n", "d")),
              HasSubstr("4 coefficients"));
  EXPECT_THAT(ErrorOf(ParseDistortionFile("c\n0\n1\n0\n", "d")), HasSubstr("a blank line"));
  EXPECT_THAT(ErrorOf(ParseDistortionFile("c\n0\n0\n0\n\n0\n0\n0\n", "d")), HasSubstr("not its offset"));
}

TEST(Reference, PageIsCurrent) {
  if (std::getenv("NIGHTJAR_UPDATE_DOCS")) {
    ASSERT_TRUE(WriteFile("docs/recipes.md", AsBytes(RecipeReferencePage()), {.overwrite = true}).ok());
  }
  EXPECT_TRUE(ReadTextFile("docs/recipes.md").value() == RecipeReferencePage())
      << "run NIGHTJAR_UPDATE_DOCS=1 build/bin/formats_test from the root of the checkout";
  EXPECT_THAT(RecipeHelp(), HasSubstr("sky.passes = 2\n"));
}

TEST(Reference, EveryProfileFieldIsDocumented) {
  const std::string page = ReadTextFile("docs/instruments.md").value();
  for (const FieldDefinition& field : FieldDefinitions())
    EXPECT_NE(page.find(fmt::format("`{}`", field.name)), std::string::npos) << field.name;
  for (const std::string& name : BuiltInProfileNames())
    EXPECT_NE(page.find(fmt::format("`{}`", name)), std::string::npos) << name;
}

}  // namespace
}  // namespace nightjar::test
