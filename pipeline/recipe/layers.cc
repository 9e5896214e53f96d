#include "pipeline/recipe/layers.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/recipe/distortion.h"
#include "pipeline/recipe/distortion_tables.h"
#include "pipeline/recipe/layer.h"
#include "pipeline/recipe/options.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;
using Kind = TomlValue::Kind;

constexpr std::string_view kBases = "nir ccd";
constexpr std::string_view kDistortionFile = "distortion.file", kDistortionTables = "distortion.tables";

void Flatten(const TomlValue& table, const std::string& prefix, std::vector<TomlValue>& out) {
  // No option's name is near this long. Whole, a long table name would be copied for each of its keys.
  constexpr std::size_t kLongestKey = 100;
  for (const TomlValue& item : table.items) {
    std::string key = (prefix + item.key).substr(0, kLongestKey);
    if (item.kind == Kind::kTable) {
      Flatten(item, key + '.', out);
    } else {
      out.emplace_back(item).key = std::move(key);
    }
  }
}

// Replaces an earlier value of the key.
void Put(std::string key, TomlValue value, TomlValue& layer) {
  std::erase_if(layer.items, [&](const TomlValue& item) {
    // What is known of tables goes with the coefficients that they gave.
    return item.key == key || (key == "distortion.x" && item.key.starts_with("distortion_table."));
  });
  value.key = std::move(key);
  layer.items.push_back(std::move(value));
}

absl::Status Apply(const TomlValue& item, Recipe& recipe) {
  const auto wrong = [&](std::string_view allowed) {
    return item.Error(fmt::format("{} must be {}, not {}", item.key, allowed, FormatToml(item)));
  };
  if (item.key == "base")
    return IsOneOf(LowerCase(item.text), kBases) ? absl::OkStatus() : wrong("nir or ccd");
  if (item.key == "name") {
    recipe.name = item.text;
    return item.kind == Kind::kText ? absl::OkStatus() : wrong("text");
  }
  for (const Option& option : Options()) {
    if (option.key == item.key) return option.set(item, recipe) ? absl::OkStatus() : wrong(option.allowed);
  }
  std::vector<std::string_view> known = {"base", "name", kDistortionFile, kDistortionTables};
  for (const Option& option : Options()) known.push_back(option.key);
  return UnknownKey(item, known);
}

absl::Status PutDistortionFile(const TomlValue& item, const std::optional<fs::path>& folder,
                               TomlValue& layer) {
  if (item.kind != Kind::kText) return item.Error("distortion.file must be a file name");
  if (!folder)
    return item.Error(
        "distortion.file is read by the nightjar command; here give distortion.x and distortion.y");
  const fs::path path = *folder / item.text;
  const auto text = ReadShortText(path, kMostTextFileBytes);
  if (!text.ok()) return item.Error(MessageOf(text.status()));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto coefficients, ParseDistortionFile(*text, path.string()));
  Put("distortion.x", TomlList(coefficients.x), layer);
  Put("distortion.y", TomlList(coefficients.y), layer);
  return absl::OkStatus();
}

absl::Status PutDistortionTables(const TomlValue& item, const std::optional<fs::path>& folder,
                                 TomlValue& layer) {
  if (item.items.size() != 2 || item.items[0].kind != Kind::kText || item.items[1].kind != Kind::kText)
    return item.Error(R"(distortion.tables must be two file names, as in ["x.fits", "y.fits"])");
  if (!folder) {
    return item.Error(
        "distortion.tables is read by the nightjar command; here give distortion.x and distortion.y");
  }
  const auto x = MapFile(*folder / item.items[0].text), y = MapFile(*folder / item.items[1].text);
  if (!x.ok() || !y.ok()) return item.Error(MessageOf((x.ok() ? y : x).status()));
  const auto fitted = FitDistortionTables(*x, *y);
  if (!fitted.ok()) return item.Error("distortion.tables: " + MessageOf(fitted.status()));
  Put("distortion.x", TomlList(fitted->coefficients.x), layer);
  Put("distortion.y", TomlList(fitted->coefficients.y), layer);
  Put("distortion_table.size", TomlList({1.0 * fitted->width, 1.0 * fitted->height}), layer);
  Put("distortion_table.misfit", TomlNumber(fitted->misfit), layer);
  return absl::OkStatus();
}

