#include "pipeline/recipe/reference.h"

#include <fmt/format.h>

#include "pipeline/fits/text.h"
#include "pipeline/recipe/options.h"

namespace nightjar {
namespace {

constexpr std::string_view kIntroduction = R"(# Recipes

<!-- Generated from pipeline/recipe/options.def. To refresh it, run the formats test with NIGHTJAR_UPDATE_DOCS=1. -->

A recipe says how frames are reduced. It is built in layers, each over the one before:

1. The base, `nir` or `ccd`. Without one, the instrument profile or the filter picks it.
2. The `[recipe]` table of the [instrument profile](instruments.md).
3. A file given with `--recipe FILE`.
4. Each `--set KEY=VALUE`. The value is TOML, and a word needs no quotes: `--set sky.method=off`.

```toml
base = "nir"
name = "deep-survey"    # recorded in the products; the file's name by default

[linearity]
coefficients = [1, 2e-6, 1e-11]

[drizzle]
kernel = "square"
pixfrac = 0.8
```

A file may be UTF-8, UTF-16 or Latin-1, with any line ends. An unknown key is an error that gives its line
and the nearest valid key. Every product lists its whole recipe in `HISTORY` cards.

## Distortion files

`distortion.file = "optics.txt"` sets `distortion.x` and `distortion.y` from a file in superFATBOY's format:
a comment line, the x coefficients one a line, a blank line, and the y coefficients. Their count gives the
order, from 1 (3 terms) to 9 (55 terms). The path is relative to the recipe or profile that names it. The
`nightjar` command reads the file and sends the numbers; the daemon opens no file that a client names.

`distortion.tables = ["x.fits", "y.fits"]` does the same from two FITS images of the trimmed frame's size, the form in
which Keck publishes NIRC2's distortion. They hold what to add to each pixel's x and y to undistort it, with the rows
bottom-up. The command fits a polynomial of up to ninth order to them, and sets the two keys of `distortion_table`.
Nightjar warns if the polynomial misses the tables by over 0.05 px, or if a frame has another size.

## Options
)";

std::string DefaultOf(const Option& option, std::string_view quote) {
  const std::string ccd = FormatToml(option.get(Recipe())),
                    nir = FormatToml(option.get(NearInfraredRecipe()));
  if (ccd == nir) return fmt::format("{0}{1}{0}", quote, ccd);
  return fmt::format("{0}{1}{0} (ccd), {0}{2}{0} (nir)", quote, ccd, nir);
}

std::string ValuesOf(const Option& option) {
  return option.unit.empty() ? option.allowed : fmt::format("{} ({})", option.allowed, option.unit);
}

std::string Indented(std::string_view paragraph) {
  constexpr std::size_t kWidth = 96;
  std::string text, line;
  for (const std::string_view word : Split(paragraph, " ")) {
    if (line.size() + word.size() >= kWidth) text += "   " + std::exchange(line, "") + '\n';
    line += fmt::format(" {}", word);
  }
  return text + "   " + line + '\n';
}

}  // namespace

std::string RecipeHelp() {
  std::string text;
  for (const Option& option : Options()) {
    text += fmt::format("{} = {}\n", option.key, DefaultOf(option, ""));
    text += Indented(fmt::format("{} Takes: {}.", option.sentence, ValuesOf(option)));
  }
  return text + "distortion.file\n" +
         Indented("A file in superFATBOY's format that sets distortion.x and distortion.y.") +
         "distortion.tables\n" +
         Indented(R"(Two FITS images of offsets in pixels, ["x.fits", "y.fits"], to which distortion.x and )"
                  "distortion.y are fitted.");
}

std::string RecipeReferencePage() {
  std::string page(kIntroduction);
  std::string_view table;
  for (const Option& option : Options()) {
    if (const std::string_view next = option.table(); next != table) {
      table = next;
      page += fmt::format("\n### {}\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n", table);
    }
    page += fmt::format("| `{}` | {} | {} | {} |\n", option.key, DefaultOf(option, "`"), ValuesOf(option),
                        option.sentence);
  }
  return page;
}

}  // namespace nightjar
