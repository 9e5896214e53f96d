#include "pipeline/census/sky_free.h"

#include "pipeline/backend/census_operation.h"
#include "pipeline/sky/mesh.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::census {

SkyFree RemoveSky(Backend& backend, const Planes& planes) {
  // Each source has its own sky besides, so this need only be rough.
  constexpr int kCell = 128, kRowStep = 5;
  const Size size = planes.science.size;
  Pending<CellLevel> cells =
      StartMeasuringCells(backend, planes.science, GridOf(size, kCell), size.height < kCell ? 1 : kRowStep);
  SkyFree image{
      backend,     backend.New<float>(size), backend.New<float>(size), planes.variance, planes.weight,
      planes.flags};
  backend.Run(Paste<float>{planes.science, 0, 0, image.light});
  if (!image.flags) image.flags = backend.Zeros<Flags>(size);
  if (!image.weight) {
    image.weight = backend.New<float>(size);
    backend.Run(AddScaled{planes.science, 0, planes.science, 0, 1, image.weight});
  }
  image.noise = MedianOf(cells.Get(), &CellLevel::spread);
  if (image.noise > 0) SubtractMeshFrom(backend, FitMesh(cells.Get(), true), image.light);
  backend.Run(KeepFittable{image.light, image.weight, image.flags, image.fittable});
  return image;
}

}  // namespace nightjar::census
