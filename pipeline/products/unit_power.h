#pragma once

#include <string>
#include <string_view>

namespace nightjar {

// A FITS unit raised to a power, factor by factor, as astropy can read it: "MJy2 sr-2" for the square of
// "MJy/sr". Anything but a product of named units is put in brackets instead.
std::string UnitToPower(std::string_view unit, int power);

}  // namespace nightjar
