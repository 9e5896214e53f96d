# The observer's page. Its TypeScript is bundled with the system's Leaflet and Chart.js, and embedded.
find_package(nlohmann_json REQUIRED)
find_program(ESBUILD esbuild REQUIRED)
find_path(LEAFLET_DIR leaflet.esm.js PATHS /usr/share/javascript/leaflet REQUIRED)
find_path(CHART_JS_DIR chart.mjs PATHS /usr/share/javascript/chart.js REQUIRED)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*.* ${page}/*/*.ts ${page}/*/*.css)
add_custom_command(OUTPUT assets.cc
  COMMAND ${ESBUILD} ${page}/main.ts --bundle --minify --target=es2020 --outdir=. --log-level=warning
          --alias:leaflet=${LEAFLET_DIR}/leaflet.esm.js --alias:leaflet-style=${LEAFLET_DIR}/leaflet.css
          --alias:chart.js=${CHART_JS_DIR}/chart.mjs --loader:.png=dataurl
  COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${page_files} embed.cmake ${LEAFLET_DIR}/leaflet.esm.js ${CHART_JS_DIR}/chart.mjs
  COMMENT "Bundling the observer's page" VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(nightjar_web STATIC ${sources} assets.cc)
target_link_libraries(nightjar_web PRIVATE nightjar_server nlohmann_json::nlohmann_json)
nightjar_compile_by_folder(nightjar_web)
