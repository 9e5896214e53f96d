// A kind of observation, such as imaging. The daemon and the clients know nothing of a kind but this.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "pipeline/backend/device.h"
#include "pipeline/calibration/library.h"
#include "pipeline/results/figure.h"
#include "pipeline/results/layer.h"
#include "pipeline/results/results.h"

namespace nightjar {

class Engine;
class StarCatalog;
struct Kind;

// What an engine is made from. The first three outlive it.
struct EngineSetup {
  const Kind& kind;
  Device& device;
  CalibrationLibrary& library;
  Recipe recipe;
  std::shared_ptr<const StarCatalog> catalog;  // null for none
};

// Both names are stored, and go into file names: lower case, with underscores.
struct ProductType {
  std::string_view name;        // such as "stack"
  std::string_view collection;  // such as "stacks": its folder, and its list in report.json
  // Whether an observation makes it without being asked for it by name. Null for always.
  bool (*wanted)(const Recipe&, const Notes&) = nullptr;

  bool IsWanted(const Recipe& recipe, const Notes& notes) const { return !wanted || wanted(recipe, notes); }
};

// The texts must last as long as the program.
struct Kind {
  std::string_view name;  // stored with each observation
  bool (*takes)(const FrameInfo& science_frame);
  std::unique_ptr<Engine> (*make_engine)(EngineSetup);
  std::vector<ProductType>
      products;  // the first is the main one, which a client gets unless it names another
  std::vector<Figure> figures;
  std::vector<LayerType> layers;
  // Made only by finishing, and only from frames that do not belong in the main product.
  std::vector<ProductType> further_products;
  // Whether a science frame is also to be kept as a standard, for other observations. May be null.
  bool (*is_standard)(const FrameInfo& science_frame) = nullptr;

  // An empty name means the main product. NotFound lists those that there are.
  absl::StatusOr<ProductType> FindProduct(std::string_view product) const;
  // The same, but FailedPrecondition for a further product.
  absl::StatusOr<ProductType> FindLiveProduct(std::string_view product) const;
  absl::StatusOr<LayerType> FindLayer(std::string_view layer) const;
};

// In the order in which they are offered a frame.
using Kinds = std::vector<const Kind*>;

// Null for none.
const Kind* KindThatTakes(const Kinds& kinds, const FrameInfo& science_frame);
const Kind* KindNamed(const Kinds& kinds, std::string_view name);

}  // namespace nightjar
