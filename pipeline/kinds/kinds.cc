#include "pipeline/kinds/kinds.h"

#include "pipeline/imaging/kind.h"

namespace nightjar {

Kinds BuiltInKinds() {
  // Imaging takes any frame, so it stands last.
  return {&ImagingKind()};
}

}  // namespace nightjar