// What no single key can show.
absl::Status CheckWhole(const Recipe& recipe) {
  if (!recipe.motion.empty() && recipe.motion.size() != 2)
    return BadInput("registration.motion must be [x, y]");
  if (!recipe.distortion_table_size.empty() && recipe.distortion_table_size.size() != 2)
    return BadInput("distortion_table.size must be [width, height]");
  if (const Numbers& range = recipe.wavelength_range;
      !range.empty() && !(range.size() == 2 && range[0] >= 1000 && range[1] > range[0]))
    return BadInput("spectrograph.range must be [shortest, longest], in Angstroms and from 1000 up");
  for (const Numbers& position : recipe.forced_positions) {
    if (position.size() != 2 || std::abs(position[1]) > 90)
      return BadInput("each of difference.positions is [RA, Dec] in degrees, not {}",
                      FormatToml(TomlList(position)));
  }
  if (const Numbers& radii = recipe.source_apertures;
      !radii.empty() &&
      !(radii.size() <= 3 && std::ranges::is_sorted(radii) && radii[0] >= 0.5 && radii.back() <= 100))
    return BadInput("sources.apertures must be up to three ascending radii, from 0.5 to 100 px");
  for (const Numbers& region : recipe.sky_mask) {
    const bool circle = region.size() == 3 && region[2] > 0;
    const bool box = region.size() == 4 && region[2] > region[0] && region[3] > region[1];
    const bool ellipse = region.size() == 5 && region[2] > 0 && region[3] > 0;
    if (!circle && !box && !ellipse) {
      return BadInput(
          "a region of sky.mask is [x, y, radius], [x0, y0, x1, y1] or [x, y, a, b, degrees], with a size "
          "above 0, not {}",
          FormatToml(TomlList(region)));
    }
  }
  NumberLists polynomials = recipe.amplifier_linearity;
  polynomials.push_back(recipe.linearity);
  for (const Numbers& coefficients : polynomials) {
    if (!coefficients.empty() && coefficients[0] <= 0) {
      return BadInput("linearity coefficients begin with that of v, usually 1, not with {}", coefficients[0]);
    }
  }
  return RecipeDistortion(recipe, 1, 1).status();
}

absl::StatusOr<TomlValue> LayerOfText(std::string_view text, std::string_view source) {
  if (text.empty()) return TomlValue();
  if (IsOneOf(text, kBases)) {
    TomlValue layer;
    Put("base", TomlText(std::string(text)), layer);
    return layer;
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue table, ParseToml(text, source));
  return MakeRecipeLayer(table, std::nullopt);
}

absl::StatusOr<TomlValue> LayerOfFile(const fs::path& path) {
  const auto text = ReadShortText(path, kMostTomlBytes);
  if (!text.ok()) return BadInput("a recipe is nir, ccd or a file: {}", MessageOf(text.status()));
  NIGHTJAR_ASSIGN_OR_RETURN(TomlValue table, ParseToml(*text, path.string()));
  TomlValue name = TomlText(path.stem());
  name.key = "name";
  table.items.insert(table.items.begin(), std::move(name));
  return MakeRecipeLayer(table, path.parent_path());
}

absl::StatusOr<TomlValue> LayerOfSetting(const std::string& setting) {
  const std::string place = "--set " + ToUtf8(setting.substr(0, 80));
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) return BadInput("{}: expected KEY=VALUE", place);
  // The shell has taken the quotes off a word or a file name.
  TomlValue value = TomlText(std::string(Trimmed(std::string_view(setting).substr(equals + 1))));
  if (const auto parsed = ParseToml("value = " + value.text, place);
      parsed.ok() && parsed->items.size() == 1) {
    value = parsed->items[0];
  }
  value.key = Trimmed(std::string_view(setting).substr(0, equals));
  value.place = place;
  return MakeRecipeLayer({.items = {value}}, fs::path());
}

}  // namespace

absl::StatusOr<TomlValue> MakeRecipeLayer(const TomlValue& table, const std::optional<fs::path>& folder) {
  std::vector<TomlValue> items;
  Flatten(table, "", items);
  TomlValue layer{.key = table.key, .place = table.place};
  Recipe trial;
  for (const TomlValue& item : items) {
    if (item.key == kDistortionFile) {
      NIGHTJAR_RETURN_IF_ERROR(PutDistortionFile(item, folder, layer));
    } else if (item.key == kDistortionTables) {
      NIGHTJAR_RETURN_IF_ERROR(PutDistortionTables(item, folder, layer));
    } else {
      NIGHTJAR_RETURN_IF_ERROR(Apply(item, trial));
      Put(item.key, item, layer);
    }
  }
  return layer;
}

absl::StatusOr<std::string> ComposeRecipe(const std::string& name_or_path,
                                          const std::vector<std::string>& settings) {
  const bool is_name = name_or_path.empty() || IsOneOf(name_or_path, kBases);
  NIGHTJAR_ASSIGN_OR_RETURN(TomlValue layer,
                            is_name ? LayerOfText(name_or_path, "") : LayerOfFile(name_or_path));
  for (const std::string& setting : settings) {
    NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue more, LayerOfSetting(setting));
    for (const TomlValue& item : more.items) Put(item.key, item, layer);
  }
  std::string text = FormatTomlLines(layer);
  NIGHTJAR_RETURN_IF_ERROR(About(is_name ? "the recipe" : name_or_path, ResolveRecipe(text).status()));
  return text;
}

absl::StatusOr<Recipe> ResolveRecipe(std::string_view text, const FrameInfo& frame) {
  NIGHTJAR_ASSIGN_OR_RETURN(TomlValue layers, LayerOfText(frame.profile_recipe, "the profile's recipe"));
  NIGHTJAR_ASSIGN_OR_RETURN(const TomlValue user, LayerOfText(text, "the recipe"));
  for (const TomlValue& item : user.items) Put(item.key, item, layers);

  bool infrared = frame.infrared;
  for (const TomlValue& item : layers.items) {
    if (item.key == "base") infrared = LowerCase(item.text) == "nir";
  }
  Recipe recipe = infrared ? NearInfraredRecipe() : Recipe();
  for (const TomlValue& item : layers.items) NIGHTJAR_RETURN_IF_ERROR(Apply(item, recipe));
  NIGHTJAR_RETURN_IF_ERROR(CheckWhole(recipe));
  return recipe;
}

}  // namespace nightjar
