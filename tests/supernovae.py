"""A night with a catalogue and a template, in which one supernova shines throughout and one comes late."""

from pathlib import Path

import programs

EARLY, LATE = (90.3, 110.6, 400.0), (200.5, 80.2, 600.0)  # x, y and ADU/s
LATE_FRAME = 5  # the first that shows it, from 1
ZERO_POINT = 25


class Supernovae(programs.Night):
    def __init__(self, folder: Path) -> None:
        self.catalog, self.template = folder / "stars.csv", folder / "deep.fits"
        super().__init__(folder / "night", "--kind", "ccd", "--size", 288, "--frames", 7, "--calibrations", 3,
                         "--stars", 1000, "--dither", 6, "--wcs", "rough", "--catalog-out", self.catalog,
                         "--template-out", self.template, "--supernova", ",".join(map(str, EARLY)),
                         "--supernova", ",".join(map(str, (*LATE, LATE_FRAME))))
