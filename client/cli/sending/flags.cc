#include "client/cli/sending/flags.h"

#include <map>

#include "absl/strings/str_join.h"
#include "client/cli/files.h"
#include "pipeline/instrument/profile.h"
#include "pipeline/recipe/layers.h"

namespace nightjar::cli {
namespace {

std::string AndUnread(const UnreadImages& unread) {
  return unread.empty() ? "" : "; " + UnreadInWords(unread);
}

}  // namespace

std::vector<Option> RecipeFlags::Options() {
  return {
      {"--recipe", "nir|ccd|FILE", "How to reduce. Without it, the instrument profile or the filter decides.",
       &recipe},
      {"--instrument", "NAME|FILE", "The instrument profile. Without it, the header decides.", &instrument},
      {"--set", "KEY=TOML_VALUE", "Changes one option of the recipe; 'nightjar recipe' lists them.",
       &settings},
      {"--light-curves", "",
       "Also makes a light curve of every star. The same as --set light_curves.stars=all.", &light_curves}};
}

absl::StatusOr<v1::Settings> RecipeFlags::Settings() const {
  v1::Settings composed;
  std::vector<std::string> all = settings;
  if (light_curves) all.insert(all.begin(), R"(light_curves.stars="all")");
  NIGHTJAR_ASSIGN_OR_RETURN(*composed.mutable_recipe(), Usage(ComposeRecipe(recipe, all)));
  if (!instrument.empty()) {
    NIGHTJAR_ASSIGN_OR_RETURN(*composed.mutable_instrument(), Usage(ComposeProfile(instrument)));
  }
  return composed;
}

std::vector<Option> InputFlags::Options(bool paths_required) {
  return {{"paths",
           "PATH",
           "FITS, XISF or SER files, and folders to search for them.",
           &paths,
           {},
           paths_required},
          {"--bias", "PATH", "Raw bias frames or a master, whatever their headers say.", &bias},
          {"--dark", "PATH", "Raw darks or a master, likewise.", &dark},
          {"--flat", "PATH", "Raw flats or a master, likewise.", &flat},
          {"--arc", "PATH", "A spectrograph's arcs, likewise.", &arc},
          {"--standard", "PATH", "Spectra of a flux or telluric standard star, likewise.", &standard},
          {"--sky", "PATH", "Off-source sky frames, likewise.", &sky},
          {"--bad-pixels", "FILE", "A map in which anything but 0 is a bad pixel.", &bad_pixels},
          {"--linearity", "FILE",
           "A cube whose plane k, from 0, holds each pixel's coefficient of v^(k + 1).", &linearity},
          TemplateOption(templates)};
}

absl::StatusOr<std::vector<InputFile>> InputFlags::List(UnreadImages& unread) const {
  struct Source {
    std::string flag;
    std::vector<std::string> paths;
    std::optional<FrameType> type;
  };
  const auto optional = [](const std::string& path) {
    return std::vector<std::string>(path.empty() ? 0 : 1, path);
  };
  const Source sources[] = {{"--bad-pixels", optional(bad_pixels), FrameType::kBadPixels},
                            {"--linearity", optional(linearity), FrameType::kLinearity},
                            {"--bias", bias, FrameType::kBias},
                            {"--dark", dark, FrameType::kDark},
                            {"--flat", flat, FrameType::kFlat},
                            {"--arc", arc, FrameType::kArc},
                            {"--standard", standard, FrameType::kStandard},
                            {"--sky", sky, FrameType::kSky},
                            {"--template", templates, FrameType::kTemplate},
                            {"", paths, std::nullopt}};

  std::vector<InputFile> files;
  std::map<std::string, std::string> named_by;
  for (const Source& source : sources) {
    NIGHTJAR_ASSIGN_OR_RETURN(const FoundFiles found, Usage(FindFiles(source.paths)));
    if (!found.problems.empty()) return absl::PermissionDeniedError(absl::StrJoin(found.problems, "; "));
    unread.insert(found.unread.begin(), found.unread.end());
    if (found.files.empty() && !source.paths.empty()) {
      return UsageError("no FITS files in {}{}", absl::StrJoin(source.paths, ", "), AndUnread(unread));
    }
    for (const std::string& path : found.files) {
      const auto [earlier, is_new] = named_by.emplace(CanonicalPath(path), source.flag);
      if (is_new) {
        files.push_back({.path = path, .type = source.type});
      } else if (source.type) {
        return UsageError("{} is given to both {} and {}", path, earlier->second, source.flag);
      }
    }
  }
  if (files.empty()) return UsageError("name at least one file or folder");
  return files;
}

absl::StatusOr<std::vector<InputFile>> InputFlags::Find(const v1::Settings& settings,
                                                        UnreadImages& unread) const {
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<InputFile> files, List(unread));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto profile, ResolveProfile(settings.instrument()));
  files = Survey(std::move(files), {.profile = profile, .recipe = settings.recipe()}, unread);
  if (files.empty())
    return UsageError("none of the files is a raw FITS frame; Nightjar's own products are passed over{}",
                      AndUnread(unread));
  return files;
}

std::vector<Option> DestinationFlags::Options() {
  return {
      {"--detector", "NAME",
       "Keeps this camera's frames apart from those of others. In a file with several detectors, picks one.",
       &detector},
      {"--workspace", "NAME",
       "A workspace with calibrations and observations of its own, in place of the shared one.", &workspace},
      {"--chunks", "",
       "Sends over the connection even to a daemon on this host, and not through shared memory.", &chunks}};
}

Option BufferOption(int& mib) {
  return {.name = "--buffer-mib",
          .value = "MIB",
          .help = "Memory for the frames of a daemon that is away, so that other detectors go on meanwhile.",
          .target = &mib,
          .range = {{0, 1 << 24}}};
}

Option TemplateOption(std::vector<std::string>& paths) {
  return {"--template", "PATH",
          "A deep image with a WCS, such as an earlier stack, to subtract from each stack that it overlaps.",
          &paths};
}

absl::StatusOr<SenderOptions> LiveSenderOptions(const RecipeFlags& recipe,
                                                const DestinationFlags& destination) {
  SenderOptions options{.shared_memory = !destination.chunks};
  NIGHTJAR_ASSIGN_OR_RETURN(options.settings, recipe.Settings());
  options.settings.set_workspace(destination.workspace);
  options.header.set_detector(destination.detector);
  return options;
}

}  // namespace nightjar::cli
