#include "pipeline/calibration/row_order.h"

#include "pipeline/calibration/matching.h"

namespace nightjar {

std::shared_ptr<const Master> StoredLike(Backend& backend, std::shared_ptr<const Master> master,
                                         const FrameInfo& frame) {
  if (!master || !master->image || !IsReadyMade(master->info) ||
      master->info.row_order != RowOrder::kTopDown || frame.row_order != RowOrder::kUnstated)
    return master;
  const Size size = master->image.size;
  Master turned = *master;
  turned.info.row_order = RowOrder::kUnstated;
  turned.image = backend.New<float>(size);
  const RawImage format{PixelType::kFloat32, false, size.width, size.height};
  const auto* const pixels = reinterpret_cast<const std::byte*>(master->image.data());
  // A linearity cube has its planes one above the other.
  for (Rect plane{0, 0, size.width, master->info.height}; plane.top() <= size.height; plane.y += plane.height)
    DecodeInto(backend, MakeReader(backend, {format, pixels, plane, false, true}), plane, turned.image);
  return std::make_shared<const Master>(std::move(turned));
}

}  // namespace nightjar
