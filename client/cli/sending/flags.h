// The options of the commands that send frames.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/sending/sender.h"

namespace nightjar::cli {

struct RecipeFlags {
  std::string recipe, instrument;
  std::vector<std::string> settings;
  bool light_curves = false;

  std::vector<Option> Options();
  // Faults are usage errors.
  absl::StatusOr<v1::Settings> Settings() const;
};

struct InputFlags {
  std::vector<std::string> paths;
  std::vector<std::string> bias, dark, flat, sky, arc, standard, templates;
  std::string bad_pixels, linearity;

  std::vector<Option> Options(bool paths_required);
  // Every file that the options lead to, once, with the type that they give it. Images in other formats are
  // added to `unread`. Faults are usage errors.
  absl::StatusOr<std::vector<InputFile>> List(UnreadImages& unread) const;
  // The same, surveyed.
  absl::StatusOr<std::vector<InputFile>> Find(const v1::Settings& settings, UnreadImages& unread) const;
};

// Where frames go in a daemon that others use too.
struct DestinationFlags {
  std::string workspace, detector;
  bool chunks = false;

  std::vector<Option> Options();
};

Option BufferOption(int& mib);
Option TemplateOption(std::vector<std::string>& paths);

// All but `server` and `on_answer`.
absl::StatusOr<SenderOptions> LiveSenderOptions(const RecipeFlags& recipe,
                                                const DestinationFlags& destination);

}  // namespace nightjar::cli
