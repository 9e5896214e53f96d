#pragma once

#include "pipeline/products/product.h"

namespace nightjar {

// Gives the pixels that frames covered but lost the mean of their neighbours, from the rim of each hole
// inwards for up to `reach` pixels. They get flag::kFilled beside their reasons, and keep a weight of 0.
void FillHoles(int reach, Product& stack);

}  // namespace nightjar
